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
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use crate::member::Member;
use crate::raft_types::Types;

/// With the newest leader, or the candidate that got this member's vote.
#[derive(Default)]
struct Contact {
    term: u64,
    heard: Option<Instant>,
    /// The open connections on which it was heard.
    lines: usize,
    holding_back_since: Option<Instant>,
}

impl Contact {
    /// False for a term that is over.
    fn hear(&mut self, term: u64) -> bool {
        if term > self.term {
            (self.term, self.lines) = (term, 0);
        }
        if term == self.term {
            (self.heard, self.holding_back_since) = (Some(Instant::now()), None);
        }
        term == self.term
    }
}

#[derive(Default)]
pub(crate) struct Election {
    contact: Mutex<Contact>,
    leader_hung_up: Notify,
    weaker_candidate_asked: Notify,
}

impl Election {
    pub fn line(&self) -> Line<'_> {
        Line { election: self, term: None }
    }

    /// A member that wakes late has stood still, as in one very large write, and could hear nobody.
    fn excuse_pause(&self, late: Duration, timeout: Duration) {
        if let Some(heard) = self.contact.lock().heard.as_mut().filter(|_| late > timeout / 8) {
            *heard = (*heard + late + timeout / 2).min(Instant::now());
        }
    }

    /// Until when the leader is trusted, if it still is.
    fn trusts_until(&self, timeout: Duration) -> Option<Instant> {
        self.contact.lock().heard.map(|heard| heard + timeout).filter(|until| *until > Instant::now())
    }
}

/// A peer's connection. When the last of a leader's ends, as when its process dies, so does trust in it.
pub(crate) struct Line<'a> {
    election: &'a Election,
    term: Option<u64>,
}

impl Line<'_> {
    pub fn heard_leader(&mut self, term: u64) {
        let mut contact = self.election.contact.lock();
        if contact.hear(term) && self.term.replace(term) != Some(term) {
            contact.lines += 1;
        }
    }
}

impl Drop for Line<'_> {
    fn drop(&mut self) {
        let mut contact = self.election.contact.lock();
        if self.term == Some(contact.term) {
            contact.lines -= 1;
            if contact.lines == 0 {
                contact.heard = None;
                self.election.leader_hung_up.notify_one();
            }
        }
    }
}

impl Member {
    pub async fn answer_pre_vote(&self, request: VoteRequest<Types>) -> Option<VoteResponse<Types>> {
        let (candidate, candidate_log) = (request.vote.leader_id.voted_for, request.last_log_id);
        let timeout = self.config.election_timeout;
        let leaderless = self.election.trusts_until(timeout).is_none();
        if leaderless {
            self.end_lease().await;
        }
        let mut response = self.raft.pre_vote(request).await.ok()?;
        response.vote_granted &= leaderless && self.peers.admission.may_vote_for(candidate_log.as_ref());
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
        if !self.peers.admission.may_vote_for(request.last_log_id.as_ref()) {
            return None;
        }
        self.peers.admission.join_founding().await.ok()?;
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
            && self.peers.admission.may_campaign(self.newest_term_in_log())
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
        let (timeout, leader) = (self.config.election_timeout, self.leader_id());
        let ahead = self.raft.voter_ids().filter(|id| *id > self.config.id && Some(*id) != leader).count();
        if ahead > 0 {
            sleep(timeout / 40 * ahead as u32).await;
        }
        // An only voter asks nobody, so its founding vote is cast here.
        if self.raft.voter_ids().eq([self.config.id]) && self.peers.admission.join_founding().await.is_err() {
            return;
        }
        if self.election.trusts_until(timeout).is_none() {
            self.end_lease().await;
            let _ = self.raft.trigger().elect(true).await;
        }
    }
}

pub(crate) async fn run(member: Arc<Member>) {
    let (election, admission) = (&member.election, &member.peers.admission);
    let timeout = member.config.election_timeout;
    let after_about = |pause: Duration| Instant::now() + pause.mul_f32(1.0 + rand::random::<f32>());
    let (mut attempts, mut awaited_term) = (0, member.raft_state(|raft| raft.current_term));
    // Its settings name nobody to ask, but it may have been grown into a cluster since. That one will call.
    if admission.would_found_alone() && !member.config.members.is_empty() {
        tokio::time::sleep(timeout * 3).await;
    }
    loop {
        if admission.is_newcomer() {
            let ids = member.config.members.keys().copied().chain(admission.reported_voters().into_keys());
            admission.surveyed(member.peers.survey(BTreeSet::from_iter(ids)).await);
        }
        // openraft's own timer runs later than this one. Only it ends a hand-over that nobody took up.
        let (state, term) = member.raft_state(|raft| (raft.state, raft.current_term));
        member.raft.runtime_config().elect(state == ServerState::Leader);
        let next = if let Some(until) = election.trusts_until(timeout) {
            attempts = 0;
            until
        } else if !member.may_campaign() {
            attempts = 0;
            Instant::now() + timeout / if admission.is_newcomer() { 8 } else { 1 }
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
