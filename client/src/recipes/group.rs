//! Who is in a group, and nodes that stay for as long as a program runs.

pub(super) mod latest;

use std::fmt;
use std::sync::Arc;

use latchd_proto::v1::{
    GroupMember, JoinRequest, ListGroupRequest, UpdateStatusRequest, WatchGroupRequest, WatchGroupResponse,
};
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::latest::Latest;
use crate::engine::Kept;
use crate::recipes::roster::{self, Part};
use crate::{
    Acl, AclEntry, Client, Error, ErrorKind, HoldState, Pending, Result, Roster, Subscription, Ticket,
};

/// A group, by its path.
#[derive(Clone, Debug)]
#[must_use]
pub struct Group {
    client: Client,
    path: String,
    acl: Vec<AclEntry>,
}

/// A place in a group, which is taken again after each expired session. Dropping it leaves.
#[must_use = "dropping a membership leaves the group"]
pub struct Membership {
    member: Member,
    kept: Kept,
}

/// An ephemeral node that is made again whenever it is gone. Dropping this deletes it.
#[must_use = "dropping it deletes the node"]
pub struct KeptNode {
    member: Member,
    kept: Kept,
}

#[derive(Clone)]
struct Member {
    group: Group,
    id: String,
    status: Arc<Mutex<Latest<Vec<u8>>>>,
    /// Tells a request that waits of each new status.
    updated: Arc<Notify>,
}

impl Client {
    /// The group at `path`.
    pub fn group(&self, path: impl Into<String>) -> Group {
        Group { client: self.clone(), path: path.into(), acl: self.default_acl() }
    }

    /// Creates an ephemeral node, in place of any that is there, and keeps it present: across expired
    /// sessions, and if someone deletes it. If another takes its place, it waits for that one to go.
    pub async fn keep_node(&self, path: &str, data: impl Into<Vec<u8>>) -> Result<KeptNode> {
        let relative = || Error::rejected(ErrorKind::BadPath, format!("{path:?} does not start with /"));
        let (parent, name) = path.rsplit_once('/').ok_or_else(relative)?;
        let group = self.group(if parent.is_empty() { "/" } else { parent });
        let member = Member::new(group, name.to_owned(), data.into());
        let guard = member.ask(JoinRequest::default()).granted().await?;
        let again = member.clone();
        let ask_again = move || again.ask(JoinRequest { when_absent: true, ..Default::default() });
        Ok(KeptNode {
            kept: Kept::persistent(&self.engine, guard, ask_again, member.updated.clone()),
            member,
        })
    }
}

impl Group {
    /// The ACL of the members that join through this handle, and of the group if it has to be created.
    pub fn acl(mut self, acl: Acl) -> Self {
        self.acl = acl.into();
        self
    }

    /// Joins, in place of any member with the same id.
    pub async fn join(&self, id: impl Into<String>, status: impl Into<Vec<u8>>) -> Result<Membership> {
        let member = Member::new(self.clone(), id.into(), status.into());
        let again = member.clone();
        let ask = move || again.ask(JoinRequest::default());
        let guard = ask().granted().await?;
        Ok(Membership { kept: Kept::new(&self.client.engine, guard, ask), member })
    }

    /// Replaces a member's status, whoever joined as it.
    pub async fn update(&self, id: impl Into<String>, status: impl Into<Vec<u8>>) -> Result<()> {
        self.send_update(id.into(), status.into()).await
    }

    fn send_update(&self, id: String, status: Vec<u8>) -> Pending<UpdateStatusRequest, ()> {
        self.client.write(UpdateStatusRequest { path: self.path.clone(), id, status }, drop).send()
    }

    /// All members, in order of id.
    pub async fn members(&self) -> Result<Vec<GroupMember>> {
        self.client
            .all_pages(
                |after| ListGroupRequest { path: self.path.clone(), after },
                |page| (page.members, page.next),
            )
            .await
    }

    /// The present members, then each join, change and departure.
    pub async fn watch(&self) -> Result<Subscription<Roster<GroupMember>>> {
        let mut follow = roster::follow(|member: &GroupMember| &member.id);
        let fold = move |WatchGroupResponse { reset, present, gone, more }| {
            follow(Part { reset, present, gone, more })
        };
        self.client.engine.subscribe(WatchGroupRequest { path: self.path.clone() }, fold).await
    }
}

impl Member {
    fn new(group: Group, id: String, status: Vec<u8>) -> Self {
        Self { group, id, status: Arc::new(Mutex::new(Latest::new(status))), updated: Arc::default() }
    }

    /// `options` has the fields that do not describe the member.
    fn ask(&self, options: JoinRequest) -> Ticket<()> {
        let Group { client, path, acl } = self.group.clone();
        let mut status = self.status.lock();
        client
            .engine
            .hold(&JoinRequest { path, id: self.id.clone(), status: status.get(), acl, ..options }, drop)
    }

    async fn update(&self, status: Vec<u8>) -> Result<()> {
        let reply = {
            let mut latest = self.status.lock();
            self.updated.notify_waiters();
            let sent = self.group.send_update(self.id.clone(), status.clone());
            latest.record(sent, move |old| old.clone_from(&status))
        };
        reply.await
    }
}

impl Membership {
    /// `Suspended` also covers the time from an expiry until it has joined again.
    pub fn state(&self) -> HoldState {
        self.kept.state()
    }

    /// Resolves when someone else has replaced or removed the member, or the client is closed.
    pub async fn lost(&self) -> Error {
        self.kept.lost().await
    }

    /// Replaces the status, now and in later sessions.
    pub async fn update(&self, status: impl Into<Vec<u8>>) -> Result<()> {
        self.kept.check().await?;
        self.member.update(status.into()).await
    }

    /// Leaves, and waits for the server to confirm.
    pub async fn leave(self) -> Result<()> {
        self.kept.release().await
    }
}

impl KeptNode {
    /// Replaces the data, now and whenever the node is made again.
    pub async fn set(&self, data: impl Into<Vec<u8>>) -> Result<()> {
        self.member.update(data.into()).await
    }

    /// Deletes the node, and waits for the server to confirm. One that took its place stays.
    pub async fn release(self) -> Result<()> {
        match self.kept.release().await {
            Err(error) if error.kind() == ErrorKind::Lost => Ok(()),
            left => left,
        }
    }
}

impl fmt::Debug for Membership {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Membership").field(&self.member.group.path).field(&self.member.id).finish()
    }
}
