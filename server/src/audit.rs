//! The log's record of admin acts, which is the same for every protocol.

use std::fmt::{Debug, Display};
use std::net::IpAddr;

use latchd_core::Caller;
use tracing::Span;
use tracing::field::display;

use crate::access::names_of;

/// It has a line when it begins, in case this member does not see its end, and one when it ends.
pub(crate) struct Act {
    protocol: &'static str,
    user: String,
    from: Option<IpAddr>,
    what: String,
    span: Span,
}

impl Act {
    pub fn new(protocol: &'static str, caller: &Caller, what: impl Debug) -> Self {
        let what = format!("{what:?}").chars().take(1000).collect();
        Self { protocol, user: names_of(caller), from: caller.address, what, span: Span::current() }
    }

    /// Records the answer to whether the caller may do it.
    pub fn allow<E: Display>(&self, verdict: Result<(), E>) -> Result<(), E> {
        verdict.inspect(|()| self.log("begun", None)).inspect_err(|why| self.log("denied", Some(why)))
    }

    pub fn end<T, E: Display>(&self, result: Result<T, E>) -> Result<T, E> {
        result.inspect(|_| self.succeed()).inspect_err(|error| self.fail(error))
    }

    pub fn succeed(&self) {
        self.log("done", None);
    }

    pub fn fail(&self, error: &dyn Display) {
        self.log("failed", Some(error));
    }

    fn log(&self, outcome: &str, error: Option<&dyn Display>) {
        let Self { protocol, user, from, what, span } = self;
        let from = from.map(display);
        let error = error.map(ToString::to_string);
        span.in_scope(
            || tracing::info!(target: "audit", outcome, act = what, door = protocol, user, from, error, "audit"),
        );
    }
}
