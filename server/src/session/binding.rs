//! Ties a connection or a call to its session, so that it ends when the session ends or moves elsewhere.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use latchd_core::{Attachment, Command, Error, State, Topic};
use latchd_replica::{StateView, Watcher};

#[derive(Default)]
pub(crate) struct Binding {
    attachment: OnceLock<Attachment>,
    is_closing: AtomicBool,
}

impl Binding {
    /// `None` until it is bound.
    pub fn attachment(&self) -> Option<Attachment> {
        self.attachment.get().copied()
    }

    /// From now on `watcher` hears when the session ends or moves, and must then call `check`. Its owner removes
    /// the watch on `topic`.
    pub fn bind(&self, view: &StateView<'_>, by: Attachment, watcher: Arc<dyn Watcher>) -> Result<(), Error> {
        view.state().attached(by)?;
        if self.attachment.set(by).is_ok() {
            view.watch(Topic::Session(by.session), watcher);
        }
        Ok(())
    }

    pub fn topic(&self) -> Option<Topic> {
        self.attachment().map(|by| Topic::Session(by.session))
    }

    /// Fails, with the reason, if the connection must end.
    pub fn check(&self, state: &State) -> Result<(), Error> {
        match self.attachment().map(|by| state.attached(by)) {
            Some(Err(error)) if !self.is_own_close(&error) => Err(error),
            _ => Ok(()),
        }
    }

    /// The command that ends the session. The caller submits it behind the connection's other writes.
    pub fn close(&self) -> Result<Command, Error> {
        let by = self.attachment().ok_or(Error::NoSession)?;
        // Before the command is submitted, since watchers hear of the end before its sender does.
        self.is_closing.store(true, Ordering::Relaxed);
        Ok(Command::CloseSession(by))
    }

    /// Whether its client has asked to end the session.
    pub fn is_closing(&self) -> bool {
        self.is_closing.load(Ordering::Relaxed)
    }

    /// Whether the error says no more than that `close` has worked. The connection then stays for the reply.
    pub fn is_own_close(&self, error: &Error) -> bool {
        *error == Error::SessionExpired && self.is_closing()
    }
}
