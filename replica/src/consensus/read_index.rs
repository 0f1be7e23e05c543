//! ReadIndex rounds, in which the leader confirms with a quorum that it still leads. One round serves every
//! linearizable read and every heartbeat that was waiting when it began, and tells the leader which sessions
//! this member has heard from.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use futures_util::stream::FuturesUnordered;
use latchd_core::{Error, SessionId};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::config::MemberId;
use crate::host::refusal;
use crate::member::{Member, NextRound};
use crate::peer::{Request, Response, Round};

/// A round that takes longer is waiting for the network, so the next need not wait for it.
const OVERLAP_AFTER: Duration = Duration::from_millis(2);
const MOST_UNDER_WAY: usize = 4;

impl Member {
    /// Joins a round that has not begun yet, and waits until this member has applied its index.
    pub async fn round(&self, session: Option<SessionId>) -> Result<Arc<Round>, Error> {
        let (done, round) = oneshot::channel();
        {
            let mut next = self.rounds.next.lock();
            next.heard.extend(session);
            next.waiters.push(done);
        }
        // A read may wait for others to share its round. A heartbeat waits for nobody's work.
        let wake = if session.is_some() { &self.rounds.wanted } else { &self.rounds.gathered };
        wake.notify_one();
        round.await.map_err(|_| Error::NoQuorum)
    }
}

pub(crate) async fn run(member: Arc<Member>) {
    let mut leader = member.leader.subscribe();
    let mut under_way = FuturesUnordered::new();
    let mut last_begun = Instant::now();
    let mut is_wanted = false;
    let mut failures = 0;
    loop {
        let overlap_at = (!under_way.is_empty()).then(|| last_begun + OVERLAP_AFTER);
        let is_due = OptionFuture::from(overlap_at.map(sleep_until));
        tokio::select! {
            biased;
            Some(failures_since) = under_way.next() => failures = failures_since,
            _ = is_due, if is_wanted && under_way.len() < MOST_UNDER_WAY => {
                is_wanted = false;
                last_begun = Instant::now();
                under_way.push(run_round(&member, failures));
            }
            () = member.rounds.wanted.notified(), if !is_wanted => is_wanted = true,
            _ = leader.changed() => is_wanted = true,
        }
    }
}

/// Answers all who wait, or leaves them to the next round. It gives how many in a row have failed.
async fn run_round(member: &Member, failures: u32) -> u32 {
    let rounds = &member.rounds;
    let mut leader = member.leader.subscribe();
    let NextRound { heard, mut waiters } = std::mem::take(&mut *rounds.next.lock());
    let known = *leader.borrow_and_update();
    let asking = async {
        let Some((_, id)) = known else { return std::future::pending().await };
        // Sorted, so that what the leader logs does not depend on a hash's seed.
        let mut heard = Vec::from_iter(heard.iter().copied());
        heard.sort_unstable();
        let round = ask(member, id, heard).await;
        if round.is_none() {
            sleep(Duration::from_millis(1 << failures.min(6))).await;
        }
        Some((id, round?))
    };
    let (answer, failures) = tokio::select! {
        biased;
        answer = timeout(member.config.election_timeout * 3, asking) => (answer.ok().flatten(), failures + 1),
        _ = leader.changed() => (None, 0),
    };
    let Some((id, round)) = answer else {
        waiters.retain(|waiter| !waiter.is_closed());
        let mut next = rounds.next.lock();
        next.heard.extend(heard);
        next.waiters.append(&mut waiters);
        rounds.wanted.notify_one();
        return failures;
    };
    // Rounds may end out of order.
    let confirmed = Some((round.term, id));
    rounds
        .confirmed_leader
        .send_if_modified(|known| std::mem::replace(known, confirmed.max(*known)) < confirmed);
    rounds.confirmed.lock().push((round, waiters));
    rounds.has_confirmed.notify_one();
    0
}

/// Runs beside the clients, so that consensus wakes one task however many wait.
pub(crate) async fn answer_waiters(member: Arc<Member>) {
    loop {
        member.rounds.has_confirmed.notified().await;
        let confirmed = std::mem::take(&mut *member.rounds.confirmed.lock());
        for (round, waiters) in confirmed {
            member.local.wait_applied(round.index).await;
            let round = Arc::new(round);
            waiters.into_iter().for_each(|waiter| drop(waiter.send(round.clone())));
        }
    }
}

async fn ask(member: &Member, leader: MemberId, heard: Vec<SessionId>) -> Option<Round> {
    if leader == member.config.id {
        return member.lead_round(heard, None).await;
    }
    let request = match member.term_as_witness(leader).await {
        Some(term) => Request::RoundInTerm(term, heard),
        None => Request::Round(heard),
    };
    match member.peers.call(leader, request, member.config.election_timeout * 2).await {
        Ok(Response::Round(round)) => round,
        Ok(Response::NotAMember) => {
            // It gets no more entries, so its clients must move.
            let id = member.config.id;
            member.peers.complain(&refusal(format!("member {id} was removed from the cluster: stop it")));
            member.local.proposals.abandon();
            None
        }
        _ => None,
    }
}
