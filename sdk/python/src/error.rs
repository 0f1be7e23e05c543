//! Why a call failed, and the Python exception for it.

use latchd_client::proto::{self, Failure};
use latchd_client::{Error, Outcome};
use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;

#[derive(Clone)]
pub enum Fault {
    /// Its reason decides the exception's class.
    Call(Error),
    /// A hold was lost: a `LostError`, whatever the reason.
    Loss(Error),
    /// The caller's own `timeout` ran out.
    Timeout,
}

/// An error that arises in this binding.
pub fn error(reason: &str, outcome: proto::Outcome, message: impl Into<String>) -> Error {
    Failure { code: 0, reason: reason.into(), outcome: outcome.into(), message: message.into() }.into()
}

impl Fault {
    pub fn inherited() -> Self {
        let message = "the client belongs to the parent process: connect again after a fork";
        error("CLOSED", proto::Outcome::NotApplied, message).into()
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Call(error)
    }
}

impl From<Fault> for PyErr {
    fn from(fault: Fault) -> Self {
        let (factory, error) = match fault {
            Fault::Call(error) => ("for_reason", error),
            Fault::Loss(error) => ("for_loss", error),
            Fault::Timeout => return PyTimeoutError::new_err("timed out"),
        };
        let outcome = match error.outcome() {
            Outcome::Rejected => "REJECTED",
            Outcome::NotApplied => "NOT_APPLIED",
            Outcome::Unknown => "UNKNOWN",
        };
        Python::attach(|py| {
            let arguments = (error.to_string(), error.reason(), outcome);
            let made = py.import("latchd._errors").and_then(|errors| errors.call_method1(factory, arguments));
            // Unlike `from_value`, this keeps the exception that is being handled as the context.
            made.map_or_else(|failure| failure, |made| PyErr::from_type(made.get_type(), made.unbind()))
        })
    }
}
