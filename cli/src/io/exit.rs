//! How a command that did not succeed ends.

use std::io::Write;
use std::process::ExitCode;
use std::{fmt, io};

use latchd_client::ErrorKind;

use crate::io::escape::printable;

pub const FAILED: u8 = 1;
/// The numbers are those of sysexits.h.
const UNAVAILABLE: u8 = 69;
pub const NOT_ACQUIRED: u8 = 75;
pub const LOST: u8 = 76;

const KINDS_OF_LOCK: &str = "a read-write lock takes `latchd lock --shared` or `--exclusive`, \
    a semaphore `--permits N`, and a plain lock none of these";

/// An ending with a status of its own, such as that of the command under a lock.
#[derive(Debug)]
pub struct Exit {
    status: u8,
    /// Empty when there is nothing to add to the status.
    message: String,
}

impl Exit {
    pub fn quietly(status: u8) -> Self {
        Self::with(status, "")
    }

    pub fn with(status: u8, message: impl fmt::Display) -> Self {
        Self { status, message: message.to_string() }
    }

    /// As a shell reports death by a signal.
    pub fn by_signal(signal: i32) -> Self {
        Self::quietly(128 + signal as u8)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Exit {}

/// Says on stderr what went wrong, and picks the status.
pub fn report(error: anyhow::Error) -> ExitCode {
    let message = format!("{error:#}");
    if !message.is_empty() {
        note(&message);
    }
    let kind = error.downcast_ref().map(latchd_client::Error::kind);
    if kind == Some(ErrorKind::WrongKind) {
        note(KINDS_OF_LOCK);
    }
    ExitCode::from(match error.downcast_ref::<Exit>() {
        Some(exit) => exit.status,
        None if kind == Some(ErrorKind::Unavailable) => UNAVAILABLE,
        None => FAILED,
    })
}

/// A line for people, on stderr.
pub fn note(message: &str) {
    drop(writeln!(io::stderr(), "latchd: {}", printable(message)));
}
