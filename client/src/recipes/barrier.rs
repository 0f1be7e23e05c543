//! Barriers, and double barriers.

use std::time::Duration;

use latchd_proto::Method;
use latchd_proto::v1::{
    AwaitOthersRequest, EnterRequest, Passage, RemoveBarrierRequest, SetBarrierRequest, WaitAtBarrierRequest,
};

use crate::engine::milliseconds;
use crate::{Acl, AclEntry, Client, Guard, Result, Subscription, Ticket};

/// Holds callers back for as long as it is set. It belongs to no session.
#[derive(Clone, Debug)]
#[must_use]
pub struct Barrier {
    client: Client,
    path: String,
    acl: Vec<AclEntry>,
}

/// A wait at a barrier that has begun.
#[derive(Debug)]
pub struct Waiting(Subscription<bool>);

/// Lets a group start together and finish together.
#[derive(Clone, Debug)]
#[must_use]
pub struct DoubleBarrier {
    client: Client,
    request: EnterRequest,
    wait: Option<Duration>,
}

/// A round of a double barrier that this member is in. Its guard can [`leave`](Guard::leave).
#[derive(Clone, Debug)]
pub struct Round {
    client: Client,
    others: AwaitOthersRequest,
}

impl Client {
    /// The barrier at `path`.
    pub fn barrier(&self, path: impl Into<String>) -> Barrier {
        Barrier { client: self.clone(), path: path.into(), acl: self.default_acl() }
    }

    /// The double barrier at `path`, where `size` members start a round.
    pub fn double_barrier(&self, path: impl Into<String>, size: u32) -> DoubleBarrier {
        let request = EnterRequest { path: path.into(), size, acl: self.default_acl(), ..Default::default() };
        DoubleBarrier { client: self.clone(), request, wait: None }
    }

    async fn begin_waiting(&self, request: impl Method<Response = Passage>) -> Result<Waiting> {
        self.engine.subscribe(request, |passage| Some(passage.open)).await.map(Waiting)
    }
}

impl Barrier {
    /// The ACL of the barrier, and of any parent that has to be created.
    pub fn acl(mut self, acl: Acl) -> Self {
        self.acl = acl.into();
        self
    }

    /// Puts it up, unless it is.
    pub async fn set(&self) -> Result<()> {
        self.client.write(SetBarrierRequest { path: self.path.clone(), acl: self.acl.clone() }, drop).await
    }

    /// Lets all that wait go on.
    pub async fn remove(&self) -> Result<()> {
        self.client.write(RemoveBarrierRequest { path: self.path.clone() }, drop).await
    }

    /// Returns once it is down. The wait outlasts outages and expired sessions.
    pub async fn wait(&self) -> Result<()> {
        self.arrive().await?.passed().await
    }

    /// Begins to wait. Any removal after this returns lets the waiter pass, however brief it is.
    pub async fn arrive(&self) -> Result<Waiting> {
        self.client.begin_waiting(WaitAtBarrierRequest { path: self.path.clone() }).await
    }
}

impl Waiting {
    /// Returns once the barrier has been down.
    pub async fn passed(mut self) -> Result<()> {
        while !self.0.next().await? {}
        Ok(())
    }
}

impl DoubleBarrier {
    /// The ACL of the member's node, and of any parent that has to be created.
    pub fn acl(mut self, acl: Acl) -> Self {
        self.request.acl = acl.into();
        self
    }

    /// Fails with `NotAcquired` after this long, rather than waiting for ever.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = Some(wait);
        self
    }

    /// Waits until enough members have entered. One that drops the future, or times out, no longer counts.
    pub async fn enter(&self) -> Result<Guard<Round>> {
        self.request().granted().await
    }

    /// Enters now, to wait for the others later.
    pub fn request(&self) -> Ticket<Round> {
        let request = EnterRequest { wait_ms: self.wait.map(milliseconds), ..self.request.clone() };
        let client = self.client.clone();
        let path = self.request.path.clone();
        self.client.engine.hold(&request, |entered| Round {
            client,
            others: AwaitOthersRequest { path, round: entered.round },
        })
    }
}

impl Guard<Round> {
    /// Leaves, and waits until all members have left or died. Dropping the guard leaves without waiting.
    pub async fn leave(self) -> Result<()> {
        let Round { client, others } = Round::clone(&self);
        self.release().await?;
        client.begin_waiting(others).await?.passed().await
    }
}
