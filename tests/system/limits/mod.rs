//! Each limit, on each protocol, on servers whose memory is capped.

mod counters;
mod crowds;
mod dns;
mod fan_out;
mod floods;
mod machine;
mod requests;
mod slow_watchers;

use rustix::process::{Resource, Rlimit, prlimit};

use crate::harness::Cluster;

/// On address space, of which the allocator reserves a gibibyte at the start.
const MEMORY_CAP: u64 = 3 << 29;
/// An unoptimised build on a busy machine takes its time over a request at the limit.
const LONG_SESSIONS: &str = "minSessionTimeout=10m\nmaxSessionTimeout=10m\n";

async fn capped(size: u64, settings: &str) -> Cluster {
    let cluster = Cluster::start(size, &format!("{LONG_SESSIONS}{settings}")).await;
    for member in &cluster.members {
        let cap = Rlimit { current: Some(MEMORY_CAP), maximum: Some(MEMORY_CAP) };
        prlimit(Some(member.pid()), Resource::Data, cap).unwrap();
    }
    cluster
}

/// A lone node that starts under this option of prlimit, which its defaults then follow.
async fn under(limit: &str) -> Cluster {
    let mut node = Cluster::configure(1, LONG_SESSIONS);
    node.member(1).launcher = vec!["prlimit".into(), limit.into()];
    node.member(1).spawn();
    node.leader().await;
    node
}

async fn refusals(cluster: &Cluster, limit: &str) -> u64 {
    cluster.members[0].metric(&format!("latchd_limit_refusals_total{{limit=\"{limit}\"}}")).await
}
