//! The members of the cluster, and backups. Each call has a connection of its own.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use latchd_proto::v1::cluster_client::ClusterClient;
use latchd_proto::v1::config_client::ConfigClient;
use latchd_proto::v1::import_request::Part;
use latchd_proto::v1::{
    AddMemberRequest, BackupChunk, BackupRequest, ImportRequest, ImportResponse, PromoteMemberRequest,
    RemoveMemberRequest, StatusRequest, StatusResponse, Subscriber, SubscribersRequest,
    TransferLeaderRequest,
};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tonic::transport::Channel;
use tonic::{Request, Streaming};

use crate::builder::Settings;
use crate::engine::{Servers, request};
use crate::{Client, Error, ErrorKind, Result, Role};

const MAX_CHUNK_BYTES: usize = 64 << 20;
/// A backup or an import that stands still for this long has hung.
const CHUNK_TIMEOUT: Duration = Duration::from_secs(60);

/// The admin calls. All but [`status`](Self::status) need the admin credential, unless the member
/// listens on loopback only.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) settings: Arc<Settings>,
}

impl Client {
    /// The admin calls, with this client's servers and credentials.
    pub fn cluster(&self) -> Cluster {
        Cluster { settings: self.engine.settings().clone() }
    }
}

impl Cluster {
    /// The cluster as a member sees it: one that knows a leader, if any does.
    pub async fn status(&self) -> Result<StatusResponse> {
        Ok(self.reach().await?.1)
    }

    /// Adds a voter that is already running with an empty directory, once it has caught up.
    pub async fn add_voter(&self, id: u64, peer_address: impl Into<String>) -> Result<()> {
        self.add(AddMemberRequest { id, peer_address: peer_address.into(), observer: false }).await
    }

    /// Adds a member that replicates and serves, and does not vote.
    pub async fn add_observer(&self, id: u64, peer_address: impl Into<String>) -> Result<()> {
        self.add(AddMemberRequest { id, peer_address: peer_address.into(), observer: true }).await
    }

    /// Removes a member.
    pub async fn remove(&self, id: u64) -> Result<()> {
        self.stub().await?.remove_member(self.request(RemoveMemberRequest { id })).await?;
        Ok(())
    }

    /// Gives an observer a vote.
    pub async fn promote(&self, id: u64) -> Result<()> {
        self.stub().await?.promote_member(self.request(PromoteMemberRequest { id })).await?;
        Ok(())
    }

    /// Hands leadership to `id`, or to the voter that is furthest on, and gives the new leader.
    pub async fn transfer_leader(&self, id: Option<u64>) -> Result<u64> {
        let response = self.stub().await?.transfer_leader(self.request(TransferLeaderRequest { id })).await?;
        Ok(response.into_inner().leader_id)
    }

    /// Starts a backup with every write acknowledged so far.
    pub async fn backup(&self) -> Result<Backup> {
        Ok(Backup(self.stub().await?.backup(self.request(BackupRequest {})).await?.into_inner()))
    }

    /// Starts to fill an empty cluster. Nothing shows until [`Import::finish`].
    pub async fn import(&self) -> Result<Import> {
        let (mut stub, (parts, mut queued)) = (self.stub().await?, mpsc::channel(2));
        let request = self.request(futures_util::stream::poll_fn(move |task| queued.poll_recv(task)));
        Ok(Import {
            parts,
            answer: Some(Box::pin(async move { Ok(stub.import(request).await?.into_inner()) })),
        })
    }

    /// Only its own member knows of a subscriber, so each is asked.
    pub(crate) async fn subscribers(&self, name: &str) -> Result<BTreeMap<u64, Result<Vec<Subscriber>>>> {
        let members = self.status().await?.members;
        let mut servers = Servers::new(self.settings.clone());
        servers.learn(
            &self.settings.seeds[0],
            members.iter().map(|member| member.client_address.clone()).collect(),
        );
        let addresses: Vec<_> = (0..servers.count()).map(|_| servers.next_address()).collect();
        let ask = async |address: &String| {
            let channel = servers.dial(address).await?;
            let id = ClusterClient::new(channel.clone())
                .status(self.request(StatusRequest {}))
                .await?
                .into_inner()
                .member_id;
            let (mut stub, mut all, mut after) = (ConfigClient::new(channel), Vec::new(), Some(0));
            while let Some(start) = after {
                let page = match stub
                    .subscribers(self.request(SubscribersRequest { name: name.to_owned(), after: start }))
                    .await
                {
                    Ok(page) => page.into_inner(),
                    Err(refusal) => return Ok((id, Err(refusal.into()))),
                };
                all.extend(page.subscribers);
                after = (page.next != 0).then_some(page.next);
            }
            Ok((id, Ok(all)))
        };
        let answers =
            join_all(addresses.iter().map(|address| within(self.settings.connect_timeout, ask(address))))
                .await;
        let silent = members.iter().map(|member| {
            (member.id, Err(Error::connection_lost(format!("{} did not answer", member.client_address))))
        });
        Ok(silent.chain(answers.into_iter().flatten()).collect())
    }

    async fn add(&self, member: AddMemberRequest) -> Result<()> {
        self.stub().await?.add_member(self.request(member)).await?;
        Ok(())
    }

    fn request<T>(&self, message: T) -> Request<T> {
        request(&self.settings, message)
    }

    async fn stub(&self) -> Result<ClusterClient<Channel>> {
        Ok(self.reach().await?.0)
    }

    /// Asks for the status first, so that a change is sent once, and to a member that can act on it.
    async fn reach(&self) -> Result<(ClusterClient<Channel>, StatusResponse)> {
        let mut servers = Servers::new(self.settings.clone());
        let (mut failures, mut leaderless) = (Vec::new(), None);
        for _ in 0..servers.count() {
            let address = servers.next_address();
            let ask = async {
                let channel = servers.dial(&address).await?;
                let mut stub = ClusterClient::new(channel).max_decoding_message_size(MAX_CHUNK_BYTES);
                let status = stub.status(self.request(StatusRequest {})).await?.into_inner();
                Ok((stub, status))
            };
            match within(self.settings.connect_timeout, ask).await {
                Ok(found) if follows_a_leader(&found.1) => return Ok(found),
                Ok(found) => leaderless = Some(found),
                Err(error) if matches!(error.kind(), ErrorKind::AuthFailed | ErrorKind::AuthRequired) => {
                    return Err(error);
                }
                Err(error) => failures.push((address, error)),
            }
        }
        leaderless.ok_or_else(|| Servers::unavailable(&failures))
    }
}

/// A member that has yet to be added can see the leader, and does not follow it.
fn follows_a_leader(status: &StatusResponse) -> bool {
    status.members.iter().any(|member| member.role() == Role::Leader && Some(member.id) == status.leader_id)
}

/// A backup file on its way from a member.
pub struct Backup(Streaming<BackupChunk>);

impl Backup {
    /// The next piece of the file, with the progress so far, or None once it is whole.
    pub async fn next(&mut self) -> Result<Option<BackupChunk>> {
        within(CHUNK_TIMEOUT, async { Ok(self.0.message().await?) }).await
    }
}

type Answer = Pin<Box<dyn Future<Output = Result<ImportResponse>> + Send>>;

/// A tree on its way to a member. Dropping it leaves the cluster empty.
pub struct Import {
    parts: mpsc::Sender<ImportRequest>,
    /// None once it has come.
    answer: Option<Answer>,
}

impl Import {
    /// Sends nodes to copy or to verify. An error may be about those sent earlier, and ends the import.
    pub async fn send(&mut self, part: Part) -> Result<()> {
        let parts = self.parts.clone();
        let sent = async {
            tokio::select! {
                biased;
                answer = self.answer() => answer.map(drop),
                Ok(()) = parts.send(ImportRequest { part: Some(part) }) => Ok(()),
            }
        };
        within(CHUNK_TIMEOUT, sent).await
    }

    /// Makes the tree visible, with later zxids above `source_zxid`.
    pub async fn finish(mut self, source_zxid: u64) -> Result<ImportResponse> {
        self.send(Part::FinishAboveZxid(source_zxid)).await?;
        within(CHUNK_TIMEOUT, self.answer()).await
    }

    async fn answer(&mut self) -> Result<ImportResponse> {
        let over = || Error::rejected(ErrorKind::BadArgument, "the import is over");
        let answer = self.answer.as_mut().ok_or_else(over)?.await;
        self.answer = None;
        answer
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(limit, work).await.map_err(|_| Error::connection_lost(format!("no answer in {limit:?}")))?
}
