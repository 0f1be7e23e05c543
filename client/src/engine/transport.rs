//! How the pipelined stream reaches a member.

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use latchd_proto::v1::{Calls, Replies};
use tonic::{Request, Status};

/// What a client sends on `Session.Pipeline`.
pub type Outbound = Request<BoxStream<'static, Calls>>;

/// What the member answers.
pub type Inbound = BoxStream<'static, Result<Replies, Status>>;

/// Carries the `Session.Pipeline` call in place of HTTP/2 over TCP: see [`Builder::transport`](crate::Builder::transport).
pub trait Transport: Send + Sync + 'static {
    /// Makes the call. Dropping what it gives breaks the call off.
    fn pipeline(&self, address: &str, calls: Outbound) -> BoxFuture<'static, Result<Inbound, Status>>;
}
