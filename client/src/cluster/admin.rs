//! The members of the cluster, and backups.

use std::sync::Arc;
use std::time::Duration;

use latchd_proto::v1::cluster_client::ClusterClient;
use latchd_proto::v1::{
    AddMemberRequest, BackupChunk, BackupRequest, PromoteMemberRequest, RemoveMemberRequest, StatusRequest,
    StatusResponse, TransferLeaderRequest,
};
use tokio::time::timeout;
use tonic::transport::Channel;
use tonic::{Request, Streaming};

use crate::engine::{Servers, Settings, request};
use crate::{Client, Error, ErrorKind, Result, Role};

const MAX_CHUNK_BYTES: usize = 64 << 20;
/// A backup or an import that stands still for this long has hung.
pub(super) const CHUNK_TIMEOUT: Duration = Duration::from_secs(60);

/// The admin calls. All but [`status`](Self::status) need the admin credential or, on a member that
/// has none, the login in its token file.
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

    pub(super) async fn add(&self, member: AddMemberRequest) -> Result<()> {
        self.stub().await?.add_member(self.request(member)).await?;
        Ok(())
    }

    pub(super) fn request<T>(&self, message: T) -> Request<T> {
        request(&self.settings, message)
    }

    pub(super) async fn stub(&self) -> Result<ClusterClient<Channel>> {
        Ok(self.reach().await?.0)
    }

    /// Asks for the status first, so that a change is sent once, and to a member that can act on it.
    pub(super) async fn reach(&self) -> Result<(ClusterClient<Channel>, StatusResponse)> {
        let mut servers = Servers::new(self.settings.clone());
        let mut failures = Vec::new();
        let mut leaderless = None;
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

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(limit, work).await.map_err(|_| Error::connection_lost(format!("no answer in {limit:?}")))?
}
