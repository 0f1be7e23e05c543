//! Counters, and unique ids.

use std::convert::identity;
use std::ops::RangeInclusive;

use latchd_proto::v1::{
    AddRequest, CounterChange, GetCounterRequest, ReserveIdsRequest, SetCounterRequest, WatchCounterRequest,
};

use crate::{Acl, AclEntry, Client, Op, Result, Subscription};

/// A signed 64-bit number that starts at 0, by its path.
#[derive(Clone, Debug)]
#[must_use]
pub struct Counter {
    client: Client,
    path: String,
    acl: Vec<AclEntry>,
}

impl Client {
    /// The counter at `path`.
    pub fn counter(&self, path: impl Into<String>) -> Counter {
        Counter { client: self.clone(), path: path.into(), acl: self.default_acl() }
    }

    /// Reserves `count` ids, at least one, that are higher than all that `path` has given out.
    pub fn reserve_ids(
        &self,
        path: impl Into<String>,
        count: u32,
    ) -> Op<'_, ReserveIdsRequest, RangeInclusive<i64>> {
        self.write(ReserveIdsRequest { path: path.into(), count, acl: self.default_acl() }, |block| {
            block.first..=block.last
        })
    }
}

impl Counter {
    /// The ACL of the counter if it has to be created.
    pub fn acl(mut self, acl: Acl) -> Self {
        self.acl = acl.into();
        self
    }

    /// Reads the value.
    pub fn get(&self) -> Op<'_, GetCounterRequest, i64> {
        self.client.read(GetCounterRequest { path: self.path.clone(), ..Default::default() }, |counter| {
            counter.value
        })
    }

    /// Adds to it, and gives the new value.
    pub fn add(&self, delta: i64) -> Op<'_, AddRequest, i64> {
        self.client.write(
            AddRequest { path: self.path.clone(), delta, acl: self.acl.clone(), fence: None },
            |change| change.after,
        )
    }

    /// Sets it.
    pub fn set(&self, value: i64) -> Op<'_, SetCounterRequest, CounterChange> {
        self.client.write(
            SetCounterRequest { path: self.path.clone(), value, acl: self.acl.clone(), ..Default::default() },
            identity,
        )
    }

    /// Sets it only if it is `expected`. It worked if `before` is that, and otherwise `before` is the value.
    pub fn compare_and_set(&self, expected: i64, value: i64) -> Op<'_, SetCounterRequest, CounterChange> {
        self.set(value).with(|request| request.expected = Some(expected))
    }

    /// The present value, then each change.
    pub async fn watch(&self) -> Result<Subscription<i64>> {
        self.client
            .engine
            .subscribe(WatchCounterRequest { path: self.path.clone() }, |counter| Some(counter.value))
            .await
    }
}
