//! The reply to a unary call, as a future.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use latchd_proto::Method;
use prost::Message;
use tokio::sync::oneshot;

use crate::error::{Error, Outcome, Result};

/// A call that is on its way. Dropping this discards the reply, and does not stop the call.
pub struct Pending<M: Method, T> {
    answer: oneshot::Receiver<Result<Bytes>>,
    map: fn(M::Response) -> T,
}

impl<M: Method, T> Pending<M, T> {
    pub(super) fn new(answer: oneshot::Receiver<Result<Bytes>>, map: fn(M::Response) -> T) -> Self {
        Self { answer, map }
    }
}

impl<M: Method, T> Future for Pending<M, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let answer = ready!(Pin::new(&mut self.answer).poll(context));
        let response = answer.map_err(|_| Error::closed().with_outcome(Outcome::Unknown))??;
        Poll::Ready(Ok((self.map)(M::Response::decode(response)?)))
    }
}
