//! Health checks, zones and lasting drains, through the Rust client.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use latchd_client::ErrorKind::{BadArgument, NoInstance};
use latchd_client::{Check, HoldState, Instance, Roster, Service, Subscription};
use tokio::sync::watch;

use crate::harness::{Cluster, Flow, Proxy, SHORT_SESSION, refusal, soon, until};

#[derive(Clone, Copy)]
enum Mood {
    Passes,
    Fails,
    Hangs,
}

fn switched(first: Mood) -> (watch::Sender<Mood>, Check) {
    let (switch, mood) = watch::channel(first);
    let check = Check::new(move || {
        let mood = *mood.borrow();
        async move {
            match mood {
                Mood::Passes => Ok(()),
                Mood::Fails => Err("no database"),
                Mood::Hangs => pending().await,
            }
        }
    });
    (switch, check.interval(Duration::from_millis(10)).timeout(Duration::from_millis(300)))
}

async fn all(service: &Service) -> Vec<Instance> {
    service.clone().include_unhealthy().instances().await.unwrap()
}

async fn until_reason(service: &Service, reason: &str) {
    until(async || all(service).await.first().is_some_and(|instance| instance.unhealthy == reason)).await;
}

/// The ids after the next update that changes something.
async fn next_ids(updates: &mut Subscription<Roster<Instance>>) -> String {
    loop {
        let Roster { all, joined, changed, gone } = soon(updates.next()).await.unwrap();
        if joined.len() + changed.len() + gone.len() > 0 {
            return all.keys().cloned().collect::<Vec<_>>().join(" ");
        }
    }
}

#[tokio::test]
async fn an_instance_has_traffic_only_while_its_check_passes() {
    let mut cluster = Cluster::lone().await;
    let service = cluster.client().await.service("api");
    let mut updates = service.watch().await.unwrap();
    let (switch, check) = switched(Mood::Fails);
    assert_eq!(refusal(service.register_checked("a:1", check.clone().failures(0)).await), BadArgument);
    let registration = service.register_checked("a:1", check).await.unwrap();
    until_reason(&service, "its check failed: no database").await;
    registration.update(Instance { weight: 2, .."a:1".into() }).await.unwrap();
    assert_eq!((service.instances().await.unwrap(), refusal(service.pick().await)), (vec![], NoInstance));
    assert!(cluster.member(1).page("/metrics").await.contains("latchd_unhealthy_instances 1"));
    assert!(cluster.member(1).page("/sd/prometheus").await.contains(r#""__meta_latchd_healthy":"false""#));

    switch.send_replace(Mood::Passes);
    assert_eq!(next_ids(&mut updates).await, "a:1");
    assert_eq!(service.pick().await.unwrap().weight, 2);
    switch.send_replace(Mood::Hangs);
    assert_eq!(next_ids(&mut updates).await, "");
    assert_eq!(all(&service).await[0].unhealthy, "its check timed out after 300ms");
    switch.send_replace(Mood::Passes);
    assert_eq!(next_ids(&mut updates).await, "a:1");
}

#[tokio::test]
async fn failures_below_the_threshold_write_nothing() {
    let mut cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let runs = Arc::new(AtomicUsize::new(0));
    let counted = runs.clone();
    let check = Check::new(move || {
        std::future::ready(if counted.fetch_add(1, Ordering::Relaxed).is_multiple_of(3) {
            Ok(())
        } else {
            Err("blip")
        })
    });
    let check = check.interval(Duration::from_millis(1)).timeout(Duration::from_secs(60));
    let _registration = client.service("api").register_checked("a:1", check).await.unwrap();
    until_reason(&client.service("api"), "").await;
    let before = runs.load(Ordering::Relaxed);
    until(async || runs.load(Ordering::Relaxed) > before + 30).await;
    assert_eq!(client.get("/services/api/a:1").await.unwrap().stat.version, 1);
    let metrics = cluster.member(1).page("/metrics").await;
    let calls = metrics.lines().find(|line| line.contains("_count{") && line.contains("Registry/SetHealth"));
    assert!(calls.is_some_and(|line| line.ends_with(" 1")), "{calls:?}");
}

#[tokio::test]
async fn an_instance_comes_back_from_an_expiry_drained_and_with_its_present_health() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let provider = proxy.builder().session_timeout(SHORT_SESSION).connect().await.unwrap().service("api");
    let service = cluster.client().await.service("api");
    let (falls, falling) = switched(Mood::Passes);
    let (rises, rising) = switched(Mood::Fails);
    let first = provider.register_checked("falls:1", falling).await.unwrap();
    let second = provider.register_checked("rises:1", rising).await.unwrap();
    until_reason(&service, "").await;
    service.drain("rises:1").await.unwrap();

    proxy.set(Flow::Cut);
    falls.send_replace(Mood::Fails);
    rises.send_replace(Mood::Passes);
    until(async || all(&service).await.is_empty()).await;
    let mut updates = service.watch().await.unwrap();
    updates.next().await.unwrap();
    proxy.set(Flow::Open);
    let Roster { joined, .. } = loop {
        let update = soon(updates.next()).await.unwrap();
        if !update.joined.is_empty() {
            break update;
        }
    };
    assert_eq!((joined.len(), joined[0].id.as_str(), joined[0].draining), (1, "rises:1", true));
    until(async || [first.state(), second.state()] == [HoldState::Held; 2]).await;
    assert_eq!(refusal(service.pick().await), NoInstance);
    service.undrain("rises:1").await.unwrap();
    assert_eq!(service.pick().await.unwrap().id, "rises:1");
}

#[tokio::test]
async fn a_caller_gets_its_own_zone_while_that_can_take_work() {
    let mut cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let near = client.service("api").zone("a");
    let mut watchers = Vec::new();
    for _ in 0..3 {
        watchers.push(near.watch().await.unwrap());
    }
    let mut expect = async |ids: &str, picked: &str| {
        for updates in &mut watchers {
            assert_eq!(next_ids(updates).await, ids);
        }
        let listed: Vec<_> =
            near.instances().await.unwrap().into_iter().map(|instance| instance.id).collect();
        assert_eq!(listed.join(" "), ids);
        let picks = [near.pick().await.unwrap(), near.pick().await.unwrap()];
        assert_eq!(picks.each_ref().map(|pick| pick.id.as_str()), [picked; 2]);
    };
    let _far = client.service("api").zone("b").register("far:1").await.unwrap();
    expect("far:1", "far:1").await;
    let (switch, check) = switched(Mood::Passes);
    let own = near.register_checked("near:1", check).await.unwrap();
    expect("near:1", "near:1").await;
    own.update(Instance { weight: 2, .."near:1".into() }).await.unwrap();
    expect("near:1", "near:1").await;
    switch.send_replace(Mood::Fails);
    expect("far:1", "far:1").await;
    cluster.member(1).restart().await;
    switch.send_replace(Mood::Passes);
    expect("near:1", "near:1").await;
    near.drain("near:1").await.unwrap();
    expect("far:1 near:1", "far:1").await;
}
