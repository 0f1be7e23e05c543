//! Leases, taken in JSON as docs/http.md says, beside the sessions that hold the same things.

use std::sync::Arc;
use std::time::Duration;

use latchd_core::{Caller, Path};
use latchd_proto::v1::Validity;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::holds::{believe, time_at_work};
use super::locks::exclusive;
use super::shared_locks::{PERMIT, PERMITS, check_permits};
use super::stub::{Deadline, LOCK};
use super::{any_member, unique};
use crate::history;
use crate::json::post;
use crate::world::process::local_clock;
use crate::world::{check, millis, one_in, sleep, tally};

/// An error is its reason.
pub type Result<T> = std::result::Result<T, String>;

const PATIENCE: Duration = Duration::from_millis(300);

pub async fn lock() -> Result<()> {
    exclusively("Lock/Acquire", LOCK).await
}

pub async fn latch() -> Result<()> {
    exclusively("Latch/Campaign", "/latch").await
}

async fn exclusively(method: &str, path: &str) -> Result<()> {
    let Some(lease) = Lease::take(method, json!({"path": path, "wait_ms": wait_ms()})).await? else {
        return Ok(());
    };
    exclusive(path, lease.text("token").parse().expect("a token is a number in a string"));
    let held = lease.believe(path, lease.text("node"));
    lease.work(held).await
}

pub async fn semaphore() -> Result<()> {
    let request = json!({"path": "/semaphore", "size": PERMITS, "wait_ms": wait_ms()});
    let Some(lease) = Lease::take("Semaphore/Acquire", request).await? else { return Ok(()) };
    let held = lease.believe(PERMIT, lease.text("node"));
    check_permits();
    lease.work(held).await
}

pub async fn register() -> Result<()> {
    let id = unique();
    let request = json!({"service": "fleet", "instance": {"id": id, "address": "leased:1"}});
    let Some(lease) = Lease::take("Registry/Register", request).await? else { return Ok(()) };
    let held = lease.believe("an instance", &format!("/services/fleet/{id}"));
    lease.work(held).await
}

fn wait_ms() -> Option<u64> {
    one_in(2).then(|| millis(0..1000).as_millis() as u64)
}

fn validity(answer: &Value) -> Validity {
    let valid_for_ms = answer["validForMs"].as_u64().expect("a lease has a validity") as u32;
    Validity { valid_for_ms, ..Default::default() }
}

struct Lease {
    grant: Value,
    deadline: Deadline,
}

impl Lease {
    /// `None` if the wait runs out, or the caller loses interest and hangs up.
    async fn take(method: &str, mut request: Value) -> Result<Option<Self>> {
        request["lease_ms"] = (millis(100..1500).as_millis() as u64).into();
        let sent = local_clock();
        let grant = tokio::select! {
            // A member that loses power says nothing, so the call needs a deadline.
            answer = timeout(Duration::from_secs(5), post(any_member(), method, request)) => {
                match answer.map_err(|_| String::new())? {
                    Err(reason) if reason == "NOT_ACQUIRED" => return Ok(None),
                    answer => answer?,
                }
            }
            () = sleep(millis(0..300)), if one_in(5) => {
                tally("lease's caller gone");
                return Ok(None);
            }
        };
        let mut lease = Self { deadline: Deadline::new(sent, &validity(&grant)), grant };
        if lease.deadline.left().is_zero() {
            tally("lease renewed before work");
            let sent = local_clock();
            lease.deadline = Deadline::new(sent, &validity(&lease.call("Lease/Renew").await?));
        }
        Ok((!lease.deadline.left().is_zero()).then_some(lease))
    }

    fn text(&self, field: &str) -> &str {
        self.grant[field].as_str().expect("the grant has that field")
    }

    async fn call(&self, method: &str) -> Result<Value> {
        let answer = post(any_member(), method, json!({"secret": self.text("secret")}));
        timeout(PATIENCE, answer).await.map_err(|_| String::new())?
    }

    /// It counts as held until the result is dropped.
    fn believe(&self, what: &str, node: &str) -> Arc<Deadline> {
        let path = Path::parse(node).expect("it is a path");
        let session = history::read(|history| {
            history.state.view(&Caller::SERVER).read(&path).ok().map(|node| node.stat().ephemeral_owner)
        });
        check!("a valid lease has its node", session.is_some(), "{node} is gone");
        let held = Arc::new(self.deadline.clone());
        believe(what, session.unwrap_or_default(), &held);
        held
    }

    /// Works and renews by turns. Then it releases, or relies on the lease to its last instant.
    async fn work(&self, held: Arc<Deadline>) -> Result<()> {
        for _ in 0..rand::random_range(0..3) {
            sleep(time_at_work().min(held.left())).await;
            let sent = local_clock();
            match self.call("Lease/Renew").await {
                Ok(renewed) => held.renew(sent, &validity(&renewed)),
                Err(reason) => {
                    let is_right = reason != "LOST" || held.left().is_zero();
                    check!("a valid lease renews", is_right, "it is lost with {:?} left", held.left());
                }
            }
        }
        if one_in(3) {
            tally("lease left to run out");
            while !held.left().is_zero() {
                sleep(held.left()).await;
            }
            return Ok(());
        }
        drop(held);
        self.call("Lease/Release").await.map(drop)
    }
}
