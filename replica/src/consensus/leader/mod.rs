//! What only the leader does. Its decisions are tied to its term, and are never sent again.

mod addresses;
mod decisions;
mod expiry;
mod membership;
mod reaper;
mod version;
mod waits;

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use crate::member::Member;
use crate::state_machine::{Decision, Logged};

pub(crate) async fn run(member: Arc<Member>) {
    let mut leader = member.leader.subscribe();
    loop {
        let own_term =
            leader.borrow_and_update().filter(|(_, id)| *id == member.config.id).map(|(term, _)| term);
        let leading = async {
            match own_term {
                Some(term) => lead(&member, term).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            _ = leader.changed() => {}
            () = leading => {}
        }
    }
}

async fn lead(member: &Arc<Member>, term: u64) {
    let pause = member.config.election_timeout / 40;
    // Only with all that earlier leaders logged applied does the state say what is left to do.
    let index = loop {
        match member.confirm().await {
            Some((confirmed, index)) if confirmed == term => break index,
            _ => sleep(pause).await,
        }
    };
    member.local.wait_applied(index).await;
    let cluster = member.local.copy().await.cluster;
    let insist = async |decision: &(dyn Fn() -> Decision + Sync)| {
        while member.decide(term, [Logged::Cluster(decision())]).await.is_none() {
            sleep(pause).await;
        }
    };
    if cluster.id.is_none() {
        // Until now, each member has had them from its own settings.
        while member.log_members().await.is_err() {
            sleep(pause).await;
        }
        let version = version::for_founding(member).await;
        insist(&|| Decision::Found { id: Uuid::new_v4(), version }).await;
    }
    if let Some(quarantine) = cluster.quarantine {
        tracing::warn!(
            "restored from a backup: serving in {quarantine:?}, once no old holder can be at work"
        );
        sleep(quarantine).await;
        insist(&|| Decision::EndQuarantine).await;
    }
    tokio::join!(
        expiry::run(member, term),
        AbortOnDropHandle::new(member.serving.spawn(clean_up(member.clone(), term))).map(drop),
        version::raise(member, term),
        addresses::follow_moves(member),
        call_for_digests(member, term),
        finish_change(member),
        yield_when_full(member)
    );
}

/// These search the state, and are in no hurry, so they run beside the clients.
async fn clean_up(member: Arc<Member>, term: u64) {
    tokio::join!(reaper::run(&member, term), waits::run(&member, term));
}

async fn call_for_digests(member: &Member, term: u64) {
    loop {
        sleep(member.config.digest_interval).await;
        if !member.local.is_alone() {
            member.decide(term, [Logged::Cluster(Decision::TakeDigest)]).await;
        }
    }
}

async fn finish_change(member: &Member) {
    while member.raft_state(|raft| raft.membership_config.get_joint_config().len() > 1)
        && member.log_members().await.is_err()
    {
        sleep(member.config.election_timeout).await;
    }
}

/// A leader with a full disk would soon hold up the members that have room.
async fn yield_when_full(member: &Member) {
    loop {
        sleep(member.config.election_timeout * 2).await;
        if !member.log.has_room() {
            let _ = member.transfer(None).await;
        }
    }
}
