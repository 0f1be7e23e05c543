//! Who believes that they hold what. A guard is asked, on its own machine's clock, at the very
//! instant when another is granted or its session ends.

use std::cell::RefCell;
use std::sync::{Arc, Weak};
use std::time::Duration;

use latchd_client::{Client, Guard, HoldState, Result};

use crate::world::{self, Machine, check, here, millis, one_in, sleep};

pub trait Held {
    fn state(&self) -> HoldState;
}

impl<T> Held for Guard<T> {
    fn state(&self) -> HoldState {
        self.state()
    }
}

struct Belief {
    machine: Machine,
    session: Option<u64>,
    what: String,
    guard: Weak<dyn Held>,
}

impl Belief {
    fn stands(&self) -> bool {
        self.guard.upgrade().is_some_and(|guard| world::on(self.machine, || guard.state()) != HoldState::Lost)
    }
}

thread_local! {
    static BELIEFS: RefCell<Vec<Belief>> = RefCell::default();
}

/// Has the checks ask `held` about that hold, for as long as it lives.
pub fn believe(what: &str, session: u64, held: &Arc<impl Held + 'static>) {
    let belief = Belief {
        machine: here(),
        session: Some(session),
        what: what.into(),
        guard: Arc::downgrade(held) as _,
    };
    BELIEFS.with_borrow_mut(|beliefs| beliefs.push(belief));
}

/// How long a holder works: sometimes long enough to lose its hold.
pub fn time_at_work() -> Duration {
    millis(if one_in(6) { 100..1500 } else { 0..100 })
}

/// The machine of each guard of that name that is neither released nor reported lost.
pub fn holders(what: &str) -> Vec<Machine> {
    BELIEFS.with_borrow_mut(|beliefs| {
        beliefs.retain(Belief::stands);
        beliefs.iter().filter(|belief| belief.what == what).map(|belief| belief.machine).collect()
    })
}

pub fn session_ended(session: u64) {
    BELIEFS.with_borrow(|beliefs| {
        for belief @ Belief { machine, what, .. } in
            beliefs.iter().filter(|belief| belief.session == Some(session))
        {
            check!("lost before expiry", !belief.stands(), "client {machine} holds {what} past its session");
        }
    });
}

/// A guard that the checks can see.
pub struct Holding<T> {
    pub guard: Arc<Guard<T>>,
    client: Client,
}

impl<T: 'static> Holding<T> {
    pub fn new(client: &Client, names: &[&str], guard: Guard<T>) -> Self {
        let (guard, machine, session) = (Arc::new(guard), here(), client.session_id());
        let belief = |what: &&str| Belief {
            machine,
            session,
            what: (*what).into(),
            guard: Arc::downgrade(&guard) as _,
        };
        BELIEFS.with_borrow_mut(|beliefs| beliefs.extend(names.iter().map(belief)));
        Self { guard, client: client.clone() }
    }

    pub async fn work(&self) {
        sleep(time_at_work()).await;
        let is_connected = self.client.server().is_some();
        check!(
            "suspended when cut off",
            is_connected || self.guard.state() != HoldState::Held,
            "it says Held"
        );
    }

    pub fn into_guard(self) -> Guard<T> {
        Arc::into_inner(self.guard).expect("the checks keep no guard alive")
    }

    /// Releases it, or only drops it.
    pub async fn let_go(self) -> Result<()> {
        if one_in(2) { self.into_guard().release().await } else { Ok(()) }
    }
}
