//! Sends this member's batches to whoever leads.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use tokio::time::sleep;

use crate::config::MemberId;
use crate::member::Member;
use crate::peer::Request;
use crate::raft_types::{Batch, Origin};

impl Member {
    /// A member that does not lead drops the batch, and its origin sends it again.
    pub async fn propose(&self, origin: Origin, commands: Bytes) -> io::Result<()> {
        let batch = Batch { origin: Some(origin), time_ms: self.config.host.wall_clock_ms(), commands };
        self.raft.client_write_ff(batch, None).await.map_err(io::Error::other)
    }
}

pub(crate) async fn run(member: Arc<Member>) {
    let mut confirmed = member.rounds.confirmed_leader.subscribe();
    loop {
        let leader = *confirmed.borrow_and_update();
        let sending = async {
            let Some((_, leader)) = leader else { return std::future::pending().await };
            for attempt in 0.. {
                tokio::select! {
                    _ = send_all(&member, leader) => sleep(member.config.election_timeout / 8).await,
                    () = stalled(&member, attempt) => {}
                }
            }
        };
        tokio::select! {
            _ = confirmed.changed() => {}
            () = sending => {}
        }
    }
}

/// Starts from the oldest batch that is not applied yet.
async fn send_all(member: &Member, leader: MemberId) -> io::Result<()> {
    let proposals = &member.local.proposals;
    let remote = if leader == member.config.id { None } else { Some(member.peers.dial(leader).await?) };
    let mut sent = None;
    loop {
        while let Some((origin, commands)) = proposals.next_after(sent) {
            match &remote {
                Some(connection) => connection.tell(Request::Propose(origin, commands))?,
                None => member.propose(origin, commands).await?,
            }
            sent = Some(origin);
        }
        match &remote {
            Some(connection) => tokio::select! {
                biased;
                () = proposals.wake.notified() => {}
                () = connection.closed() => return Err(io::ErrorKind::ConnectionReset.into()),
            },
            None => proposals.wake.notified().await,
        }
    }
}

/// Resolves when a batch seems lost. Repeated attempts wait longer, so that a slow disk is not buried in copies.
async fn stalled(member: &Member, attempt: u32) {
    let mut patience = member.config.election_timeout * 2u32.pow(attempt.min(3));
    loop {
        let oldest = member.local.proposals.oldest();
        sleep(patience).await;
        if oldest.is_some() && oldest == member.local.proposals.oldest() {
            return;
        }
        patience = member.config.election_timeout;
    }
}
