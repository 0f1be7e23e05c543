//! Gives each process of the command a signal once, whether its sender chose `latchd` alone or everyone.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::process::descendants;

/// A sender such as systemd signals the processes one by one. Copies this close together are one signal.
pub const SAME_SIGNAL: Duration = Duration::from_millis(100);
const STOPPING: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// When each signal was last seen.
type Seen = HashMap<i32, Instant>;

#[derive(Default)]
pub struct Delivery {
    /// The sentinel's, which is also where the command starts.
    pub group: Option<i32>,
    by_sentinel: Seen,
    by_supervisor: Seen,
    /// What `latchd` was sent, until it is known whether the command was sent it too.
    pending: VecDeque<(i32, Instant)>,
    /// The last signal that asked the command to end.
    stop: Option<(i32, Instant)>,
    has_latchd_had_any: bool,
}

impl Delivery {
    pub fn latchd_had(&mut self, signal: i32, ago: Duration) {
        let at = Instant::now() - ago;
        self.pending.push_back((signal, at));
        self.has_latchd_had_any = true;
        if self.stop.is_none_or(|(last, noted)| last != signal || noted + 2 * SAME_SIGNAL <= at) {
            self.note_if_stopping(signal);
        }
    }

    pub fn sentinel_had(&mut self, signal: i32) {
        self.by_sentinel.insert(signal, Instant::now());
        self.note_if_stopping(signal);
    }

    pub fn supervisor_had(&mut self, signal: i32) {
        self.by_supervisor.insert(signal, Instant::now());
    }

    pub fn note_if_stopping(&mut self, signal: i32) {
        let is_copy = self.stop.is_some_and(|(last, at)| last == signal && at.elapsed() < 2 * SAME_SIGNAL);
        if STOPPING.contains(&signal) && !is_copy {
            self.stop = Some((signal, Instant::now()));
        }
    }

    /// When the command was last asked to end.
    pub fn stopped_at(&self) -> Option<Instant> {
        self.stop.map(|(_, at)| at)
    }

    pub fn was_signalled(&self) -> bool {
        self.has_latchd_had_any || self.stop.is_some()
    }

    pub fn until_next_is_due(&self) -> Option<Duration> {
        self.pending.front().map(|(_, at)| SAME_SIGNAL.saturating_sub(at.elapsed()))
    }

    /// Passes on what only `latchd` was sent.
    pub fn pass_on(&mut self, command: Option<Pid>) {
        while let Some((number, at)) = self.pending.pop_front_if(|(_, at)| at.elapsed() >= SAME_SIGNAL) {
            if let (Some(command), Some(signal)) = (command, Signal::from_named_raw(number))
                && !self.has_reached(command, number, at)
            {
                _ = process::kill_process(command, signal);
            }
        }
    }

    /// For a process whose parent has ended without passing the signal on.
    pub fn ask_to_end(&self, orphan: Pid) {
        let was_asked = self.stop.is_some_and(|(signal, at)| {
            self.has_reached(orphan, signal, at) && !descendants::ignores(orphan, signal)
        });
        if !was_asked {
            _ = process::kill_process(orphan, Signal::TERM);
        }
    }

    /// The supervisor is in no group with the others, so what reaches both it and the sentinel went to everyone.
    fn has_reached(&self, process: Pid, signal: i32, at: Instant) -> bool {
        let had_it = |seen: &Seen| seen.get(&signal).is_some_and(|last| *last + SAME_SIGNAL >= at);
        had_it(&self.by_sentinel)
            && (had_it(&self.by_supervisor) || descendants::group_of(process) == self.group)
    }
}
