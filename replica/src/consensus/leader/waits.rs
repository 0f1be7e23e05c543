//! Withdraws the unary waits whose call is gone.

use std::collections::BTreeMap;
use std::time::Duration;

use latchd_core::{Attachment, Attempt, Command, HoldId, LinkId, SessionId, State, Wait, WaitChange};
use tokio::time::{Instant, sleep};

use crate::member::Member;
use crate::state_machine::Cluster;

const SCAN_EVERY: Duration = Duration::from_millis(200);
/// An abandoned wait keeps its place for half its session's timeout, up to this.
const LONGEST_GRACE: Duration = Duration::from_secs(5);
/// In election timeouts. A member asks for a round in each. One that was only slow adopts its waits again.
const SILENCE: u32 = 3;
const CHANGES_PER_SCAN: usize = 10_000;

/// Since when each wait has been abandoned.
type Abandoned = BTreeMap<(SessionId, HoldId), (Attempt, Instant)>;

pub(super) async fn run(member: &Member, term: u64) {
    let leads_since = Instant::now();
    let mut abandoned = Abandoned::new();
    let is_gone = |cluster: &Cluster, link: LinkId| {
        let heard =
            member.last_heard.0.lock().get(&link.member).map_or(leads_since, |at| leads_since.max(*at));
        cluster.generation_of(link.member) > link.generation
            || (link.member != member.config.id && heard.elapsed() > member.config.election_timeout * SILENCE)
    };
    let mut pause = SCAN_EVERY;
    loop {
        sleep(pause).await;
        let image = member.local.machine.read().image.clone();
        let started = Instant::now();
        let due = scan(&image.state, &mut abandoned, |link| is_gone(&image.cluster, link));
        drop(image);
        // However many waits there are, scans take a small share of one core.
        pause = SCAN_EVERY.max(started.elapsed() * 20);
        member.decide_in_parts(term, due).await;
    }
}

fn scan(state: &State, abandoned: &mut Abandoned, is_gone: impl Fn(LinkId) -> bool) -> Vec<Command> {
    let before = std::mem::take(abandoned);
    let now = Instant::now();
    let mut due = Vec::new();
    for (id, hold, wait) in
        state.waits().filter(|(.., wait)| !matches!(wait, Wait::On(link) if !is_gone(*link)))
    {
        let (Some(session), Ok(attempt)) = (state.session(id), state.hold(id, hold).map(|hold| hold.attempt))
        else {
            continue;
        };
        let change = if wait == Wait::Abandoned {
            let since =
                before.get(&(id, hold)).filter(|(seen, _)| *seen == attempt).map_or(now, |(_, since)| *since);
            abandoned.insert((id, hold), (attempt, since));
            (now - since >= LONGEST_GRACE.min(session.timeout / 2)).then_some(WaitChange::Withdraw)
        } else {
            Some(WaitChange::Abandon)
        };
        if let Some(change) = change.filter(|_| due.len() < CHANGES_PER_SCAN) {
            let by = Attachment { session: id, epoch: session.epoch };
            due.push(Command::ChangeWait { by, hold, attempt, change });
        }
    }
    due
}
