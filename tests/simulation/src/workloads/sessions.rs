//! No session ends while its client relies on it, and none outlives its client for long.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use latchd_client::Client;

use super::{PATIENT_CLIENT, holds};
use crate::history;
use crate::world::{self, Machine, check, here, millis, sleep, tally};

thread_local! {
    static CLIENTS: RefCell<BTreeMap<Machine, Weak<Client>>> = RefCell::default();
    static TIMEOUTS: RefCell<BTreeMap<Machine, Duration>> = RefCell::default();
}

pub fn timeout_of(machine: Machine) -> Option<Duration> {
    TIMEOUTS.with_borrow(|timeouts| timeouts.get(&machine).copied())
}

pub fn note(client: &Arc<Client>, timeout: Duration) {
    TIMEOUTS.with_borrow_mut(|timeouts| timeouts.insert(here(), timeout));
    CLIENTS.with_borrow_mut(|clients| clients.insert(here(), Arc::downgrade(client)));
}

/// The machine whose client, asked at this instant, says that it has the session.
fn owner(session: u64) -> Option<Machine> {
    let has_it =
        |client: &Weak<Client>| client.upgrade().is_some_and(|client| client.session_id() == Some(session));
    CLIENTS.with_borrow(|clients| {
        clients
            .iter()
            .find(|(machine, client)| world::on(**machine, || has_it(client)))
            .map(|(machine, _)| *machine)
    })
}

/// The first member has just applied the session's end.
pub fn ended(session: u64) {
    tally("session expired");
    holds::session_ended(session);
    let owner = owner(session);
    check!("lost before expiry", owner.is_none(), "session {session:#x} expired under client {owner:?}");
}

pub fn dead_one() -> Option<String> {
    let sessions: Vec<_> = history::read(|history| history.state.sessions().map(|(id, _)| id.0).collect());
    sessions.into_iter().find(|id| owner(*id).is_none()).map(|id| format!("session {id:#x} has no client"))
}

/// Never ends, and so keeps the client alive.
pub async fn keep_watch(client: &Client) {
    if here() != PATIENT_CLIENT {
        return std::future::pending().await;
    }
    let first = client.session_id();
    loop {
        sleep(millis(400..800)).await;
        check!(
            "session survives",
            client.session_id() == first,
            "session {first:x?} was lost within its timeout"
        );
    }
}
