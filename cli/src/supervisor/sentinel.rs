//! A small shell that stays in the command's process group. It is not a `latchd`, so a kill by name spares it.
//!
//! It tells the supervisor which signals the group has had. When the supervisor dies, it kills every process
//! that has the command's mark in its environment.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::thread;

use rustix::process::Pid;
use tokio::sync::mpsc;

use crate::signals::HANDLED;

/// `$0` is the mark, and the arguments are signals. A signal ends `read` just as the end of the input does.
const SCRIPT: &str = r#"
trap '' PIPE
for signal do trap "echo $signal; again=1" "$signal"; done
while again=; read -r line || [ -n "$again" ]; do :; done
while found=$(grep -lsF "$0=" /proc/[0-9]*/environ); [ -n "$found" ]; do
  for file in $found; do file=${file#/proc/}; kill -9 "${file%/environ}"; done
done
"#;

pub struct Sentinel {
    pub pid: Pid,
    /// The name of a variable that the command must be given.
    pub mark: String,
    signals: mpsc::UnboundedReceiver<i32>,
    /// The kernel closes it when this process dies.
    _lifeline: Option<ChildStdin>,
}

impl Sentinel {
    /// `name` is unique on this machine.
    pub fn spawn(name: &str) -> io::Result<Self> {
        let mark = name.to_uppercase().replace('-', "_");
        let mut shell = Command::new("/bin/sh");
        shell.arg0("sh").args(["-c", SCRIPT, &mark]).args(HANDLED.map(|signal| signal.to_string()));
        #[allow(clippy::zombie_processes, reason = "the supervisor collects all its children")]
        let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (output, (sender, signals)) = (shell.stdout.take(), mpsc::unbounded_channel());
        thread::Builder::new().spawn(move || {
            let lines =
                output.into_iter().flat_map(|output| BufReader::new(output).lines()).map_while(Result::ok);
            lines.filter_map(|line| line.parse().ok()).try_for_each(|signal| sender.send(signal))
        })?;
        Ok(Self { pid: Pid::from_child(&shell), mark, signals, _lifeline: shell.stdin.take() })
    }

    /// The next signal that it has had. Safe to cancel.
    pub async fn next(sentinel: &mut Option<Self>) -> Option<i32> {
        sentinel.as_mut()?.signals.recv().await
    }
}
