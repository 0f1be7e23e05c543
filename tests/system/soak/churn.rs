//! Sessions, lock paths and watches that are each used once must leave nothing behind.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::time::{MissedTickBehavior, interval};
use zookeeper_client::{self as zk, Acls, AddWatchMode, CreateMode};

use crate::harness::wire::{Wire, add_watch};
use crate::harness::{Cluster, Member, patient, soon, until};

const BEAT: Duration = Duration::from_millis(500);
const LOCKS_PER_SESSION: usize = 16;
const SAMPLES: u32 = 60;
/// Caches and log segments take this long to reach their full size, so a shorter run cannot judge them.
const WARM_UP: Duration = Duration::from_secs(20 * 60);
const COUNTS: [&str; 3] = ["latchd_znodes", "latchd_sessions", "latchd_watches"];

struct Resource {
    name: &'static str,
    measure: fn(&Member) -> u64,
    /// What it may vary by when nothing leaks.
    slack: u64,
    needs_warm_up: bool,
}

const RESOURCES: [Resource; 3] = [
    Resource {
        name: "memory",
        measure: |member| member.memory("RssAnon"),
        slack: 2 << 20,
        needs_warm_up: true,
    },
    Resource { name: "descriptors", measure: Member::descriptors, slack: 8, needs_warm_up: false },
    // One segment of the log.
    Resource { name: "disk", measure: Member::disk_bytes, slack: 17 << 20, needs_warm_up: true },
];

async fn visit_by_grpc(address: &str, path: &str) {
    let client = patient(address).connect().await.unwrap();
    let _watch = client.watch(path).recursive().start().await.unwrap();
    let _never_fires = client.watch_once(format!("{path}/absent")).await.unwrap();
    let lock = async |number| {
        let lock = client.lock(format!("{path}/{number}"));
        let (guard, _abandoned) = (lock.acquire().await.unwrap(), lock.request());
        // The other half go with the session.
        if number % 2 == 0 { guard.release().await.map(|()| None).unwrap() } else { Some(guard) }
    };
    let _held = join_all((0..LOCKS_PER_SESSION).map(lock)).await;
    client.close().await.unwrap();
}

/// An election breaks these connections, which is no fault.
async fn visit_by_zookeeper(address: &str, path: &str) -> Result<(), zk::Error> {
    let client = zk::Client::connect(address).await?;
    let _watch = client.watch(path, AddWatchMode::PersistentRecursive).await?;
    let _never_fires = client.check_and_watch_stat(&format!("{path}/absent")).await?;
    client.create(path, b"", &CreateMode::Ephemeral.with_acls(Acls::anyone_all())).await.map(drop)
}

/// Leaves a session to expire, with a watch set.
async fn vanish(address: &str, path: &str) {
    if let Some(mut wire) = Wire::connect(address, 0, [0; 8], &[0; 16]).await {
        wire.send(&add_watch(path, true)).await;
        wire.receive().await;
    }
}

async fn counts(cluster: &Cluster) -> Vec<u64> {
    join_all(cluster.members.iter().flat_map(|member| COUNTS.map(|name| member.metric(name)))).await
}

#[tokio::test]
#[ignore = "takes as long as it is told to: run tests/soak"]
async fn memory_descriptors_and_disk_stay_flat() {
    let mut cluster = Cluster::start(3, "snapSizeLimitInKb=4096\nmaxSessionTimeout=10s\n").await;
    let client = cluster.client().await;
    client.create("/churn", "").await.unwrap();
    client.close().await.unwrap();
    cluster.leader().await;
    // The members publish their addresses in nodes that exist from the start.
    let nodes = cluster.members[0].metric(COUNTS[0]).await;
    assert!(nodes > 0);

    let (began, time, mut beat) = (Instant::now(), super::duration(), interval(BEAT));
    beat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut samples, mut visits) = (Vec::new(), 0);
    for sample in 1..=SAMPLES {
        while began.elapsed() < time * sample / SAMPLES {
            beat.tick().await;
            let visit = async |(number, member): (usize, &Member)| {
                let (address, path) = (member.address(), format!("/churn/{number}"));
                let (own, other) = (format!("{path}-zookeeper"), format!("{path}-vanished"));
                let _ = tokio::join!(
                    visit_by_grpc(&address, &path),
                    visit_by_zookeeper(&address, &own),
                    vanish(&address, &other)
                );
            };
            soon(join_all((visits..).zip(&cluster.members).map(visit))).await;
            visits += cluster.members.len();
        }
        let taken =
            RESOURCES.map(|resource| cluster.members.iter().map(resource.measure).collect::<Vec<_>>());
        println!(
            "{:.0?}: memory {:?}, descriptors {:?}, disk {:?}",
            began.elapsed(),
            taken[0],
            taken[1],
            taken[2]
        );
        samples.push(taken);
    }
    println!("{} sessions, {} lock paths, {} watches", 3 * visits, LOCKS_PER_SESSION * visits, 5 * visits);

    let left =
        async || counts(&cluster).await.chunks(3).all(|counts| counts[0] <= nodes && counts[1..] == [0, 0]);
    until(left).await;
    let third = samples.len() / 3;
    for (index, resource) in
        RESOURCES.iter().enumerate().filter(|(_, it)| !it.needs_warm_up || time >= 3 * WARM_UP)
    {
        for member in 0..cluster.members.len() {
            let peak = |part: &[[Vec<u64>; 3]]| part.iter().map(|taken| taken[index][member]).max().unwrap();
            let (middle, last) = (peak(&samples[third..2 * third]), peak(&samples[2 * third..]));
            println!(
                "{} of member {}: peak {middle} in the middle third, {last} in the last",
                resource.name,
                member + 1
            );
            assert!(last <= middle + resource.slack, "{} grows", resource.name);
        }
    }
}
