//! Named values with a history.

use std::collections::BTreeMap;
use std::convert::identity;

use latchd_proto::v1::{
    AbortGrayRequest, Audience, DeleteConfigRequest, GetConfigRequest, HistoryRequest, ListConfigsRequest,
    PromoteGrayRequest, PublishRequest, RollbackRequest, StartGrayRequest, SubscribeRequest, Subscriber,
};

use crate::{Acl, Client, Op, Result, Revision, Subscription};

/// What a subscriber hears: `current` is None while the name has no value, and `gap` says that
/// revisions before it may have been missed.
pub type ConfigUpdate = latchd_proto::v1::SubscribeResponse;

/// A config value, by its name.
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    client: Client,
    name: String,
    subscriber_id: Option<String>,
    labels: BTreeMap<String, String>,
}

impl Client {
    /// The config value called `name`, which may contain `/`.
    pub fn config(&self, name: impl Into<String>) -> Config {
        Config { client: self.clone(), name: name.into(), subscriber_id: None, labels: BTreeMap::new() }
    }

    /// The names that have a value: `under` and those below it, or all if it is empty.
    pub async fn config_names(&self, under: &str) -> Result<Vec<String>> {
        let request = |after| ListConfigsRequest { under: under.to_owned(), after };
        self.all_pages(request, |page| (page.names, page.next)).await
    }
}

impl Config {
    /// Publishes a value, and gives its revision.
    pub fn publish(&self, value: impl Into<Vec<u8>>) -> Op<'_, PublishRequest, i32> {
        let name = self.name.clone();
        let acl = self.client.default_acl();
        let request = PublishRequest { name, value: value.into(), acl, ..Default::default() };
        self.client.write(request, |published| published.revision)
    }

    /// Reads the present value.
    pub fn get(&self) -> Op<'_, GetConfigRequest, Revision> {
        self.client.read(GetConfigRequest { name: self.name.clone(), ..Default::default() }, identity)
    }

    /// The revisions that are kept, oldest first, ending with the present one.
    pub async fn history(&self) -> Result<Vec<Revision>> {
        self.client.read(HistoryRequest { name: self.name.clone() }, |history| history.revisions).await
    }

    /// Publishes the value of an earlier revision again, and gives the new revision.
    pub fn rollback(&self, revision: i32) -> Op<'_, RollbackRequest, i32> {
        let request = RollbackRequest { name: self.name.clone(), revision, ..Default::default() };
        self.client.write(request, |published| published.revision)
    }

    /// Deletes the value and its history. Names below it stay.
    pub fn delete(&self) -> Op<'_, DeleteConfigRequest, ()> {
        self.client.write(DeleteConfigRequest { name: self.name.clone(), ..Default::default() }, drop)
    }

    /// The present value, then each change.
    pub async fn subscribe(&self) -> Result<Subscription<ConfigUpdate>> {
        let id = self.subscriber_id.clone().unwrap_or_else(super::name::random_name);
        let request =
            SubscribeRequest { name: self.name.clone(), after_zxid: 0, id, labels: self.labels.clone() };
        self.client.engine.subscribe(request, Some).await
    }

    /// Subscribes under this id, which decides its lot in a gray release. The default is a random one.
    pub fn subscriber_id(mut self, id: impl Into<String>) -> Self {
        self.subscriber_id = Some(id.into());
        self
    }

    /// Subscribes with this label, by which a gray release can choose it.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Gives a value to some subscribers only. Call it again to change the value or who gets it.
    /// Any new revision ends the release.
    pub fn start_gray(&self, value: impl Into<Vec<u8>>, audience: Audience) -> Op<'_, StartGrayRequest, ()> {
        let request = StartGrayRequest {
            name: self.name.clone(),
            value: value.into(),
            audience: Some(audience),
            fence: None,
        };
        self.client.write(request, drop)
    }

    /// The gray release that is under way, if there is one.
    pub async fn gray(&self) -> Result<Option<(Revision, Audience)>> {
        self.client
            .read(HistoryRequest { name: self.name.clone() }, |history| history.gray.zip(history.audience))
            .await
    }

    /// Publishes the gray value to all, and gives its revision.
    pub fn promote_gray(&self) -> Op<'_, PromoteGrayRequest, i32> {
        self.client.write(PromoteGrayRequest { name: self.name.clone(), fence: None }, |published| {
            published.revision
        })
    }

    /// Sends those who have the gray value the published one again.
    pub fn abort_gray(&self) -> Op<'_, AbortGrayRequest, ()> {
        self.client.write(AbortGrayRequest { name: self.name.clone(), fence: None }, drop)
    }

    /// The subscribers on each member, by its id, with the revision that each was last sent.
    pub async fn subscribers(&self) -> Result<BTreeMap<u64, Result<Vec<Subscriber>>>> {
        self.client.cluster().subscribers(&self.name).await
    }
}

/// The options of [`Config::publish`].
impl Op<'_, PublishRequest, i32> {
    /// Publishes only if this is the present revision. 0 means that there is no value yet.
    pub fn if_revision(self, revision: i32) -> Self {
        self.with(|request| request.expected_revision = Some(revision))
    }

    /// Gives a new name this ACL, rather than the client's default.
    pub fn acl(self, acl: Acl) -> Self {
        self.with(|request| request.acl = acl.into())
    }
}

/// The options of [`Config::get`].
impl Op<'_, GetConfigRequest, Revision> {
    /// Reads an earlier revision that the history still has.
    pub fn revision(self, revision: i32) -> Self {
        self.with(|request| request.revision = Some(revision))
    }
}

/// The options of [`Config::rollback`].
impl Op<'_, RollbackRequest, i32> {
    /// Rolls back only if this is the present revision.
    pub fn if_revision(self, revision: i32) -> Self {
        self.with(|request| request.expected_revision = Some(revision))
    }
}

/// The options of [`Config::delete`].
impl Op<'_, DeleteConfigRequest, ()> {
    /// Deletes only if this is the present revision.
    pub fn if_revision(self, revision: i32) -> Self {
        self.with(|request| request.expected_revision = Some(revision))
    }
}
