//! The services and configs that a template uses, each kept current by a task of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use latchd_client::{Answerer, Client, Config, ConfigUpdate, Service};
use minijinja::Value;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::instance;
use crate::io::exit;
use crate::options::subscriber::Subscriber;

/// After the server has refused a subscription. Its ACL may be mended meanwhile.
const RETRY_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Service { name: String, zone: String, metadata: BTreeMap<String, String> },
    Config(String),
}

/// The value of each source, or why it cannot be read. A config that has no value is `none`.
pub type Snapshot = BTreeMap<Source, Result<Value, String>>;

enum Latest {
    Loading,
    /// By id.
    Instances(BTreeMap<String, Value>),
    Config(ConfigUpdate),
    Failed(String),
}

/// What a source's task shares with the renderer.
struct Slot {
    latest: Mutex<Latest>,
    changed: Arc<Notify>,
}

struct Follower {
    slot: Arc<Slot>,
    task: JoinHandle<()>,
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub struct Sources {
    client: Client,
    subscriber: Subscriber,
    followers: BTreeMap<Source, Follower>,
    changed: Arc<Notify>,
    answerers: Mutex<Vec<Answerer>>,
}

impl Sources {
    pub fn new(client: &Client, subscriber: Subscriber) -> Self {
        Self {
            client: client.clone(),
            subscriber,
            followers: BTreeMap::new(),
            changed: Arc::default(),
            answerers: Mutex::default(),
        }
    }

    /// Begins to follow those that are new, and says whether there were any.
    pub fn add(&mut self, wanted: &BTreeSet<Source>) -> bool {
        let before = self.followers.len();
        for source in wanted {
            self.followers.entry(source.clone()).or_insert_with(|| {
                let slot =
                    Arc::new(Slot { latest: Mutex::new(Latest::Loading), changed: self.changed.clone() });
                let follow =
                    follow(self.client.clone(), self.subscriber.clone(), source.clone(), slot.clone());
                Follower { slot, task: tokio::spawn(follow) }
            });
        }
        self.followers.len() > before
    }

    pub fn retain(&mut self, wanted: &BTreeSet<Source>) {
        self.followers.retain(|source, _| wanted.contains(source));
    }

    /// Waits until each source has been heard from.
    pub async fn snapshot(&self) -> Snapshot {
        while self.followers.values().any(|follower| matches!(*follower.slot.latest.lock(), Latest::Loading))
        {
            self.changed().await;
        }
        let mut answerers = self.answerers.lock();
        answerers.clear();
        let read =
            |(source, follower): (&Source, &Follower)| (source.clone(), follower.slot.read(&mut answerers));
        self.followers.iter().map(read).collect()
    }

    /// For the revisions of the configs in the last snapshot.
    pub fn answerers(&self) -> Vec<Answerer> {
        self.answerers.lock().clone()
    }

    /// Resolves when a source has changed since this last resolved. Safe to cancel.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }
}

impl Slot {
    fn read(&self, answerers: &mut Vec<Answerer>) -> Result<Value, String> {
        match &*self.latest.lock() {
            Latest::Instances(instances) => Ok(instances.values().collect()),
            Latest::Config(update) => {
                answerers.push(update.answerer.clone());
                let text = update.current.as_ref().map(|current| str::from_utf8(&current.value)).transpose();
                text.map(Value::from).map_err(|_| "its value is not UTF-8".to_owned())
            }
            Latest::Failed(problem) => Err(problem.clone()),
            Latest::Loading => Err("it has not been read yet".to_owned()),
        }
    }

    fn update(&self, change: impl FnOnce(&mut Latest)) {
        change(&mut self.latest.lock());
        self.changed.notify_one();
    }
}

/// A subscription waits through an outage by itself, so only a refusal comes here.
async fn follow(client: Client, subscriber: Subscriber, source: Source, slot: Arc<Slot>) {
    loop {
        let Err(error) = match &source {
            Source::Config(name) => follow_config(subscriber.of(&client, name), &slot).await,
            Source::Service { name, zone, metadata } => {
                let matching = |service: Service, (key, value)| service.matching(key, value);
                follow_service(name, metadata.iter().fold(client.service(name).zone(zone), matching), &slot)
                    .await
            }
        };
        slot.update(|latest| *latest = Latest::Failed(error.to_string()));
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

async fn follow_config(config: Config, slot: &Slot) -> latchd_client::Result<Infallible> {
    let mut updates = config.subscribe().await?;
    loop {
        let update = updates.next().await?;
        slot.update(|latest| *latest = Latest::Config(update));
    }
}

async fn follow_service(name: &str, service: Service, slot: &Slot) -> latchd_client::Result<Infallible> {
    let mut updates = service.watch().await?;
    loop {
        let roster = updates.next().await?;
        slot.update(|latest| {
            let mut instances = match std::mem::replace(latest, Latest::Loading) {
                Latest::Instances(instances) => instances,
                _ => BTreeMap::new(),
            };
            for old in roster.gone.iter().chain(&roster.changed) {
                instances.remove(&old.id);
            }
            for new in roster.joined.iter().chain(&roster.changed).filter(|new| !new.draining) {
                match instance::to_value(new) {
                    Some(value) => drop(instances.insert(new.id.clone(), value)),
                    None => exit::note(&format!("{name}: {:?} is left out: it is no HOST:PORT", new.address)),
                }
            }
            *latest = Latest::Instances(instances);
        });
    }
}
