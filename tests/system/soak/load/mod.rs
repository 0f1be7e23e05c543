//! No client's load costs another its lock: a crowd sends each of the dearest requests, beside bystanders.

mod bystander;
mod crowd;
mod requests;

use std::time::Duration;

use base64::prelude::*;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use latchd_proto::Method;
use latchd_proto::v1::TransferLeaderRequest;
use prost::Message;
use prost_types::FileDescriptorSet;

use self::bystander::Bystanders;
use self::crowd::{Caller, OK, Tally, Target, UPDATED};
use self::requests::{Load, Sizes};
use crate::harness::{Cluster, LONG_SESSION, Port, allow_many_descriptors, until};

const FULL_SIZE: usize = 1000;
const SLOWEST_WRITE: Duration = Duration::from_millis(400);
/// Each client of every load ends with it.
const CLOSE: &str = "Session/Close";

#[test]
fn every_method_has_a_load() {
    let loads = Sizes(1).loads("", 1);
    let files = FileDescriptorSet::decode(latchd_proto::DESCRIPTORS).unwrap().file;
    for service in files.iter().flat_map(|file| &file.service) {
        for method in service.method.iter().map(|method| format!("{}/{}", service.name(), method.name())) {
            let has_load = loads.iter().any(|load| load.name.split(' ').next() == Some(&method));
            assert!(has_load || method == CLOSE, "{method}");
        }
    }
}

/// Below the full size it is not timed, and the members are as patient as in other tests.
#[tokio::test]
#[ignore = "tests/soak runs it"]
async fn bystanders_keep_their_locks_under_every_load() {
    allow_many_descriptors();
    let clients = super::size_or(FULL_SIZE);
    let is_timed = clients >= FULL_SIZE;
    let timing = if is_timed { "latchd.electionTimeout=400ms" } else { "" };
    let mut cluster =
        Cluster::configure(3, &format!("maxSessionTimeout=1h\n4lw.commands.whitelist=*\n{timing}"));
    let ports: Vec<_> = cluster.members.iter().map(|_| Port::reserve()).collect();
    for (member, dns) in cluster.members.iter_mut().zip(&ports) {
        member.spawn_with(&["--dns-listen", &dns.address()]);
    }
    let leader = cluster.leader().await;
    let term = cluster.member(leader).metric("latchd_raft_term").await;
    let (user, password) = cluster.member(leader).admin_login();
    // Where it hurts most.
    let target = &Target {
        address: cluster.member(leader).address(),
        dns: ports[leader as usize - 1].address(),
        admin: format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))),
    };

    let mut owner = Caller::new(target.clone()).await;
    for request in Sizes(clients).tree() {
        owner.send(&request, &Tally::default()).await.unwrap();
    }
    let addresses = cluster.members.iter().map(|member| member.address()).collect();
    let bystanders =
        Bystanders::start(addresses, if is_timed { Duration::from_secs(10) } else { LONG_SESSION });

    let spare = cluster.enlist();
    spare.spawn();
    let loads = Sizes(clients).loads(&spare.peer_port.address(), leader % 3 + 1);

    let only = std::env::var("LATCHD_SOAK_ONLY").unwrap_or_default();
    let mut too_slow = Vec::new();
    println!("{:40} {:>8} {:>8} {:>7} {:>9}  outcomes", "load", "p99", "slowest", "member", "memory");
    for load in loads.into_iter().filter(|load| only.split(',').any(|part| load.name.contains(part))) {
        for request in &load.before {
            owner.send(request, &Tally::default()).await.unwrap();
        }
        bystanders.writes().await.expect("a bystander was harmed before the load");
        let outcomes = run(&load, clients, target, &mut owner).await;
        until(async || cluster.member(leader).metric("latchd_pending_write_bytes").await < 1000).await;

        let writes = bystanders.writes().await.unwrap_or_else(|| panic!("{} harmed a bystander", load.name));
        let (p99, _) = writes[writes.len() * 99 / 100];
        let (slowest, member) = writes[writes.len() - 1];
        let through = if member + 1 == leader as usize { "loaded" } else { "other" };
        let memory = cluster.member(leader).memory("RssAnon") >> 20;
        println!(
            "{:40} {:>5} ms {:>5} ms {through:>7} {memory:>5} MiB  {outcomes}",
            load.name,
            p99.as_millis(),
            slowest.as_millis()
        );
        too_slow.extend((is_timed && slowest > SLOWEST_WRITE).then(|| load.name.clone()));
        let term = term + u64::from(load.name == TransferLeaderRequest::NAME);
        for member in &cluster.members[..3] {
            assert_eq!(member.metric("latchd_raft_term").await, term, "{} caused an election", load.name);
            assert!(!member.log().contains("lost touch"), "{} cut a member off", load.name);
        }
    }
    assert!(too_slow.is_empty(), "a write took over {SLOWEST_WRITE:?} under {too_slow:?}");
}

/// From the crowd's arrival until it has closed its sessions.
async fn run(load: &Load, clients: usize, target: &Target, owner: &mut Caller) -> String {
    let arriving = stream::repeat_with(|| Caller::new(target.clone())).take(clients);
    let mut crowd: Vec<_> = arriving.buffer_unordered(100).collect().await;
    let tally = Tally::default();
    let requests = crowd.iter_mut().zip(load.requests.iter().cycle());
    let stirring = async {
        for request in load.beside.iter().cycle() {
            drop(owner.send(request, &Tally::default()).await);
        }
        std::future::pending().await
    };
    let long_enough = async {
        tokio::time::sleep(super::duration()).await;
        let count = |outcome: &str| tally.0.lock().get(outcome).copied().unwrap_or_default();
        // Followers of xDS are a load only once all their streams are open.
        let has_arrived = || load.outcome != UPDATED || count(OK) >= clients;
        let has_worked = until(async || count(load.outcome) > 0 && has_arrived());
        let failure = async {
            tokio::time::sleep(Duration::from_secs(60)).await;
            panic!("{} gave only {:?}", load.name, tally.0.lock())
        };
        tokio::select! { () = has_worked => {} () = failure => {} }
    };
    tokio::select! {
        _ = join_all(requests.map(|(caller, request)| caller.repeat(request, &tally))) => {}
        () = stirring => {}
        () = long_enough => {}
    }
    join_all(crowd.into_iter().map(Caller::close)).await;
    format!("{:?}", tally.0.lock())
}
