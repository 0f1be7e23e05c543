//! Two small shells. They are not `latchd`s, so a kill by name spares them.
//!
//! One stays in the command's process group, and tells the supervisor which signals the group has had. The
//! other leaves it, and so outlives a kill of the group. When the supervisor dies, they kill every process that
//! has the command's tag.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;

use rustix::process::Pid;
use tokio::sync::mpsc;

use super::tag::{Tag, VARIABLE};
use crate::process::signals::HANDLED;

/// `$0` is the tag as `VARIABLE=NUMBER`, and the arguments are signals. A signal ends `read` just as the end of the input does.
const SCRIPT: &str = r#"
trap '' PIPE
for signal do trap "echo $signal; again=1" "$signal"; done
while again=; read -r line || [ -n "$again" ]; do :; done
killed=' ' again=1
while [ -n "$again" ]; do
  again=
  for file in $(grep -ls -e "^Max file locks  *${0#*=} " -e "$0" /proc/[0-9]*/limits /proc/[0-9]*/environ); do
    file=${file#/proc/}; pid=${file%/*}
    case $killed in *" $pid "*) ;; *) kill -9 "$pid"; killed="$killed$pid " again=1 ;; esac
  done
done
"#;

pub struct Sentinel {
    /// The kernel closes their input when this process dies.
    shells: [Child; 2],
    signals: mpsc::UnboundedReceiver<i32>,
}

impl Sentinel {
    pub fn spawn(tag: Tag) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell
            .arg0("sh")
            .args(["-c", SCRIPT, &format!("{VARIABLE}={}", tag.0)])
            .args(HANDLED.map(|signal| signal.to_string()));
        shell.stdin(Stdio::piped()).stderr(Stdio::null());
        let mut shells =
            [shell.stdout(Stdio::piped()).spawn()?, shell.stdout(Stdio::null()).process_group(0).spawn()?];
        let output = shells[0].stdout.take();
        let (sender, signals) = mpsc::unbounded_channel();
        thread::Builder::new().spawn(move || {
            let lines =
                output.into_iter().flat_map(|output| BufReader::new(output).lines()).map_while(Result::ok);
            lines.filter_map(|line| line.parse().ok()).try_for_each(|signal| sender.send(signal))
        })?;
        Ok(Self { shells, signals })
    }

    /// Ends the shells before they can kill anything.
    pub fn dismiss(self) {
        for mut shell in self.shells {
            drop(shell.kill());
            drop(shell.wait());
        }
    }

    pub fn is(&self, pid: Pid) -> bool {
        self.shells.iter().any(|shell| Pid::from_child(shell) == pid)
    }

    /// The next signal that the group has had. Safe to cancel.
    pub async fn next(sentinel: &mut Option<Self>) -> Option<i32> {
        sentinel.as_mut()?.signals.recv().await
    }
}
