//! How members talk to each other: length-prefixed postcard frames over TCP or TLS.

mod connection;
mod directory;
mod handshake;
mod network;
mod server;

use bytes::Bytes;
use latchd_core::SessionId;
use openraft::raft::{
    AppendEntriesRequest, SnapshotResponse, StreamAppendResult, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use serde::{Deserialize, Serialize};

pub(crate) use directory::{Peers, is_dialable};
pub(crate) use handshake::refusal;
pub(crate) use network::Network;
pub(crate) use server::serve;

use crate::leader::{AdminError, Change};
use crate::raft_types::{Origin, Types, Vote};
use crate::rounds::Round;
use crate::status::Report;

/// Members of different versions read these by position: add variants at the end.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Append(AppendEntriesRequest<Types>),
    PreVote(VoteRequest<Types>),
    Vote(VoteRequest<Types>),
    TransferLeader(TransferLeaderRequest<Types>),
    /// Chunks follow on the same connection. It is answered once the snapshot is installed.
    Snapshot(Vote),
    /// An empty one is the last.
    Chunk(Bytes),
    /// Never answered: its origin sees it applied, or sends it again.
    Propose(Origin, Bytes),
    Round(Vec<SessionId>),
    Report,
    Change(Change),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Response {
    /// The member cannot do that now.
    Declined,
    Append(StreamAppendResult<Types>),
    Vote(VoteResponse<Types>),
    TransferLeader(TransferLeaderResponse<Types>),
    Snapshot(SnapshotResponse<Types>),
    Chunk,
    Round(Option<Round>),
    Report(Report),
    Changed(Result<(), AdminError>),
    NotAMember,
}
