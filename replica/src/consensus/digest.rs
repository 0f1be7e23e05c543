//! Members compare a digest of their state, so that one that has gone astray does not go unnoticed.
//!
//! The leader names a point in the log. There each member takes a copy of its state, which costs
//! nothing, and hashes it off the runtime.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;

use metrics::{counter, describe_counter, describe_gauge, gauge};
use ring::digest::{Context, SHA256};
use tokio::time::timeout;

use crate::config::MemberId;
use crate::member::Member;
use crate::state_machine::Image;
use crate::storage::{FileKind, RecordWriter};

/// More than one, since a peer may be a step ahead or behind.
const DIGESTS_KEPT: usize = 3;
const LOOKS_PER_INTERVAL: u32 = 10;

struct Hasher(Context);

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn digest(image: &Image) -> io::Result<[u8; 32]> {
    let mut records = RecordWriter::new(Hasher(Context::new(&SHA256)), FileKind::Snapshot, image.format())?;
    image.write(&mut records)?;
    records.finish()?.0.finish().as_ref().try_into().map_err(io::Error::other)
}

pub(crate) async fn run(member: Arc<Member>) {
    describe_gauge!("latchd_state_divergence", "Members whose state differs from this one's. It must be 0.");
    describe_counter!("latchd_state_comparisons_total", "Digests compared with those of other members.");
    let digester = &member.local.digester;
    let mut comparison = Comparison::default();
    loop {
        gauge!("latchd_state_divergence").set(comparison.differing.len() as f64);
        let _ = timeout(member.config.digest_interval / LOOKS_PER_INTERVAL, digester.copied.notified()).await;
        let copy = digester.copy.lock().take();
        if let Some((index, image)) = copy
            && let Ok(Ok(digest)) = member.config.host.blocking(move || digest(&image)).await
        {
            let mut digests = digester.digests.lock();
            digests.insert(index, digest);
            if digests.len() > DIGESTS_KEPT {
                digests.pop_first();
            }
        }
        comparison.go_on(&member).await;
    }
}

#[derive(Default)]
struct Comparison {
    done_up_to: BTreeMap<MemberId, u64>,
    differing: BTreeSet<MemberId>,
}

impl Comparison {
    async fn go_on(&mut self, member: &Member) {
        let own = member.local.digester.digests.lock().clone();
        let members = member.raft_state(|raft| raft.membership_config.clone());
        let ids = || members.nodes().map(|(id, _)| *id);
        self.differing.retain(|id| ids().any(|member| member == *id));
        let due = ids().filter(|id| self.done_up_to.get(id) < own.keys().next_back());
        for (peer, report) in member.peers.survey(due.collect::<Vec<_>>()).await {
            let shared =
                own.iter().rev().find_map(|(index, own)| Some((*index, own == report.digests.get(index)?)));
            let Some((index, equal)) = shared else { continue };
            if self.done_up_to.insert(peer, index) == Some(index) {
                continue;
            }
            counter!("latchd_state_comparisons_total").increment(1);
            if equal {
                self.differing.remove(&peer);
            } else {
                self.differing.insert(peer);
                tracing::error!(
                    peer,
                    index,
                    "this member's state differs from a peer's: replace the one that differs from most, \
                     as one whose disk was lost"
                );
            }
        }
    }
}
