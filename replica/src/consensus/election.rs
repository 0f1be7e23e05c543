//! When to campaign. The voting itself is Raft's, unchanged.
//!
//! Every campaign starts with a pre-vote, which disturbs nobody. So a member may campaign on slight
//! evidence, such as a closed connection, and may hold back a weaker candidate's pre-vote for a while.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use openraft::ServerState;
use openraft::raft::{TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse};
use tokio::time::{Instant, sleep, sleep_until};

use crate::member::Member;
use crate::raft_types::Types;

impl Member {
    pub async fn answer_pre_vote(&self, request: VoteRequest<Types>) -> Option<VoteResponse<Types>> {
        let candidate = request.vote.leader_id.voted_for;
        let candidate_log = request.last_log_id;
        let timeout = self.config.election_timeout;
        let leaderless = self.election.trusts_until(timeout).is_none();
        if leaderless {
            self.end_lease().await;
        }
        let mut response = self.raft.pre_vote(request).await.ok()?;
        response.vote_granted &= leaderless && self.peers.eligibility.may_vote_for(candidate_log.as_ref());
        let outranks = (response.last_log_id, self.config.id) > (candidate_log, candidate);
        if leaderless && outranks && self.may_campaign() {
            self.election.weaker_candidate_asked.notify_one();
            // Only for a while, since this member may be unable to win. A candidate that asks again
            // much later is in a new election.
            let since = &mut self.election.contact.lock().holding_back_since;
            let held = since.filter(|since| since.elapsed() < timeout * 4).unwrap_or_else(Instant::now);
            response.vote_granted &= held.elapsed() > timeout;
            *since = Some(held);
        }
        Some(response)
    }

    pub async fn answer_vote(&self, request: VoteRequest<Types>) -> Option<VoteResponse<Types>> {
        if !self.peers.eligibility.may_vote_for(request.last_log_id.as_ref()) {
            return None;
        }
        self.peers.eligibility.join_founding().await.ok()?;
        let term = request.vote.leader_id.term;
        let response = self.raft.vote(request).await.ok()?;
        if response.vote_granted {
            self.election.contact.lock().hear(term);
        }
        Some(response)
    }

    /// The old leader hangs up as it steps down, which must not start a campaign against its successor.
    pub async fn answer_hand_over(
        &self,
        request: TransferLeaderRequest<Types>,
    ) -> Option<TransferLeaderResponse<Types>> {
        self.election.contact.lock().hear(request.from_leader().leader_id.term + 1);
        self.raft.handle_transfer_leader(request).await.ok()
    }

    fn may_campaign(&self) -> bool {
        self.raft_state(|raft| matches!(raft.state, ServerState::Follower | ServerState::Candidate))
            && self.peers.eligibility.may_campaign(self.newest_term_in_log())
            && !self.peers.stopping.load(Ordering::Relaxed)
    }

    /// Ends the time for which openraft refuses other candidates. No read rests on that lease.
    /// It stays off for the rest of the term, so it is `Contact` that shields a live leader.
    async fn end_lease(&self) {
        let vote = self.raft_state(|raft| raft.vote);
        if vote.committed && vote.leader_id.voted_for != self.config.id {
            let to_itself = TransferLeaderRequest::new(vote, vote.leader_id.voted_for, None);
            let _ = self.raft.handle_transfer_leader(to_itself).await;
        }
    }

    /// Higher ids go first.
    async fn campaign(&self) {
        let timeout = self.config.election_timeout;
        let leader = self.leader_id();
        let ahead = self.raft.voter_ids().filter(|id| *id > self.config.id && Some(*id) != leader).count();
        if ahead > 0 {
            sleep(timeout / 40 * ahead as u32).await;
        }
        // An only voter asks nobody, so its founding vote is cast here.
        if self.raft.voter_ids().eq([self.config.id]) && self.peers.eligibility.join_founding().await.is_err()
        {
            return;
        }
        if self.election.trusts_until(timeout).is_none() {
            self.end_lease().await;
            let _ = self.raft.trigger().elect(true).await;
        }
    }
}

pub(crate) async fn run(member: Arc<Member>) {
    let election = &member.election;
    let eligibility = &member.peers.eligibility;
    let timeout = member.config.election_timeout;
    let after_about = |pause: Duration| Instant::now() + pause.mul_f32(1.0 + rand::random::<f32>());
    let mut attempts = 0;
    let mut awaited_term = member.raft_state(|raft| raft.current_term);
    // Its settings name nobody to ask, but it may have been grown into a cluster since. That one will call.
    if eligibility.would_found_alone() && !member.config.members.is_empty() {
        tokio::time::sleep(timeout * 3).await;
    }
    loop {
        if eligibility.is_newcomer() {
            let ids = member.config.members.keys().copied().chain(eligibility.reported_voters().into_keys());
            eligibility.surveyed(member.peers.survey(BTreeSet::from_iter(ids)).await);
        }
        // openraft's own timer runs later than this one. Only it ends a hand-over that nobody took up.
        let (state, term) = member.raft_state(|raft| (raft.state, raft.current_term));
        member.raft.runtime_config().elect(state == ServerState::Leader);
        let next = if let Some(until) = election.trusts_until(timeout) {
            attempts = 0;
            until
        } else if !member.may_campaign() {
            attempts = 0;
            Instant::now() + timeout / if eligibility.is_newcomer() { 8 } else { 1 }
        } else if state == ServerState::Candidate && std::mem::replace(&mut awaited_term, term) != term {
            // Real votes wait for disks, and a new campaign would void them.
            after_about(timeout / 2)
        } else {
            member.campaign().await;
            attempts = (attempts + 1).min(8);
            after_about(timeout / 16 * attempts)
        };
        tokio::select! {
            () = sleep_until(next) => election.excuse_pause(next.elapsed(), timeout),
            () = election.leader_hung_up.notified() => {}
            () = election.weaker_candidate_asked.notified(), if attempts <= 2 => {}
        }
    }
}
