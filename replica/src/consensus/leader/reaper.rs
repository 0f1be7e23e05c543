//! Deletes containers that have stayed empty, and TTL nodes whose time has come.

use std::time::Duration;

use foldhash::HashMap;
use latchd_core::{Command, Path, State, Zxid};
use tokio::time::{Instant, sleep};

use crate::member::Member;
use crate::state_machine::Logged;

const SCAN_EVERY: Duration = Duration::from_millis(500);
const TIMERS_EVERY: Duration = Duration::from_millis(50);
const TIMERS_AT_ONCE: usize = 10_000;

/// Each empty container, with its last change and when it was first seen so.
type Empty = HashMap<Path, (Zxid, Instant)>;

pub(super) async fn run(member: &Member, term: u64) {
    tokio::join!(reap_overdue(member, term), reap_containers(member, term));
}

fn reap((path, last_change): (&Path, Zxid)) -> Logged {
    Logged::of(&Command::Reap { path: path.clone(), last_change })
}

async fn reap_overdue(member: &Member, term: u64) {
    loop {
        sleep(TIMERS_EVERY).await;
        let now_ms = member.config.host.wall_clock_ms();
        let due: Vec<_> =
            member.local.read(|view| view.state().overdue(now_ms).take(TIMERS_AT_ONCE).map(reap).collect());
        member.decide(term, due).await;
    }
}

async fn reap_containers(member: &Member, term: u64) {
    let grace = member.config.container_grace;
    let mut empty = Empty::default();
    let mut pause = SCAN_EVERY;
    loop {
        sleep(pause).await;
        let state = member.local.read(|view| view.state().clone());
        let started = Instant::now();
        let Ok((due, still_empty)) = member.config.host.blocking(move || scan(&state, &empty, grace)).await
        else {
            return;
        };
        empty = still_empty;
        // However many containers there are, scans take a small share of one core.
        pause = SCAN_EVERY.max(started.elapsed() * 20);
        member.decide(term, due).await;
    }
}

fn scan(state: &State, before: &Empty, grace: Duration) -> (Vec<Logged>, Empty) {
    let now = Instant::now();
    let mut due = Vec::new();
    let mut empty = Empty::default();
    for (path, last_change) in state.empty_containers() {
        let since =
            before.get(path).filter(|(seen, _)| *seen == last_change).map_or(now, |(_, since)| *since);
        empty.insert(path.clone(), (last_change, since));
        if now - since >= grace {
            due.push(reap((path, last_change)));
        }
    }
    (due, empty)
}
