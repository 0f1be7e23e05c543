//! What Raft's tasks and the log's two chores share.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use openraft::storage::IOFlushed;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::contents::Contents;
use crate::raft_types::Types;

/// How often a full disk is tried again.
pub const RETRY: Duration = Duration::from_millis(500);

pub struct Queue {
    pub state: Mutex<State>,
    pub writer: AtomicWaker,
    pub appended_bytes: AtomicU64,
    /// The next segment cannot be prepared.
    pub no_spare: AtomicBool,
    /// The writer is waiting for space.
    pub stalled: AtomicBool,
    pub failed: CancellationToken,
}

pub struct State {
    pub contents: Contents,
    /// Told when all that `contents` now holds is durable.
    pub waiting: Vec<IOFlushed<Types>>,
    pub closing: bool,
    pub failure: Option<io::Error>,
    /// Why the next segment cannot be prepared, unless that is a full disk.
    pub obstacle: Option<String>,
}

pub fn copy_of(error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), error.to_string())
}

impl Queue {
    pub fn new(contents: Contents, recovered_bytes: u64) -> Self {
        Self {
            state: Mutex::new(State {
                contents,
                waiting: Vec::new(),
                closing: false,
                failure: None,
                obstacle: None,
            }),
            writer: AtomicWaker::new(),
            appended_bytes: AtomicU64::new(recovered_bytes),
            no_spare: AtomicBool::new(false),
            stalled: AtomicBool::new(false),
            failed: CancellationToken::new(),
        }
    }

    /// Changes the log at once, and tells `done` when that is durable.
    pub fn submit<T>(
        &self,
        change: impl FnOnce(&mut Contents) -> io::Result<T>,
        done: IOFlushed<Types>,
    ) -> io::Result<T> {
        let mut state = self.state.lock();
        let changed = match &state.failure {
            Some(failure) => Err(copy_of(failure)),
            None => change(&mut state.contents),
        };
        match &changed {
            Ok(_) => state.waiting.push(done),
            Err(error) => done.io_completed(Err(copy_of(error))),
        }
        drop(state);
        self.writer.wake();
        changed
    }

    /// Refuses every change from now on. After a failed sync nobody knows what the disk holds.
    pub fn fail(&self, error: &io::Error) {
        tracing::error!(%error, "the log has failed, and this member must stop");
        let mut state = self.state.lock();
        state.failure.get_or_insert_with(|| copy_of(error));
        for done in state.waiting.drain(..) {
            done.io_completed(Err(copy_of(error)));
        }
        self.failed.cancel();
    }
}
