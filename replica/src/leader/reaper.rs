//! Deletes containers that have stayed empty, and TTL nodes whose time has come.

use std::time::Duration;

use foldhash::HashMap;
use latchd_core::{Command, Lifetime, Path, State, Zxid};
use tokio::time::{Instant, sleep};

use crate::machine::Logged;
use crate::member::Member;

const SCAN_EVERY: Duration = Duration::from_millis(500);

/// Each empty container, with its last change and when it was first seen so.
type Empty = HashMap<Path, (Zxid, Instant)>;

pub(super) async fn run(member: &Member, term: u64) {
    let (grace, mut empty) = (member.config.container_grace, Empty::default());
    let (host, mut pause) = (&member.config.host, SCAN_EVERY);
    loop {
        sleep(pause).await;
        let (state, started) = (member.local.read(|view| view.state().clone()), Instant::now());
        let now_ms = host.wall_clock_ms();
        let Ok((due, still_empty)) = host.blocking(move || scan(&state, &empty, grace, now_ms)).await else {
            return;
        };
        empty = still_empty;
        // However many containers there are, scans take a small share of one core.
        pause = SCAN_EVERY.max(started.elapsed() * 20);
        member.decide(term, due).await;
    }
}

fn scan(state: &State, before: &Empty, grace: Duration, now_ms: i64) -> (Vec<Logged>, Empty) {
    let now = Instant::now();
    let (mut due, mut empty) = (Vec::new(), Empty::default());
    for (path, node, last_change) in state.idle_nodes() {
        let ripe = if let Lifetime::Ttl(ttl_ms) = node.lifetime {
            now_ms - node.mtime > ttl_ms as i64
        } else {
            let since =
                before.get(path).filter(|(seen, _)| *seen == last_change).map_or(now, |(_, since)| *since);
            empty.insert(path.clone(), (last_change, since));
            now - since >= grace
        };
        if ripe {
            due.push(Logged::Tree(Command::Reap { path: path.clone(), last_change }));
        }
    }
    (due, empty)
}
