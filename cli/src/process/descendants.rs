//! Finding and killing every process below this one.

use std::time::Duration;
use std::{io, thread};

use procfs::process::{Process, Stat};
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

const FIRST_PAUSE: Duration = Duration::from_micros(200);
const MAX_PAUSE: Duration = Duration::from_millis(20);

pub struct Descendants {
    /// Children from before an exec, such as the `tee` of `2> >(tee log)`.
    inherited: Vec<Pid>,
}

impl Descendants {
    /// From here on, a descendant whose parent dies becomes a child of this process.
    pub fn adopt() -> io::Result<Self> {
        process::set_child_subreaper(Some(process::getpid()))?;
        Ok(Self { inherited: children() })
    }

    /// Returns once none is left. It kills only its own children, whose ids cannot have been reused;
    /// theirs are then adopted, and go in the next round.
    pub fn kill_all(&self) {
        let mut pause = FIRST_PAUSE;
        while has_children() {
            let mut doomed = children();
            doomed.retain(|child| !self.inherited.contains(child));
            if doomed.is_empty() && !self.inherited.is_empty() {
                return;
            }
            // One that runs as another user cannot be killed, and is waited for.
            doomed.iter().for_each(|child| _ = process::kill_process(*child, Signal::KILL));
            thread::sleep(pause);
            while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
            pause = MAX_PAUSE.min(pause * 2);
        }
    }
}

fn has_children() -> bool {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(process::waitid(WaitId::All, peek), Err(Errno::CHILD))
}

/// Not every kernel has /proc/PID/task/TID/children, so this asks each process for its parent.
pub fn children() -> Vec<Pid> {
    if !has_children() {
        return Vec::new();
    }
    let processes = procfs::process::all_processes().into_iter().flatten().flatten();
    let own = process::getpid().as_raw_pid();
    let own_children = processes.filter(|process| process.stat().is_ok_and(|stat| stat.ppid == own));
    own_children.filter_map(|child| Pid::from_raw(child.pid)).collect()
}

pub fn ignores(pid: Pid, signal: i32) -> bool {
    stat(pid).is_some_and(|stat| stat.sigignore >> (signal - 1) & 1 == 1)
}

fn stat(pid: Pid) -> Option<Stat> {
    Process::new(pid.as_raw_pid()).and_then(|process| process.stat()).ok()
}

/// It is 0 for a group that began outside this PID namespace, which `rustix`'s `getpgid` cannot return.
pub fn group_of(pid: Pid) -> Option<i32> {
    stat(pid).map(|stat| stat.pgrp)
}
