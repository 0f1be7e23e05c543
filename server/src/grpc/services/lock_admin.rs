use latchd_core::{Error, Path};
use latchd_proto::v1::*;
use latchd_recipes::Plan;
use latchd_recipes::lock_admin::{self, Inspection, Kind};
use prost::Message;

use crate::grpc::convert;
use crate::grpc::paging::{self, PAGE_ITEMS};
use crate::grpc::reading::Reading;
use crate::grpc::routes::{Authority, Routes};
use crate::share::LARGE;

const CLAIMANTS_IN_A_LIST: usize = 10;

pub(super) fn add(routes: &mut Routes) {
    routes.read(|reading, InspectLockRequest { path }| {
        let lock = Path::parse(&path)?;
        afford_claims(reading, &lock)?;
        let inspection = Inspection::of(reading.tree, &lock)?;
        Ok(inspection
            .map_or_else(|| LockState { path, ..Default::default() }, |lock| state(&lock, PAGE_ITEMS)))
    });
    routes.read(|reading, ListLocksRequest { under, after }| {
        let under = if under.is_empty() { Path::ROOT } else { Path::parse(&under)? };
        reading
            .afford(|| reading.tree.read(&under).map_or(0, |top| 4 * top.descendant_count().min(LARGE)))?;
        let locks = lock_admin::locks(reading.tree, &under, Some(&*after).filter(|after| !after.is_empty()));
        let (locks, next) =
            paging::page_by(locks.map(|lock| state(&lock, CLAIMANTS_IN_A_LIST)), |lock| &lock.path);
        Ok(ListLocksResponse { locks, next })
    });
    routes.intervene(Authority::Caller, |reading, AskRequest { path }| {
        let path = Path::parse(&path)?;
        afford_claims(reading, &path)?;
        lock_admin::ask(reading.tree, &path).map(with_reply)
    });
    routes.intervene(Authority::Admin, |reading, ForceReleaseRequest { path }| {
        lock_admin::force_release(reading.tree, &Path::parse(&path)?).map(with_reply)
    });
}

/// Comes before a look at all of a lock's claims.
pub(super) fn afford_claims(reading: Reading<'_>, lock: &Path) -> Result<(), Error> {
    reading.afford(|| reading.tree.read(lock).map_or(0, |lock| lock.descendant_count().min(LARGE)))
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
