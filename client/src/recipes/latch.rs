//! Leader election.

use std::time::Duration;

use latchd_proto::v1::{CampaignRequest, GetLeaderRequest, HandOverRequest, ObserveRequest};

use crate::{Acl, Claim, Claimant, Client, Guard, Result, Subscription, Ticket};

/// A term as leader. Releasing or dropping it resigns.
pub type Leadership = Guard<Claim>;

/// An election, by its path. The candidate that came first leads.
#[derive(Clone, Debug)]
#[must_use]
pub struct Latch {
    client: Client,
    request: CampaignRequest,
    wait: Option<Duration>,
}

impl Client {
    /// The election at `path`.
    pub fn latch(&self, path: impl Into<String>) -> Latch {
        let request = CampaignRequest { path: path.into(), acl: self.default_acl(), ..Default::default() };
        Latch { client: self.clone(), request, wait: None }
    }
}

impl Latch {
    /// The ACL of the candidacy, and of any parent that has to be created.
    pub fn acl(mut self, acl: Acl) -> Self {
        self.request.acl = acl.into();
        self
    }

    /// Fails with `NotAcquired` after this long as a candidate, rather than waiting for ever.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = Some(wait);
        self
    }

    /// If the session expires while it leads, nobody leads for this long. Resigning is never delayed.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.request.delay_ms = crate::recipes::lock::whole_milliseconds(delay);
        self
    }

    /// Stands as `id`, and waits until elected. Dropping the future withdraws.
    pub async fn campaign(&self, id: impl Into<String>) -> Result<Leadership> {
        self.stand(id).granted().await
    }

    /// Stands as `id` now, to wait for the election later.
    pub fn stand(&self, id: impl Into<String>) -> Ticket<Claim> {
        let wait_ms = self.wait.map(crate::engine::milliseconds);
        let request = CampaignRequest { id: id.into(), wait_ms, ..self.request.clone() };
        let path = self.request.path.clone();
        self.client.engine.hold(&request, |grant| Claim::alone(path, grant))
    }

    /// Makes the candidate `to` the next leader, and asks the present one to resign, which that hears
    /// through [`Guard::asked`]. A leader that calls this then releases its guard.
    pub async fn hand_over(&self, to: impl Into<String>) -> Result<()> {
        self.client.write(HandOverRequest { path: self.request.path.clone(), to: to.into() }, drop).await
    }

    /// The leader, if there is a candidate. Its label is its id, and its token names its term.
    pub async fn leader(&self) -> Result<Option<Claimant>> {
        self.client.read(GetLeaderRequest { path: self.request.path.clone() }, |now| now.leader).await
    }

    /// The first 10,000 candidates in order, the leader first.
    pub async fn participants(&self) -> Result<Vec<Claimant>> {
        self.client.read(GetLeaderRequest { path: self.request.path.clone() }, |now| now.participants).await
    }

    /// The present leader, then each change of leader.
    pub async fn observe(&self) -> Result<Subscription<Option<Claimant>>> {
        let request = ObserveRequest { path: self.request.path.clone() };
        self.client.engine.subscribe(request, |now| Some(now.leader)).await
    }
}
