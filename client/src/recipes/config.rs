//! Named values with a history.

use std::collections::BTreeMap;
use std::convert::identity;
use std::path::PathBuf;
use std::time::Duration;

use latchd_proto::v1::{
    AbortGrayRequest, Audience, DeleteConfigRequest, DiffRequest, GetConfigRequest, GetSchemaRequest,
    HistoryRequest, ListConfigsRequest, PromoteGrayRequest, PublishRequest, RollbackRequest, Rollout, Schema,
    SetSchemaRequest, StartGrayRequest, SubscribeRequest, Subscriber, SubscribersRequest, WaitAppliedRequest,
};

use super::config_update::{self, ConfigUpdate};
use super::name::random_name;
use crate::{Acl, Client, Error, ErrorKind, Op, Outcome, Result, Revision, Subscription};

/// How much longer than a wait its answer may take, since a member that is down is waited for too.
const WAIT_MARGIN: Duration = Duration::from_secs(10);

/// A config value, by its name.
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    client: Client,
    name: String,
    subscriber_id: Option<String>,
    labels: BTreeMap<String, String>,
    cache_file: Option<PathBuf>,
}

impl Client {
    /// The config value called `name`, which may contain `/`.
    pub fn config(&self, name: impl Into<String>) -> Config {
        Config {
            client: self.clone(),
            name: name.into(),
            subscriber_id: None,
            labels: BTreeMap::new(),
            cache_file: None,
        }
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

    /// Deletes the value, its history and its schema. Names below it stay.
    pub fn delete(&self) -> Op<'_, DeleteConfigRequest, ()> {
        self.client.write(DeleteConfigRequest { name: self.name.clone(), ..Default::default() }, drop)
    }

    /// The present value, then each change.
    pub async fn subscribe(&self) -> Result<Subscription<ConfigUpdate>> {
        let request = SubscribeRequest {
            name: self.name.clone(),
            after_zxid: 0,
            id: self.subscriber_id.clone().unwrap_or_else(random_name),
            labels: self.labels.clone(),
            key: random_name(),
        };
        config_update::subscribe(&self.client.engine, request, self.cache_file.as_deref()).await
    }

    /// Subscribes with this file, which keeps the last value that was not rejected. While no member can be
    /// reached, the first update comes from it and is stale.
    /// See [`allow_offline`](crate::Builder::allow_offline).
    pub fn cache_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.cache_file = Some(path.into());
        self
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
            ..Default::default()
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
        self.client.write(PromoteGrayRequest { name: self.name.clone(), ..Default::default() }, |published| {
            published.revision
        })
    }

    /// Sends those who have the gray value the published one again.
    pub fn abort_gray(&self) -> Op<'_, AbortGrayRequest, ()> {
        self.client.write(AbortGrayRequest { name: self.name.clone(), fence: None }, drop)
    }

    /// A unified diff, which is empty if the values are equal. By default it is of the present revision
    /// against the one before.
    pub fn diff(&self) -> Op<'_, DiffRequest, String> {
        self.client.read(DiffRequest { name: self.name.clone(), ..Default::default() }, |found| found.diff)
    }

    /// From now on, each value must be well formed in `format`, which is "json", "yaml" or "toml", and
    /// must fit the JSON Schema unless that is empty. With both empty, any value is allowed again.
    pub fn set_schema(&self, format: &str, json_schema: &str) -> Op<'_, SetSchemaRequest, ()> {
        let request = SetSchemaRequest {
            name: self.name.clone(),
            format: format.to_owned(),
            json_schema: json_schema.to_owned(),
            acl: self.client.default_acl(),
            fence: None,
        };
        self.client.write(request, drop)
    }

    /// What the values must be, if that is declared.
    pub async fn schema(&self) -> Result<Option<Schema>> {
        let schema = self.client.read(GetSchemaRequest { name: self.name.clone() }, identity).await?;
        Ok(Some(schema).filter(|schema| !schema.format.is_empty()))
    }

    /// The subscribers on each member, by its id, with what each was last sent and what it answered. A member
    /// that did not answer has an error.
    pub async fn subscribers(&self) -> Result<BTreeMap<u64, Result<Vec<Subscriber>>>> {
        let mut members = BTreeMap::new();
        let mut after = 0;
        loop {
            let page =
                self.client.read(SubscribersRequest { name: self.name.clone(), after }, identity).await?;
            for id in page.answered {
                members.entry(id).or_insert(Ok(Vec::new()));
            }
            let silent = |id| (id, Err(Error::connection_lost("it did not answer")));
            members.extend(page.unanswered.into_iter().map(silent));
            for subscriber in page.subscribers {
                if let Some(Ok(list)) = members.get_mut(&subscriber.member) {
                    list.push(subscriber);
                }
            }
            after = page.next;
            if after == 0 {
                return Ok(members);
            }
        }
    }

    /// Waits until every live subscriber has answered for the revision, or for this long. The result is
    /// `complete` only if all have applied it.
    pub async fn wait_applied(&self, revision: i32, wait: Duration) -> Result<Rollout> {
        self.wait(Some(revision), wait).await
    }

    /// The same for the gray release and its audience.
    pub async fn wait_gray_applied(&self, wait: Duration) -> Result<Rollout> {
        self.wait(None, wait).await
    }

    async fn wait(&self, revision: Option<i32>, wait: Duration) -> Result<Rollout> {
        let wait_ms = wait.as_millis().try_into().unwrap_or(u64::MAX);
        let request =
            WaitAppliedRequest { name: self.name.clone(), revision, gray: revision.is_none(), wait_ms };
        let mut answer = self.client.engine.begin_subscription(request, Some);
        tokio::time::timeout(wait.saturating_add(WAIT_MARGIN), answer.next()).await.unwrap_or_else(|_| {
            let why = "no member said in time which subscribers have applied the revision";
            Err(Error::new(ErrorKind::Unavailable, Outcome::NotApplied, why))
        })
    }
}

macro_rules! with_message {
    ($($request:ty => $result:ty),*) => {$(
        impl Op<'_, $request, $result> {
            /// Says why, in up to 1 KiB. It is kept with the revision.
            pub fn message(self, message: impl Into<String>) -> Self {
                self.with(|request| request.message = message.into())
            }
        }
    )*};
}

with_message! {
    PublishRequest => i32, RollbackRequest => i32, StartGrayRequest => (), PromoteGrayRequest => i32
}

/// The options of [`Config::diff`].
impl Op<'_, DiffRequest, String> {
    /// Compares against this revision.
    pub fn since(self, revision: i32) -> Self {
        self.with(|request| request.from_revision = Some(revision))
    }

    /// Shows the changes up to this revision. The number after the present one stands for the gray release.
    pub fn up_to(self, revision: i32) -> Self {
        self.with(|request| request.to_revision = Some(revision))
    }
}

/// The options of [`Config::set_schema`].
impl Op<'_, SetSchemaRequest, ()> {
    /// Gives a new name this ACL, rather than the client's default.
    pub fn acl(self, acl: Acl) -> Self {
        self.with(|request| request.acl = acl.into())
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
