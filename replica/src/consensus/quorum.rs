//! Begins a generation when this member has a quorum, and ends it when the quorum is lost.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::fair_queue::ClientId;
use crate::member::{Generation, Member};
use crate::state_machine::{CLUSTER_VERSION, Callback, Cost, Decision, Logged};

/// How many election timeouts a member goes without a quorum before it lets its clients go.
const PATIENCE: u32 = 6;

/// Begins a generation when a round succeeds, and ends it when rounds keep failing.
pub(crate) async fn run(member: Arc<Member>) {
    let mut number = 0;
    loop {
        let in_touch = tokio::select! {
            round = member.round(None) => round.is_ok(),
            () = patience(member.config.election_timeout) => false,
        };
        let linked = member.is_linked();
        if linked && !in_touch {
            tracing::warn!("lost touch with a quorum: refusing clients until it is back");
            member.local.proposals.abandon();
        } else if in_touch && may_serve(&member).await && !linked {
            let logged = member.local.copy().await.cluster.generation_of(member.config.id);
            // Above every earlier one, also those from before a restart, so that no old batch can follow a new one.
            number = (number.max(logged) + 1).max(member.config.host.wall_clock_ms() as u64);
            begin_generation(&member, number);
        }
        match member.current_generation() {
            Some(generation) => tokio::select! {
                () = sleep(member.config.election_timeout) => {}
                () = member.rounds.touches_gathered() => {}
                () = generation.ended.cancelled() => {}
            },
            None => sleep(member.config.election_timeout / 40).await,
        }
    }
}

/// It counts short sleeps, so that a pause of this process does not use it up.
async fn patience(election_timeout: Duration) {
    for _ in 0..PATIENCE * 2 {
        sleep(election_timeout / 2).await;
    }
}

/// It also records the cluster's version, so that an older latchd refuses the directory.
async fn may_serve(member: &Member) -> bool {
    let cluster = member.local.copy().await.cluster;
    let Some(id) = cluster.id else { return false };
    // A lone node raises its version in a moment, and its first clients should have the new rules too.
    let is_upgrading = member.local.is_alone() && cluster.version < CLUSTER_VERSION;
    member.peers.eligibility.caught_up(id, cluster.version).await.is_ok()
        && cluster.quarantine.is_none()
        && !is_upgrading
        && member.log.failure().is_none()
}

fn begin_generation(member: &Member, number: u64) {
    let proposals = &member.local.proposals;
    let ended = proposals.begin(number);
    let client_address = member.config.client_address.clone();
    let advertise = Decision::Advertise { member: member.config.id, client_address };
    proposals.push(
        number,
        ClientId::default(),
        &Logged::Cluster(advertise),
        Cost::Fixed(1),
        Callback::Ignore,
    );
    member.generation.send_replace(Some(Generation { number, ended }));
}
