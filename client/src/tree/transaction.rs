//! Several writes that apply together or not at all.

use std::convert::identity;

use latchd_proto::v1::operation::Operation as Step;
use latchd_proto::v1::{
    Check, CheckAbsent, CreateRequest, DeleteRequest, Operation, SetAclRequest, SetRequest, TransactRequest,
    TransactResponse,
};

use crate::{Client, Fence, Op};

/// A transaction that is being put together. Awaiting it commits it, and gives a result a step.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> latchd_client::Result<()> {
/// # let node = latchd_server::TestNode::start().await;
/// # let client = latchd_client::Client::connect(node.address()).await?;
/// # client.create("/accounts", "").await?;
/// # client.create("/pending/ada", "").parents().await?;
/// client
///     .transaction()
///     .check_version("/accounts", 0)
///     .then(client.create("/accounts/ada", "100"))
///     .then(client.delete("/pending/ada"))
///     .await?;
/// # Ok(())
/// # }
/// ```
pub type Transaction<'a> = Op<'a, TransactRequest, TransactResponse>;

impl Client {
    /// Starts an empty transaction.
    pub fn transaction(&self) -> Transaction<'_> {
        self.write(TransactRequest::default(), identity)
    }
}

/// The steps of a [`Transaction`].
impl Transaction<'_> {
    /// Adds a `create`, `set`, `delete` or `set_acl` of the client, with its options.
    pub fn then(self, step: impl Into<Step>) -> Self {
        self.with(|request| request.operations.push(Operation { operation: Some(step.into()) }))
    }

    /// Fails the transaction unless the node exists.
    pub fn check_exists(self, path: impl Into<String>) -> Self {
        self.then(Step::Check(Check { path: path.into(), version: None }))
    }

    /// Fails the transaction unless the node has this version.
    pub fn check_version(self, path: impl Into<String>, version: i32) -> Self {
        self.then(Step::Check(Check { path: path.into(), version: Some(version) }))
    }

    /// Fails the transaction if the node exists.
    pub fn check_absent(self, path: impl Into<String>) -> Self {
        self.then(Step::CheckAbsent(CheckAbsent { path: path.into() }))
    }

    /// Fails the transaction unless that lock or leadership is still held.
    pub fn check_held(self, fence: Fence) -> Self {
        self.with(|request| request.fences.push(fence))
    }
}

macro_rules! steps {
    ($($request:ident => $step:ident),+) => {
        $(impl<T> From<Op<'_, $request, T>> for Step {
            fn from(op: Op<'_, $request, T>) -> Self {
                Self::$step(op.request)
            }
        })+
    };
}

steps!(CreateRequest => Create, SetRequest => Set, DeleteRequest => Delete, SetAclRequest => SetAcl);
