//! When to campaign. The voting itself is Raft's, unchanged.
//!
//! Every campaign starts with a pre-vote, which disturbs nobody. So a member may campaign on slight
//! evidence, such as a closed connection, and may hold back a weaker candidate's pre-vote for a while.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use openraft::ServerState;
use openraft::raft::{TransferLeaderRequest, VoteRequest, VoteResponse};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use crate::member::Member;
use crate::raft_types::Types;

#[derive(Default)]
struct Contact {
    /// When a leader, or a candidate that got this member's vote, was last heard.
    heard: Option<Instant>,
    holding_back_since: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Election {
    contact: Mutex<Contact>,
    campaign_now: Notify,
}

impl Election {
    pub fn heard_leader(&self) {
        *self.contact.lock() = Contact { heard: Some(Instant::now()), holding_back_since: None };
    }

    /// Until when the leader is trusted, if it still is.
    fn trusts_until(&self, timeout: Duration) -> Option<Instant> {
        self.contact.lock().heard.map(|heard| heard + timeout).filter(|until| *until > Instant::now())
    }
}

impl Member {
    pub async fn answer_pre_vote(&self, request: VoteRequest<Types>) -> Option<VoteResponse<Types>> {
        let (candidate, candidate_log) = (request.vote.leader_id.voted_for, request.last_log_id);
        let mut response = self.raft.pre_vote(request).await.ok()?;
        response.vote_granted &= self.peers.admission.may_vote_for(candidate_log.as_ref());
        let outranks = (response.last_log_id, self.config.id) > (candidate_log, candidate);
        let timeout = self.config.election_timeout;
        if outranks && self.may_campaign() && self.election.trusts_until(timeout).is_none() {
            self.election.campaign_now.notify_one();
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
        if !self.peers.admission.may_vote_for(request.last_log_id.as_ref()) {
            return None;
        }
        self.peers.admission.join_founding().await.ok()?;
        let response = self.raft.vote(request).await.ok()?;
        if response.vote_granted {
            self.election.heard_leader();
        }
        Some(response)
    }

    fn may_campaign(&self) -> bool {
        let eligible =
            self.raft_state(|raft| matches!(raft.state, ServerState::Follower | ServerState::Candidate));
        eligible && self.peers.admission.may_campaign() && !self.peers.stopping.load(Ordering::Relaxed)
    }

    /// Ends the time for which openraft refuses other candidates. No read rests on that lease.
    async fn distrust_leader(&self) {
        self.election.contact.lock().heard = None;
        let vote = self.raft_state(|raft| raft.vote);
        if vote.committed && vote.leader_id.voted_for != self.config.id {
            let to_itself = TransferLeaderRequest::new(vote, vote.leader_id.voted_for, None);
            let _ = self.raft.handle_transfer_leader(to_itself).await;
        }
    }

    /// Higher ids go first.
    fn stagger(&self) -> Duration {
        let leader = self.leader_id();
        let ahead = self.raft.voter_ids().filter(|id| *id > self.config.id && Some(*id) != leader).count();
        self.config.election_timeout / 40 * ahead as u32
    }
}

pub(crate) async fn run(member: Arc<Member>) {
    let (election, timeout) = (&member.election, member.config.election_timeout);
    let mut attempts = 0;
    loop {
        let newcomer = member.peers.admission.is_newcomer();
        member.raft.runtime_config().elect(!newcomer);
        if newcomer {
            member.peers.admission.surveyed(member.peers.survey(member.config.members.keys().copied()).await);
        }
        let next = match election.trusts_until(timeout) {
            Some(until) => {
                attempts = 0;
                until
            }
            None if member.may_campaign() => {
                member.distrust_leader().await;
                sleep(member.stagger()).await;
                if election.trusts_until(timeout).is_none() {
                    let _ = member.raft.trigger().elect(true).await;
                }
                attempts = (attempts + 1).min(8);
                Instant::now() + (timeout / 16 * attempts).mul_f32(1.0 + rand::random::<f32>())
            }
            None => Instant::now() + timeout / if newcomer { 8 } else { 1 },
        };
        let mut hung_up = member.peers.hung_up.subscribe();
        tokio::select! {
            () = sleep_until(next) => {}
            () = election.campaign_now.notified(), if attempts <= 1 => {}
            Ok(peer) = hung_up.recv() => if Some(peer) == member.leader_id() {
                member.distrust_leader().await;
            }
        }
    }
}
