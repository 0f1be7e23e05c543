//! openraft's way to one other member.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, Stream, StreamExt};
use openraft::base::{BoxFuture, BoxStream};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{RPCOption, RaftNetworkFactory, RaftNetworkV2};
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, TransferLeaderRequest, TransferLeaderResponse,
    VoteRequest, VoteResponse,
};
use openraft::type_config::alias::SnapshotOf;
use tokio_util::task::AbortOnDropHandle;

use super::connection::Connection;
use super::directory::Peers;
use super::messages::{Request, Response};
use crate::config::MemberId;
use crate::raft_types::{Types, Vote};
use crate::storage::SnapshotFile;

const APPENDS_IN_FLIGHT: usize = 16;
const CHUNK_BYTES: u64 = 1 << 20;

pub(crate) struct Network(pub Arc<Peers>);

impl RaftNetworkFactory<Types> for Network {
    type Network = Channel;

    async fn new_client(&mut self, target: MemberId, _: &openraft::BasicNode) -> Channel {
        Channel { peers: self.0.clone(), target, connection: None, dialling: None }
    }
}

/// Replication, heartbeats and snapshots each have their own, so none waits behind another.
pub(crate) struct Channel {
    peers: Arc<Peers>,
    target: MemberId,
    connection: Option<Connection>,
    /// openraft gives a heartbeat up after one interval. A dial that takes longer goes on, and serves a later one.
    dialling: Option<AbortOnDropHandle<io::Result<Connection>>>,
}

fn unreachable(error: io::Error) -> Unreachable<Types> {
    Unreachable::new(&error)
}

fn declined<T, E: From<Unreachable<Types>>>() -> Result<T, E> {
    Err(unreachable(io::Error::other("the member declined")).into())
}

impl Channel {
    async fn dial(&mut self) -> io::Result<Connection> {
        let peers = self.peers.clone();
        let target = self.target;
        let start = || AbortOnDropHandle::new(tokio::spawn(async move { peers.dial(target).await }));
        let dialled = self.dialling.get_or_insert_with(start).await;
        self.dialling = None;
        dialled?
    }

    /// Gives a function that sends an append at once, and a future of its answer.
    async fn appender(
        &mut self,
    ) -> Result<impl Fn(AppendEntriesRequest<Types>) -> BoxFuture<'static, AppendAnswer>, RPCError<Types>>
    {
        let connection = match self.connection.take().filter(|open| !open.is_closed()) {
            Some(open) => open,
            None => self.dial().await.map_err(unreachable)?,
        };
        let connection = &*self.connection.insert(connection);
        let timeout = self.peers.config.election_timeout;
        Ok(move |request: AppendEntriesRequest<Types>| {
            let patience = timeout * if request.entries.is_empty() { 5 } else { 12 };
            let answer = connection.call(Request::Append(request), patience);
            answer
                .map(|answer| match answer.map_err(unreachable)? {
                    Response::Append(result) => Ok(result.map_err(Into::into)),
                    _ => declined(),
                })
                .boxed()
        })
    }

    async fn call(&self, request: Request) -> Result<Response, Unreachable<Types>> {
        self.peers
            .call(self.target, request, self.peers.config.election_timeout * 3)
            .await
            .map_err(unreachable)
    }

    async fn ask_vote(&self, request: Request) -> Result<VoteResponse<Types>, RPCError<Types>> {
        match self.call(request).await? {
            Response::Vote(response) => Ok(response),
            _ => declined(),
        }
    }

    async fn send_snapshot(&self, vote: Vote, file: SnapshotFile) -> io::Result<Response> {
        let connection = self.peers.dial(self.target).await?;
        let installed = connection.call(Request::Snapshot(vote), std::time::Duration::from_secs(3600));
        let host = &self.peers.config.host;
        let mut source = file.bytes()?;
        loop {
            let chunk;
            (chunk, source) = host
                .blocking(move || {
                    let mut chunk = Vec::new();
                    io::copy(&mut io::Read::take(&mut source, CHUNK_BYTES), &mut chunk)
                        .map(|_| (Bytes::from(chunk), source))
                })
                .await??;
            let last = chunk.is_empty();
            match connection.call(Request::Chunk(chunk), self.peers.config.election_timeout * 50).await? {
                Response::Chunk if !last => {}
                _ => return connection.while_alive(installed, self.peers.config.election_timeout).await,
            }
        }
    }
}

type AppendAnswer = Result<AppendResult<Types>, RPCError<Types>>;

impl RaftNetworkV2<Types> for Channel {
    type SnapshotData = SnapshotFile;

    async fn append_entries(&mut self, request: AppendEntriesRequest<Types>, _: RPCOption) -> AppendAnswer {
        let answer = self.appender().await?(request);
        answer.await
    }

    fn stream_append<'s, S>(
        &'s mut self,
        requests: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Result<BoxStream<'s, AppendAnswer>, RPCError<Types>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        Box::pin(async move { Ok(requests.map(self.appender().await?).buffered(APPENDS_IN_FLIGHT).boxed()) })
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_vote(Request::PreVote(request)).await
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.peers.eligibility.join_founding().await.map_err(unreachable)?;
        self.ask_vote(Request::Vote(request)).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        match self.call(Request::TransferLeader(request)).await? {
            Response::TransferLeader(response) => Ok(response),
            _ => declined(),
        }
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: SnapshotOf<Types, SnapshotFile>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            closed = cancel => Err(closed.into()),
            answer = self.send_snapshot(vote, snapshot.snapshot) => match answer.map_err(unreachable)? {
                Response::Snapshot(response) => Ok(response),
                _ => declined(),
            },
        }
    }
}
