//! The answering side of the peer port.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use latchd_core::SessionId;
use openraft::raft::AppendEntriesRequest;
use openraft::{EntryPayload, Snapshot};
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinSet, unconstrained};
use tokio::time::{interval, sleep, timeout};

use super::confirm::Witness;
use crate::config::MemberId;
use crate::host::{Listener, Socket};
use crate::member::Member;
use crate::peer::{Reader, Request, Response};
use crate::raft_types::{Batch, Types, Vote};
use crate::storage::SnapshotFile;

const MOST_CONNECTIONS: usize = 1024;
const MOST_CALLS_IN_FLIGHT: usize = 1024;
/// A connection that says nothing for this long has probably lost its far end.
const IDLE: Duration = Duration::from_secs(120);

pub(crate) async fn serve(member: Arc<Member>, mut listener: Listener) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(accepted) = listener.next(), if connections.len() < MOST_CONNECTIONS => match accepted {
                Ok((socket, caller)) => drop(connections.spawn(converse(member.clone(), socket, caller))),
                Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ConnectionReset) => {
                    member.peers.complain(&error);
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a peer");
                    sleep(member.config.election_timeout).await;
                }
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn converse(member: Arc<Member>, socket: Box<dyn Socket>, caller: String) -> io::Result<()> {
    let welcomed = timeout(member.config.election_timeout * 5, member.peers.welcome(socket, &caller)).await?;
    let (reader, writer, hello) = welcomed.inspect_err(|error| member.peers.complain(error))?;
    let (responses, mut queue) = mpsc::unbounded_channel();
    tokio::select! {
        biased;
        ended = answer_all(&member, hello.from, reader, &responses) => ended,
        ended = writer.drain(&mut queue) => ended,
    }
}

async fn answer_all(
    member: &Member,
    peer: MemberId,
    mut reader: Reader,
    responses: &mpsc::UnboundedSender<(u64, Response)>,
) -> io::Result<()> {
    let urgent = watch::Sender::new(0);
    let mut calls = FuturesUnordered::new();
    let mut chunks = None;
    let mut from_leader = member.election.connection();
    let mut idle_check = interval(IDLE);
    let mut spoke = true;
    loop {
        let (id, request) = tokio::select! {
            biased;
            // Each call is first polled before the next is read, so appends reach Raft in order.
            Some((id, response)) = calls.next() => {
                let _ = responses.send((id, Option::unwrap_or(response, Response::Declined)));
                continue;
            }
            frame = reader.read::<(u64, Request)>(), if calls.len() < MOST_CALLS_IN_FLIGHT => frame?,
            _ = idle_check.tick() => {
                if !std::mem::take(&mut spoke) && (calls.is_empty() || chunks.is_some()) {
                    return Ok(());
                }
                continue;
            }
        };
        spoke = true;
        let call = match request {
            Request::Propose(origin, commands) if origin.member == peer => {
                member.propose(origin, commands).await?;
                continue;
            }
            Request::Append(request) if member.peers.eligibility.may_follow(request.vote.leader_id.term) => {
                // Heard on arrival: a slow disk here says nothing about the leader.
                from_leader.heard_leader(request.vote.leader_id.term);
                append(member, id, request, &urgent).boxed()
            }
            Request::Snapshot(vote) => {
                let (sender, receiver) = mpsc::channel(4);
                chunks = Some(sender);
                install(member, vote, receiver).boxed()
            }
            Request::Chunk(chunk) => {
                let sender = if chunk.is_empty() { chunks.take() } else { chunks.clone() };
                async move { sender?.send(chunk).await.ok().map(|()| Response::Chunk) }.boxed()
            }
            request => answer(member, peer, request).boxed(),
        };
        calls.push(call.map(move |response| (id, response)));
    }
}

/// A member that applies more slowly than the leader answers late. Writers then wait for a quorum that keeps up, and
/// its own clients' writes and heartbeats do not fall further and further behind.
///
/// Heartbeats wait for the leader's own entries, so no call up to the last with one of those is late. `urgent` has its id.
async fn append(
    member: &Member,
    id: u64,
    request: AppendEntriesRequest<Types>,
    urgent: &watch::Sender<u64>,
) -> Option<Response> {
    let is_for_clients = !request.entries.is_empty()
        && request
            .entries
            .iter()
            .all(|entry| matches!(entry.payload, EntryPayload::Normal(Batch { origin: Some(_), .. })));
    if !is_for_clients {
        urgent.send_replace(id);
    }
    // Made to yield at its first poll, it could be overtaken by the next.
    let result = unconstrained(member.raft.append_entries(request)).await.ok()?;
    if result.is_ok() && *member.local.is_behind.borrow() {
        let (mut is_behind, mut urgent) = (member.local.is_behind.subscribe(), urgent.subscribe());
        tokio::select! {
            () = urgent.wait_for(|urgent| *urgent >= id).map(drop) => {}
            () = is_behind.wait_for(|is_behind| !is_behind).map(drop) => {}
            () = sleep(member.config.election_timeout / 4) => {}
        }
    }
    Some(Response::Append(result.map_err(Into::into)))
}

async fn answer(member: &Member, peer: MemberId, request: Request) -> Option<Response> {
    Some(match request {
        Request::PreVote(request) => Response::Vote(member.answer_pre_vote(request).await?),
        Request::Vote(request) => Response::Vote(member.answer_vote(request).await?),
        Request::TransferLeader(request) if !member.peers.eligibility.is_newcomer() => {
            Response::TransferLeader(member.answer_hand_over(request).await?)
        }
        Request::Round(heard) => answer_round(member, peer, heard, None).await?,
        Request::RoundInTerm(term, heard) => {
            answer_round(member, peer, heard, Some(Witness { member: peer, term })).await?
        }
        Request::Report => Response::Report(member.report()),
        Request::Question(body) => Response::Answer(member.questions.answer(body).await?),
        Request::Change(change) => Response::Changed(member.lead_change(change).await),
        _ => return None,
    })
}

async fn answer_round(
    member: &Member,
    peer: MemberId,
    heard: Vec<SessionId>,
    witness: Option<Witness>,
) -> Option<Response> {
    if member.raft_state(|raft| raft.membership_config.get_node(&peer).is_none()) {
        return Some(Response::NotAMember);
    }
    // A member that still takes itself to be alone reads without a round, so no other may serve yet.
    if member.local.is_alone() {
        return None;
    }
    member.last_heard.heard(peer);
    Some(Response::Round(member.lead_round(heard, witness).await))
}

async fn install(member: &Member, vote: Vote, chunks: mpsc::Receiver<Bytes>) -> Option<Response> {
    if !member.peers.eligibility.may_follow(vote.leader_id.term) {
        return None;
    }
    let received = receive(member, chunks).await;
    let file =
        received.inspect_err(|error| tracing::warn!(%error, "cannot receive the leader's snapshot")).ok()?;
    let snapshot = Snapshot { meta: file.meta().clone(), snapshot: file };
    member.raft.install_full_snapshot(vote, snapshot).await.ok().map(Response::Snapshot)
}

async fn receive(member: &Member, mut chunks: mpsc::Receiver<Bytes>) -> io::Result<SnapshotFile> {
    let host = &member.config.host;
    let snapshots = member.snapshots.clone();
    let mut arriving = host.blocking(move || snapshots.receive()).await??;
    while let Some(chunk) = chunks.recv().await {
        arriving = host.blocking(move || arriving.append(&chunk)).await??;
    }
    Ok(host.blocking(move || arriving.finish()).await??)
}
