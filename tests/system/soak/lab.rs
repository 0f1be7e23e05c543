//! Members in a network namespace each, with a wall clock each. The test's own namespace routes
//! between them, so its firewall decides who hears whom.

use std::fs;
use std::net::Ipv4Addr;

use crate::harness::{Cluster, Member, shell};

pub const MEMBERS: u64 = 3;
/// Snapshots are frequent, so that a member that returns often needs one. The election timeout is
/// the default one.
const SETTINGS: &str = "latchd.clusterSecret=only for this test\nsnapSizeLimitInKb=32\nlatchd.digestInterval=1s\nlatchd.electionTimeout=400ms\n";

/// Only for use in a sandbox.
pub async fn start() -> Cluster {
    shell(
        "mount -t tmpfs none /run
         mount -t tmpfs none /dev/shm
         echo 1 > /proc/sys/net/ipv4/ip_forward
         nft add table ip lab
         for hook in forward input output; do
             nft add chain ip lab $hook \"{ type filter hook $hook priority 0; }\"
         done",
    );
    let mut cluster = Cluster::configure(MEMBERS, "");
    cluster.members.iter_mut().for_each(house);
    let peers: String = cluster.members.iter().map(|member| member.line("")).collect();
    for member in &mut cluster.members {
        member.configure(&format!("{peers}{SETTINGS}"));
        member.spawn();
    }
    cluster.leader().await;
    cluster
}

fn host(id: u64) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, id as u8, 2)
}

fn house(member: &mut Member) {
    let id = member.id;
    shell(&format!(
        "ip netns add member{id}
         ip link add name to{id} type veth peer name eth0 netns member{id}
         ip address add 10.0.{id}.1/24 dev to{id}
         ip link set to{id} up
         nsenter --net=/run/netns/member{id} sh -ec '
             ip link set lo up
             ip address add {}/24 dev eth0
             ip link set eth0 up
             ip route add default via 10.0.{id}.1'",
        host(id)
    ));
    (member.port.host, member.peer_port.host) = (host(id), host(id));
    step_clock(member, 0);
    member.launcher = vec![
        "nsenter".into(),
        format!("--net=/run/netns/member{id}"),
        "env".into(),
        // The loader fills in $LIB.
        "LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1".into(),
        format!("FAKETIME_TIMESTAMP_FILE={}", member.home.join("clock").display()),
        "FAKETIME_CACHE_DURATION=1".into(),
        "FAKETIME_DONT_FAKE_MONOTONIC=1".into(),
    ];
}

/// Within two seconds, the member's wall clock is this far from the true time.
pub fn step_clock(member: &Member, seconds: i64) {
    let draft = member.home.join("clock.new");
    fs::write(&draft, format!("{seconds:+}\n")).unwrap();
    fs::rename(draft, member.home.join("clock")).unwrap();
}

/// Drops this share of the packets that one member sends another.
pub fn lose(from: u64, to: u64, percent: u32) {
    let (from, to) = (host(from), host(to));
    shell(&format!(
        "nft add rule ip lab forward ip saddr {from} ip daddr {to} numgen random mod 100 '<=' {} drop",
        percent - 1
    ));
}

/// Clients' requests still arrive unless `both_ways`, but no answer does.
pub fn cut_from_clients(id: u64, both_ways: bool) {
    shell(&format!("nft add rule ip lab input ip saddr {} drop", host(id)));
    if both_ways {
        shell(&format!("nft add rule ip lab output ip daddr {} drop", host(id)));
    }
}

pub fn heal() {
    shell("nft flush table ip lab");
}
