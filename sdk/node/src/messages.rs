//! The client's results as JavaScript objects. `lib/` declares their types.

use std::ops::RangeInclusive;
use std::rc::Rc;

use latchd_client::proto::lock_state::Kind as LockKind;
use latchd_client::proto::{CounterChange, ItemCounts, OperationResult, TransactResponse};
use latchd_client::{
    Acl, Audience, Changes, Claimant, ConfigUpdate, Created, Error, Event, EventKind, Fence, GroupMember,
    HoldState, Instance, Item, Listing, LockState, Node, Outcome, Revision, Rollout, Roster, Schema, Stat,
    Subscriber,
};

use crate::value::{Value, object, values};

values! {
    Error: |error| object! { reason: error.reason(), outcome: error.outcome(), message: error.to_string() };
    Outcome: |outcome| Self::from(match outcome {
        Outcome::Rejected => "REJECTED",
        Outcome::NotApplied => "NOT_APPLIED",
        Outcome::Unknown => "UNKNOWN",
    });
    HoldState: |state| Self::from(match state {
        HoldState::Held => "held",
        HoldState::Suspended => "suspended",
        HoldState::Lost => "lost",
    });

    Stat: |stat| object! {
        czxid: stat.czxid,
        mzxid: stat.mzxid,
        pzxid: stat.pzxid,
        ctimeMs: stat.ctime_ms as f64,
        mtimeMs: stat.mtime_ms as f64,
        version: stat.version,
        cversion: stat.cversion,
        aversion: stat.aversion,
        ephemeralOwner: stat.ephemeral_owner,
        dataLength: stat.data_length,
        numChildren: stat.num_children,
    };
    Node: |Node { data, stat }| object! { data: Self::data(data), stat };
    Created: |Created { path, stat }| object! { path, stat };
    Listing: |Listing { names, next, stat }| object! { names, next, stat };
    (Acl, Stat): |(acl, stat)| object! { acl: acl.to_string(), stat };
    TransactResponse: |TransactResponse { results, zxid }| object! { results, zxid };
    OperationResult: |OperationResult { path, stat }| {
        object! { path: Some(path).filter(|path| !path.is_empty()), stat }
    };
    Changes: |Changes { reset, events, zxid }| object! { reset, events, zxid };
    Event: |event| {
        object! { kind: event.kind(), path: event.path, data: Self::data(event.data), stat: event.stat }
    };
    EventKind: |kind| Self::from(match kind {
        EventKind::Created => "created",
        EventKind::Changed | EventKind::Unspecified => "changed",
        EventKind::Deleted => "deleted",
        EventKind::ChildrenChanged => "childrenChanged",
    });

    Fence: |Fence { path, token }| object! { path, token };
    Claimant: |Claimant { node, session, token, since_ms, label, address, shared, asked, expired }| {
        object! { node, session, token, sinceMs: since_ms as f64, label, address, shared, asked, expired }
    };
    LockState: |lock| object! {
        kind: lock.kind(),
        path: lock.path,
        size: lock.size,
        holders: lock.holders,
        waiters: lock.waiters,
        holderCount: lock.holder_count,
        waiterCount: lock.waiter_count,
    };
    LockKind: |kind| Self::from(match kind {
        LockKind::Free => "free",
        LockKind::Mutex => "mutex",
        LockKind::ReadWrite => "readWrite",
        LockKind::Semaphore => "semaphore",
        LockKind::Latch => "latch",
    });

    Item: |Item { data, put_ms, returns, .. }| object! { data, putMs: put_ms as f64, returns };
    ItemCounts: |counts| object! {
        ready: counts.ready as f64,
        delayed: counts.delayed as f64,
        taken: counts.taken as f64,
        consumersWaiting: counts.consumers_waiting as f64,
    };
    CounterChange: |CounterChange { before, after }| object! { before, after };
    RangeInclusive<i64>: |ids| object! { first: *ids.start(), last: *ids.end() };
    GroupMember: |GroupMember { id, status, since_ms }| object! { id, status, sinceMs: since_ms as f64 };

    Revision: |Revision { revision, value, zxid, published_ms, gray, author, message }| {
        object! { revision, value, zxid, publishedMs: published_ms as f64, gray, author, message }
    };
    ConfigUpdate: |ConfigUpdate { current, gap, stale, answerer }| {
        object! { current, gap, stale, answerer: Self::Handle(Rc::new(answerer)) }
    };
    Schema: |Schema { format, json_schema }| object! { format, jsonSchema: json_schema };
    Rollout: |Rollout { complete, applied, remaining, subscribers, unanswered }| {
        object! { complete, applied, remaining, subscribers, unanswered }
    };
    (Revision, Audience): |(revision, Audience { labels, percent })| {
        object! { revision, audience: object! { labels, percent } }
    };
    Subscriber: |subscriber| object! {
        id: subscriber.id,
        labels: subscriber.labels,
        address: subscriber.address,
        revision: subscriber.revision,
        gray: subscriber.gray,
        applied: subscriber.applied,
        rejection: subscriber.rejection,
        lastApplied: subscriber.last_applied,
        member: subscriber.member,
        disconnected: subscriber.disconnected,
    };
    Instance: |Instance { id, address, metadata, weight, load, persistent, draining, unhealthy }| {
        object! { id, address, metadata, weight, load, persistent, draining, unhealthy }
    };
}

/// Only the differences cross over, so that a change to a large roster stays cheap.
impl<T: Into<Value>> From<Roster<T>> for Value {
    fn from(Roster { joined, changed, gone, .. }: Roster<T>) -> Self {
        object! { joined, changed, gone }
    }
}
