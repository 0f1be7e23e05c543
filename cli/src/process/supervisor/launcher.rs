//! Becomes the command, once the kernel has promised to kill it with its supervisor.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Args;
use rustix::process::{self, Pid, Signal};

use super::tag::{Tag, VARIABLE};
use crate::io::exit::Exit;

#[derive(Args)]
pub struct Launch {
    supervisor: i32,
    tag: u64,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Launch {
    pub fn run(self) -> Result<()> {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        ensure!(process::getppid() == Pid::from_raw(self.supervisor), "the command's supervisor has gone");
        Tag(self.tag).take();
        let error = Command::new(&self.command[0])
            .args(&self.command[1..])
            .env(VARIABLE, self.tag.to_string())
            .exec();
        let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
        Err(Exit::with(status, format!("cannot run {}: {error}", self.command[0].display())).into())
    }
}
