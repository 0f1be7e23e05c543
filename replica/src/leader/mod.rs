//! What only the leader does. Its decisions are tied to its term, and are never sent again.

mod addresses;
mod clocks;
mod membership;
mod reaper;
mod version;
mod waits;

use std::sync::Arc;

use futures_util::StreamExt;
use latchd_core::SessionId;
use openraft::ReadPolicy;
use openraft::raft::WriteOption;
use openraft::type_config::alias::CommittedLeaderIdOf;
use tokio::time::sleep;
use uuid::Uuid;

pub(crate) use clocks::Clocks;
pub use membership::{AdminError, Change};
pub(crate) use waits::Presence;

use crate::machine::{Decision, Logged};
use crate::member::Member;
use crate::raft_types::{Batch, Types, term_of};
use crate::rounds::Round;

/// The most decisions in one entry, so that a mass expiry lets other writes through.
const DECISIONS_PER_ENTRY: usize = 1000;

impl Member {
    /// Logs the decisions, and waits until they are applied. `None` means that some may not be.
    async fn decide(&self, term: u64, decisions: impl IntoIterator<Item = Logged>) -> Option<()> {
        let decisions: Vec<_> = decisions.into_iter().collect();
        for decisions in decisions.chunks(DECISIONS_PER_ENTRY) {
            let mut commands = Vec::new();
            decisions.iter().for_each(|decision| decision.encode_into(&mut commands));
            let time_ms = self.config.host.wall_clock_ms();
            let batch = Batch { origin: None, time_ms, commands: commands.into() };
            let in_term = WriteOption::default().with_leader(CommittedLeaderIdOf::<Types>::new(term));
            self.raft.client_write_many([batch], in_term).await.ok()?.next().await?.ok()?.ok()?;
        }
        Some(())
    }

    /// Has a quorum confirm that this member leads, and gives its term and read index.
    async fn confirm(&self) -> Option<(u64, u64)> {
        let linearizer = self.raft.get_read_linearizer(ReadPolicy::ReadIndex).await.ok()?;
        let read = *linearizer.read_log_id().log_id();
        Some((term_of(&read), read.index))
    }

    /// The clocks are reset before the quorum is asked, so any later leader starts its own after that.
    pub async fn lead_round(&self, heard: Vec<SessionId>) -> Option<Round> {
        let (clocks_term, doomed) =
            if heard.is_empty() { (None, Vec::new()) } else { self.hear(heard).await? };
        let (term, index) = self.confirm().await?;
        clocks_term.is_none_or(|clocks_term| clocks_term == term).then_some(Round { term, index, doomed })
    }
}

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

async fn lead(member: &Member, term: u64) {
    let pause = member.config.election_timeout / 40;
    // Only with all that earlier leaders logged applied does the state say what is left to do.
    let index = loop {
        match member.confirm().await {
            Some((confirmed, index)) if confirmed == term => break index,
            _ => sleep(pause).await,
        }
    };
    member.local.wait_applied(index).await;
    let cluster = member.local.machine.read().image.cluster.clone();
    let insist = async |decision: &(dyn Fn() -> Decision + Sync)| {
        while member.decide(term, [Logged::Cluster(decision())]).await.is_none() {
            sleep(pause).await;
        }
    };
    if cluster.id.is_none() {
        // Until now, each member has had them from its own settings.
        while member.restate_members().await.is_err() {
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
        clocks::run(member, term),
        reaper::run(member, term),
        waits::run(member, term),
        version::raise(member, term),
        addresses::follow_moves(member),
        call_for_digests(member, term),
        finish_change(member),
        yield_when_full(member)
    );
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
        && member.restate_members().await.is_err()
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
