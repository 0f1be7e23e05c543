//! How a leader makes sure that it still leads: it asks a quorum, or has the word of the follower that wants to know.
//!
//! Say that follower was still in the leader's term after its reads arrived, and the leader is in that term when it answers. If
//! those two are a quorum, no later leader had been elected when the reads arrived. So in a cluster of three, a
//! follower's round takes two messages and not six, and one round trip and not two. No clock is involved.

use std::collections::BTreeSet;

use latchd_core::ClusterVersion;
use openraft::{RaftState, ReadPolicy, ServerState};

use crate::config::MemberId;
use crate::member::Member;
use crate::raft_types::{Types, term_of};

/// A follower, and the term that it was in after its round began.
#[derive(Clone, Copy)]
pub(crate) struct Witness {
    pub member: MemberId,
    pub term: u64,
}

impl Member {
    /// This member's term, if it makes a quorum with the leader.
    pub(super) async fn term_as_witness(&self, leader: MemberId) -> Option<u64> {
        // A newcomer may have voted in a term that it has forgotten.
        if self.local.version() < ClusterVersion::V2 || self.peers.eligibility.is_newcomer() {
            return None;
        }
        let pair = [self.config.id, leader];
        // Raft's metrics could lag behind a vote.
        let term =
            move |raft: &RaftState<Types>| is_quorum(raft, pair).then(|| raft.vote_ref().leader_id.term);
        self.raft.with_raft_state(term).await.ok()?
    }

    /// Has a quorum confirm that this member leads, and gives its term and read index.
    pub(super) async fn confirm(&self) -> Option<(u64, u64)> {
        let linearizer = self.raft.get_read_linearizer(ReadPolicy::ReadIndex).await.ok()?;
        let read = *linearizer.read_log_id().log_id();
        Some((term_of(&read), read.index))
    }

    /// As `confirm`, but it asks nobody else where the witness is enough.
    pub(super) async fn confirm_with(&self, witness: Option<Witness>) -> Option<(u64, u64)> {
        if let Some(Witness { member, term }) = witness {
            let pair = [self.config.id, member];
            let read_index = move |raft: &RaftState<Types>| {
                let leads =
                    raft.server_state == ServerState::Leader && raft.vote_ref().leader_id.term == term;
                // Until an entry of its own is committed, a leader does not know all that earlier ones committed.
                let committed = raft.cluster_committed().filter(|id| term_of(id) == term)?;
                (leads && is_quorum(raft, pair)).then_some(committed.index)
            };
            if let Some(index) = self.raft.with_raft_state(read_index).await.ok()? {
                return Some((term, index));
            }
        }
        self.confirm().await
    }
}

/// Of both sets of voters, during a change of members.
fn is_quorum(raft: &RaftState<Types>, members: [MemberId; 2]) -> bool {
    let sets = raft.membership_state.effective().membership().get_joint_config();
    let is_majority = |voters: &BTreeSet<MemberId>| {
        2 * voters.iter().filter(|voter| members.contains(voter)).count() > voters.len()
    };
    !sets.is_empty() && sets.iter().all(is_majority)
}
