//! Holds of every type, behind one face.

use std::sync::Arc;

use latchd_client::{
    Claim, Delivery, Fence, Guard, HoldState, KeptNode, LockGuard, Membership, Pick, Registration, Result,
    Round, WriteClaim,
};
use serde_json::json;
use tokio::task::JoinHandle;

use crate::command::send;

pub enum Hold {
    Lock(Reported<Claim>),
    Write(Reported<WriteClaim>),
    Multi(Guard<Vec<Fence>>),
    Round(Guard<Round>),
    Item(Delivery),
    Pick(Pick),
    Instance(Arc<Registration>),
    Member(Arc<Membership>),
    Node(KeptNode),
}

impl Hold {
    pub fn lock(id: u64, guard: LockGuard) -> Self {
        Self::Lock(Reported::new(id, guard))
    }

    pub fn state(&self) -> HoldState {
        match self {
            Self::Lock(hold) => hold.guard.state(),
            Self::Write(hold) => hold.guard.state(),
            Self::Multi(hold) => hold.state(),
            Self::Round(hold) => hold.state(),
            Self::Item(hold) => hold.state(),
            Self::Pick(hold) => hold.state(),
            Self::Instance(hold) => hold.state(),
            Self::Member(hold) => hold.state(),
            Self::Node(_) => panic!("a kept node has no state"),
        }
    }

    pub async fn release(self) -> Result<()> {
        match self {
            Self::Lock(hold) => hold.into_guard().await.release().await,
            Self::Write(hold) => hold.into_guard().await.release().await,
            Self::Multi(hold) => hold.release().await,
            Self::Round(hold) => hold.release().await,
            Self::Item(hold) => hold.release().await,
            Self::Pick(hold) => hold.release().await,
            Self::Instance(hold) => Arc::into_inner(hold).expect("no drain is under way").release().await,
            Self::Member(hold) => Arc::into_inner(hold).expect("no update is under way").leave().await,
            Self::Node(node) => {
                drop(node);
                Ok(())
            }
        }
    }
}

/// A guard, and the task that sends its events.
pub struct Reported<T> {
    guard: Arc<Guard<T>>,
    reporter: JoinHandle<()>,
}

impl<T: Send + Sync + 'static> Reported<T> {
    pub fn new(id: u64, guard: Guard<T>) -> Self {
        let guard = Arc::new(guard);
        let watched = Arc::clone(&guard);
        let reporter = tokio::spawn(async move {
            let lost = async {
                watched.lost().await;
                send(id, "event", json!("lost"));
            };
            let asked = async {
                watched.asked().await;
                send(id, "event", json!("asked"));
            };
            tokio::join!(lost, asked);
        });
        Self { guard, reporter }
    }

    pub async fn into_guard(self) -> Guard<T> {
        self.reporter.abort();
        drop(self.reporter.await);
        Arc::into_inner(self.guard).expect("the reporter has ended")
    }
}
