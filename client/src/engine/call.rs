//! One call that is not over yet, and who waits for its replies.

use bytes::Bytes;
use latchd_proto::Method;
use latchd_proto::v1::reply::Kind;
use latchd_proto::v1::{self, Reply};
use tokio::sync::oneshot;

use super::feed::Feed;
use super::hold_listener::HoldListener;
use crate::error::{Error, Result};

/// Where a unary call may be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// It changes nothing.
    Anywhere,
    /// Only its own session knows whether it was applied.
    InSession,
}

pub enum Listener {
    Unary { answer: oneshot::Sender<Result<Bytes>>, repeat: Repeat },
    Hold(HoldListener),
    Subscription(Box<Feed>),
}

pub struct Call {
    pub method: &'static str,
    pub request: Bytes,
    pub listener: Listener,
}

/// What is left of a call after a reply.
pub enum After {
    Over,
    Open(Call),
    /// The server goes on sending, and should stop.
    Unwanted,
}

impl Call {
    pub fn new<M: Method>(request: &M, listener: Listener) -> Self {
        Self { method: M::NAME, request: request.encode_to_vec().into(), listener }
    }

    pub fn is_repeatable(&self) -> bool {
        matches!(self.listener, Listener::Unary { repeat: Repeat::Anywhere, .. } | Listener::Subscription(_))
    }

    pub fn to_wire(&self, id: u64) -> v1::Call {
        let call = v1::Call {
            id,
            method: self.method.to_owned(),
            request: self.request.clone(),
            ..Default::default()
        };
        match &self.listener {
            Listener::Unary { .. } => call,
            Listener::Hold(hold) => {
                v1::Call { waited_ms: hold.waited_ms, was_granted: hold.is_granted(), ..call }
            }
            Listener::Subscription(feed) => v1::Call { resume_after: feed.resume_after(), ..call },
        }
    }

    /// Readies the call to be sent on a new stream.
    pub fn rewind(&mut self) {
        match &mut self.listener {
            Listener::Unary { .. } => {}
            Listener::Hold(hold) => hold.note_time_waited(),
            Listener::Subscription(feed) => feed.forget_unfinished(),
        }
    }

    pub fn fail(self, error: Error) {
        match self.listener {
            Listener::Unary { answer, .. } => drop(answer.send(Err(error))),
            Listener::Hold(hold) => hold.end(error),
            Listener::Subscription(feed) => feed.end(Err(error)),
        }
    }

    pub fn receive(mut self, reply: Reply) -> After {
        let kind = reply.kind();
        if let Some(failure) = reply.failure {
            self.fail(failure.into());
            return After::Over;
        }
        match (self.listener, kind) {
            (Listener::Unary { answer, .. }, _) => {
                drop(answer.send(Ok(reply.response)));
                After::Over
            }
            (Listener::Hold(hold), _) => match hold.receive(kind, reply.response) {
                Ok(()) => After::Open(Self { listener: Listener::Hold(hold), ..self }),
                Err(error) => {
                    hold.end(error);
                    After::Over
                }
            },
            (Listener::Subscription(feed), Kind::Last) => {
                feed.end(Ok(()));
                After::Over
            }
            (Listener::Subscription(feed), _) => match feed.receive(&reply.response, reply.zxid) {
                Some(feed) => {
                    self.listener = Listener::Subscription(feed);
                    After::Open(self)
                }
                None => After::Unwanted,
            },
        }
    }
}
