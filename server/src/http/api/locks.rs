//! Locks and elections, with who holds and who waits.

use latchd_core::{Caller, Error, Path, State};
use latchd_recipes::lock_admin::{self, Claimant, Inspection, Kind};
use serde_json::{Value, json};

use super::paging::{PARTS, Place, Shown, page};

const LABEL_BYTES: usize = 200;

pub(super) fn locks(state: &State, caller: &Caller, place: &Place) -> Result<Value, Error> {
    Ok(list(state, caller, place, |kind| kind != Kind::Latch))
}

pub(super) fn leaders(state: &State, caller: &Caller, place: &Place) -> Result<Value, Error> {
    Ok(list(state, caller, place, |kind| kind == Kind::Latch))
}

fn list(state: &State, caller: &Caller, place: &Place, is_wanted: fn(Kind) -> bool) -> Value {
    // A visitor who types a name may leave the slash out.
    let after = format!("/{}", place.after.trim_start_matches('/'));
    let all =
        lock_admin::locks(state.view(caller), &Path::ROOT, (!place.after.is_empty()).then_some(&*after));
    page(all.filter(|lock| is_wanted(lock.kind)).map(|lock| describe(&lock)))
}

fn describe(lock: &Inspection<'_>) -> Value {
    let kind = match lock.kind {
        Kind::Mutex => "mutex".into(),
        Kind::ReadWrite => "read-write".into(),
        Kind::Semaphore(0) => "semaphore".into(),
        Kind::Semaphore(permits) => format!("semaphore of {permits}"),
        Kind::Latch => "latch".into(),
    };
    json!({
        "path": lock.path, "kind": kind,
        "holders": claims(lock.holder_count(), lock.holders()),
        "waiters": claims(lock.waiter_count(), lock.waiters()),
    })
}

fn claims(count: usize, claimants: impl Iterator<Item = Claimant>) -> Value {
    let first = claimants.take(PARTS).map(|claimant| {
        claimant.details.map(|claim| {
            json!({
                "label": Shown::new(&claim.label, LABEL_BYTES).text, "token": claim.token.0.to_string(),
                "session": claim.session.map(|session| session.to_string()), "since": claim.since_ms,
                "reads": claim.reads, "asked": claim.asked,
            })
        })
    });
    json!({ "count": count, "first": first.collect::<Vec<_>>() })
}
