//! A unary request that can still be given options.

use latchd_proto::Method;
use latchd_proto::v1::{self, Consistency};

use crate::engine::Repeat;
use crate::{Client, Fence, Pending, Result};

/// A request `M` that gives a `T`. Set its options, then await it.
#[must_use = "a request does nothing until it is awaited or sent"]
pub struct Op<'a, M: Method, T> {
    client: &'a Client,
    pub(crate) request: M,
    repeat: Repeat,
    map: fn(M::Response) -> T,
}

impl Client {
    pub(crate) fn read<M: Method, T>(&self, request: M, map: fn(M::Response) -> T) -> Op<'_, M, T> {
        Op { client: self, request, repeat: Repeat::Anywhere, map }
    }

    pub(crate) fn write<M: Method, T>(&self, request: M, map: fn(M::Response) -> T) -> Op<'_, M, T> {
        Op { client: self, request, repeat: Repeat::InSession, map }
    }

    /// Gathers a paged list. `request` is given where to go on, and `split` gives items and `next`.
    pub(crate) async fn all_pages<M: Method, T>(
        &self,
        request: impl Fn(String) -> M,
        split: fn(M::Response) -> (Vec<T>, String),
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        let mut after = String::new();
        loop {
            let (page, next) = self.read(request(after), split).await?;
            all.extend(page);
            if next.is_empty() {
                return Ok(all);
            }
            after = next;
        }
    }
}

impl<M: Method, T> Op<'_, M, T> {
    /// Sends it now, to be awaited later. Requests apply in the order they were sent, and many in
    /// flight at once are far faster than one at a time.
    pub fn send(self) -> Pending<M, T> {
        self.client.engine.call(&self.request, self.repeat, self.map)
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut M)) -> Self {
        change(&mut self.request);
        self
    }
}

impl<M: Method, T> IntoFuture for Op<'_, M, T> {
    type Output = Result<T>;
    type IntoFuture = Pending<M, T>;

    fn into_future(self) -> Pending<M, T> {
        self.send()
    }
}

impl<M: Fenced, T> Op<'_, M, T> {
    /// Writes only while that lock or leadership is held, and fails with `Fenced` otherwise.
    pub fn fence(self, fence: Fence) -> Self {
        self.with(|request| *request.fence_mut() = Some(fence))
    }
}

impl<M: Read, T> Op<'_, M, T> {
    /// Reads what the member has without asking the leader, so it may miss others' latest writes.
    pub fn local(self) -> Self {
        self.with(|request| *request.consistency_mut() = Consistency::Local.into())
    }
}

/// A write that a fence can guard.
pub trait Fenced: Method {
    /// The request's `fence` field.
    fn fence_mut(&mut self) -> &mut Option<Fence>;
}

/// A read that may be local.
pub trait Read: Method {
    /// The request's `consistency` field.
    fn consistency_mut(&mut self) -> &mut i32;
}

macro_rules! expose {
    ($trait:ident::$method:ident -> $field:ident: $type:ty; $($request:ident),+) => {
        $(impl $trait for v1::$request {
            fn $method(&mut self) -> &mut $type {
                &mut self.$field
            }
        })+
    };
}

expose!(Fenced::fence_mut -> fence: Option<Fence>;
    CreateRequest, SetRequest, DeleteRequest, SetAclRequest, PublishRequest, RollbackRequest, DeleteConfigRequest,
    StartGrayRequest, PromoteGrayRequest, AbortGrayRequest, SetSchemaRequest, PutRequest, AddRequest,
    SetCounterRequest);
expose!(Read::consistency_mut -> consistency: i32;
    GetRequest, ExistsRequest, ListRequest, GetAclRequest, GetConfigRequest, GetCounterRequest);
