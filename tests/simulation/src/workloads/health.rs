//! Instances whose checks pass, fail and hang, in two zones, and are drained by an operator.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use latchd_client::{Check, Client, HoldState, Instance, Result, Service};

use super::{rounds, unique};
use crate::world::{check, here, millis, one_in, sleep};

thread_local! {
    /// The instances whose checks have ever passed.
    static PASSED: RefCell<BTreeSet<String>> = RefCell::default();
}

pub async fn work(client: Client) {
    let zone = (here() % 2).to_string();
    let service = client.service("checked");
    let near = service.clone().zone(&zone);
    tokio::join!(rounds(|| provide(&service, &near)), rounds(|| call(&near, &zone)));
}

async fn provide(service: &Service, near: &Service) -> Result<()> {
    let (id, is_well) = (format!("{}:1", unique()), Arc::new(AtomicBool::new(false)));
    let registration = near.register_checked(id.as_str(), check_of(id.clone(), is_well.clone())).await?;
    let mut is_drained = false;
    for should_pass in [true, false, true] {
        sleep(millis(0..400)).await;
        is_well.store(should_pass, Ordering::Relaxed);
        // If its health never came to be right, as after a lost session, the run would not end.
        loop {
            let all = service.clone().include_unhealthy().instances().await.unwrap_or_default();
            if let Some(found) = all.iter().find(|instance| instance.id == id) {
                check!("drains last", found.draining || !is_drained, "{id} is no longer drained");
                if found.unhealthy.is_empty() == should_pass {
                    break;
                }
            }
            if registration.state() == HoldState::Lost {
                return Err(registration.lost().await);
            }
            sleep(millis(20..200)).await;
        }
        is_drained |= one_in(3) && service.drain(&id).await.is_ok();
    }
    registration.release().await
}

fn check_of(id: String, is_well: Arc<AtomicBool>) -> Check {
    let check = Check::new(move || {
        let (passes, hangs) = (is_well.load(Ordering::Relaxed), one_in(2));
        if passes {
            PASSED.with_borrow_mut(|passed| passed.insert(id.clone()));
        }
        async move {
            match (passes, hangs) {
                (true, _) => Ok(()),
                (false, true) => pending().await,
                (false, false) => Err("it is down"),
            }
        }
    });
    check.interval(millis(30..100)).timeout(millis(20..100)).failures(2)
}

async fn call(near: &Service, zone: &str) -> Result<()> {
    let listed = near.instances().await?;
    let is_near = |instance: &Instance| instance.metadata["zone"] == zone;
    let is_served = listed.iter().any(|instance| is_near(instance) && !instance.draining);
    check!("own zone first", !is_served || listed.iter().all(is_near), "zone {zone} was given {listed:?}");
    let picked = near.pick().await.ok().map(|pick| Instance::clone(&pick));
    for Instance { id, unhealthy, .. } in listed.iter().chain(&picked) {
        let has_passed = PASSED.with_borrow(|passed| passed.contains(id));
        check!("only the healthy are given out", has_passed && unhealthy.is_empty(), "{id} was");
    }
    Ok(())
}
