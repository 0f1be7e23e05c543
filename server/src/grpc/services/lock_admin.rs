use latchd_core::Path;
use latchd_proto::v1::*;
use latchd_recipes::Plan;
use latchd_recipes::lock_admin::{self, Inspection, Kind};
use prost::Message;

use crate::grpc::convert;
use crate::grpc::paging::{self, PAGE_ITEMS};
use crate::grpc::routes::{Authority, Routes};

const CLAIMANTS_IN_A_LIST: usize = 10;

pub(super) fn add(routes: &mut Routes) {
    routes.read(|reading, InspectLockRequest { path }| {
        let inspection = Inspection::of(reading.tree, &Path::parse(&path)?)?;
        Ok(inspection
            .map_or_else(|| LockState { path, ..Default::default() }, |lock| state(&lock, PAGE_ITEMS)))
    });
    routes.survey(|reading, ListLocksRequest { under, after }| {
        let under = if under.is_empty() { Path::ROOT } else { Path::parse(&under)? };
        let locks =
            lock_admin::locks(reading.tree, &under).filter(|lock| lock.path.as_str() > after.as_str());
        let (locks, next) =
            paging::page_by(locks.map(|lock| state(&lock, CLAIMANTS_IN_A_LIST)), |lock| &lock.path);
        Ok(ListLocksResponse { locks, next })
    });
    routes.intervene(Authority::Caller, |reading, AskRequest { path }| {
        lock_admin::ask(reading.tree, &Path::parse(&path)?).map(with_reply)
    });
    routes.intervene(Authority::Admin, |reading, ForceReleaseRequest { path }| {
        lock_admin::force_release(reading.tree, &Path::parse(&path)?).map(with_reply)
    });
}

fn with_reply((claims, plan): (Vec<Path>, Plan)) -> (Plan, Claims) {
    (plan, Claims { nodes: claims.iter().map(Path::to_string).collect() })
}

fn state(lock: &Inspection<'_>, most: usize) -> LockState {
    let (kind, size) = match lock.kind {
        Kind::Mutex => (lock_state::Kind::Mutex, 0),
        Kind::ReadWrite => (lock_state::Kind::ReadWrite, 0),
        Kind::Semaphore(size) => (lock_state::Kind::Semaphore, size),
        Kind::Latch => (lock_state::Kind::Latch, 0),
    };
    LockState {
        holders: paging::page(lock.holders().map(convert::claimant), most, Message::encoded_len).0,
        waiters: paging::page(lock.waiters().map(convert::claimant), most, Message::encoded_len).0,
        holder_count: lock.holder_count() as u32,
        waiter_count: lock.waiter_count() as u32,
        path: lock.path.to_string(),
        kind: kind.into(),
        size,
    }
}
