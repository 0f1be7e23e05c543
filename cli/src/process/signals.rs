//! The signals that stop a command, or that it passes on.

use std::{io, thread};

use anyhow::Result;
use rustix::process::getpid;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use tokio::sync::mpsc;

use super::descendants::ignores;
use crate::io::exit::Exit;

pub const HANDLED: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
/// The `si_code` of a signal that no process sent.
const SI_KERNEL: i32 = 0x80;

pub struct Received {
    pub number: i32,
    /// It came from a key, so the whole foreground process group has had it.
    pub is_from_keyboard: bool,
}

pub struct Signals(mpsc::Receiver<Received>);

impl Signals {
    /// From here on, these signals no longer end the process. Those that it was started ignoring,
    /// as under nohup, stay ignored, and so for its children too.
    pub fn listen() -> io::Result<Self> {
        let wanted = HANDLED.into_iter().filter(|signal| !ignores(getpid(), *signal));
        let mut signals = SignalsInfo::<WithRawSiginfo>::new(wanted)?;
        let (sender, receiver) = mpsc::channel(HANDLED.len());
        thread::Builder::new().spawn(move || {
            for signal in &mut signals {
                let number = signal.si_signo;
                let is_from_keyboard = signal.si_code == SI_KERNEL && matches!(number, SIGINT | SIGQUIT);
                drop(sender.blocking_send(Received { number, is_from_keyboard }));
            }
        })?;
        Ok(Self(receiver))
    }

    pub async fn next(&mut self) -> Received {
        match self.0.recv().await {
            Some(signal) => signal,
            None => std::future::pending().await,
        }
    }

    /// Does the work, unless a signal comes first.
    pub async fn interrupt<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            signal = self.next() => Err(Exit::by_signal(signal.number).into()),
            done = work => Ok(done),
        }
    }
}
