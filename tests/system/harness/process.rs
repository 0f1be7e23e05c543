//! Running the `latchd` binary.

use std::ffi::OsStr;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};

use super::soon;

/// The binary under test, free of the developer's own `LATCHD_*` settings.
pub fn latchd(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    latchd_through(&[], &binary(), arguments)
}

pub fn binary() -> String {
    std::env::var("LATCHD_BINARY").unwrap_or(env!("CARGO_BIN_EXE_latchd").into())
}

/// `latchd`, run by a program that sets something up and then becomes it, such as `prlimit`.
pub(super) fn latchd_through(
    launcher: &[String],
    binary: &str,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Command {
    let words = [launcher, &[binary.into()]].concat();
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("LATCHD_") && name != "LATCHD_LOG")
    {
        command.env_remove(name);
    }
    command.args(arguments).kill_on_drop(true);
    command
}

/// A running command with its three streams piped.
pub struct Process {
    child: Child,
    stdout: BufReader<ChildStdout>,
}

#[derive(Debug)]
pub struct Finished {
    /// None if a signal killed it.
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        // The kernel hangs up on an orphaned group that has a stopped process, and ours may be one.
        command.process_group(0);
        let mut child = command.spawn().expect("cannot start the command");
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub fn pid(&self) -> Pid {
        pid(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub async fn write(&mut self, input: impl AsRef<[u8]>) {
        soon(self.child.stdin.as_mut().unwrap().write_all(input.as_ref())).await.unwrap();
    }

    /// The next line of stdout, without its end.
    pub async fn line(&mut self) -> String {
        let mut line = String::new();
        if soon(self.stdout.read_line(&mut line)).await.unwrap() == 0 {
            panic!("no more output; stderr: {}", self.stderr().await);
        }
        line.trim_end_matches(['\r', '\n']).to_owned()
    }

    /// Closes stdin, and waits for the exit and the rest of the output.
    pub async fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        self.exit().await
    }

    /// The same with stdin left open, for a command that must end for another reason.
    pub async fn exit(mut self) -> Finished {
        let _open = self.child.stdin.take();
        let mut stdout = Vec::new();
        let (read, output) =
            soon(async { tokio::join!(self.stdout.read_to_end(&mut stdout), self.child.wait_with_output()) })
                .await;
        let output = read.and(output).unwrap();
        Finished {
            status: output.status.code(),
            stdout,
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    async fn stderr(&mut self) -> String {
        let mut text = String::new();
        soon(self.child.stderr.as_mut().unwrap().read_to_string(&mut text)).await.unwrap();
        text
    }
}

impl Finished {
    /// What a command that must have succeeded printed.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        String::from_utf8(self.stdout).unwrap()
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.success()).unwrap()
    }

    /// Checks that it failed with this status, and said this on stderr.
    #[track_caller]
    pub fn failure(self, status: i32, says: &str) {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        assert!(self.stderr.contains(says), "expected {says:?} in {:?}", self.stderr);
    }
}

pub(super) fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().expect("the process has exited") as i32).unwrap()
}
