//! The nodes that xDS streams follow. Each has one watch, and one task that reads it anew and tells its
//! followers.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use foldhash::HashMap;
use latchd_core::{Path, Topic};
use latchd_replica::{Link, StateView, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::cache::CacheRoom;
use super::snapshot::Snapshot;
use crate::Context;
use crate::share::Share;

/// After an update, further changes gather for this long for each child that was read and each stream that
/// was told.
const PAUSE_PER_ITEM: Duration = Duration::from_micros(25);
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Catalog {
    /// By the generation of their link too, since a watch may miss changes once that has broken.
    sources: Mutex<HashMap<(u64, Path), Arc<Source>>>,
    /// All sources take their turns as one client.
    share: Share,
    room: Arc<CacheRoom>,
}

/// Where a stream hears which of its nodes have a new snapshot.
#[derive(Default)]
pub(super) struct Inbox {
    pub changed: Mutex<BTreeSet<Path>>,
    pub wake: Notify,
}

impl Inbox {
    fn put(&self, path: &Path) {
        self.changed.lock().insert(path.clone());
        self.wake.notify_one();
    }
}

struct Source {
    path: Path,
    link: Link,
    /// How often the node has been touched. It starts at 1, so that the first reading is awaited like any
    /// other.
    changes: AtomicU64,
    changed: Notify,
    /// Locked after the catalog.
    published: Mutex<Published>,
    abandoned: CancellationToken,
}

#[derive(Default)]
struct Published {
    snapshot: Option<Arc<Snapshot>>,
    /// How many changes that shows.
    shown: u64,
    /// How many it must show for the newest follower.
    awaited: u64,
    /// By address.
    followers: HashMap<usize, Arc<Inbox>>,
}

/// One stream's interest in one node, until it is dropped. A stream has only one for each.
pub(super) struct Following {
    catalog: Arc<Catalog>,
    source: Arc<Source>,
    inbox: Arc<Inbox>,
    awaited: u64,
}

impl Catalog {
    pub fn new(context: &Context) -> Arc<Self> {
        let room = CacheRoom::new(context.budget.limit / 8);
        Arc::new(Self { sources: Mutex::default(), share: context.processors.share(), room })
    }

    /// The inbox hears when there is a snapshot that has all that this member has applied so far, and of each
    /// later one.
    pub fn follow(self: &Arc<Self>, link: &Link, path: Path, inbox: &Arc<Inbox>) -> Following {
        let mut sources = self.sources.lock();
        let source = match sources.entry((link.id().generation, path.clone())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(self.start(link, path)).clone(),
        };
        let mut published = source.published.lock();
        let awaited = source.changes.load(SeqCst);
        published.awaited = awaited;
        published.followers.insert(Arc::as_ptr(inbox).addr(), inbox.clone());
        if published.shown >= awaited {
            inbox.put(&source.path);
        }
        drop(published);
        Following { catalog: self.clone(), source, inbox: inbox.clone(), awaited }
    }

    fn start(self: &Arc<Self>, link: &Link, path: Path) -> Arc<Source> {
        let source = Arc::new(Source {
            path,
            link: link.clone(),
            changes: AtomicU64::new(1),
            changed: Notify::new(),
            published: Mutex::default(),
            abandoned: CancellationToken::new(),
        });
        let (catalog, followed) = (self.clone(), source.clone());
        self.share.spawn(async move {
            let topic = Topic::Subtree(followed.path.clone());
            followed.link.read(|view| view.watch(topic.clone(), followed.clone()));
            followed.abandoned.run_until_cancelled(catalog.keep_current(&followed)).await;
            followed.link.unwatch(&topic, &*followed);
        });
        source
    }

    async fn keep_current(&self, source: &Source) {
        loop {
            let changes = source.changes.load(SeqCst);
            let (snapshot, is_new) = self.read(source).await;
            let children = snapshot.child_count();
            let followers = source.publish(snapshot, is_new, changes);
            let mut slice = self.share.time_slice();
            for some in followers.chunks(64) {
                some.iter().for_each(|inbox| inbox.put(&source.path));
                slice.share().await;
            }
            let pause = PAUSE_PER_ITEM * (children + followers.len()) as u32;
            drop(followers);
            tokio::time::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
            while source.changes.load(SeqCst) == changes {
                source.changed.notified().await;
            }
        }
    }

    /// The last snapshot stays, with its encodings, unless this one differs from it.
    async fn read(&self, source: &Source) -> (Arc<Snapshot>, bool) {
        let weight = source.link.read(|view| Snapshot::weight_to_read(view.state(), &source.path));
        let state = source.link.read(|view| view.state().clone());
        let last = source.published.lock().snapshot.clone();
        let (path, room) = (source.path.clone(), self.room.clone());
        let read = move || {
            let snapshot = Snapshot::read(&state, path, room);
            match last.filter(|last| last.shows_the_same_as(&snapshot)) {
                Some(last) => (last, false),
                None => (Arc::new(snapshot), true),
            }
        };
        self.share.by_weight(weight, read).await
    }
}

impl Source {
    /// Gives those who must be told.
    fn publish(&self, snapshot: Arc<Snapshot>, is_new: bool, changes: u64) -> Vec<Arc<Inbox>> {
        let mut published = self.published.lock();
        let was_awaited = published.shown < published.awaited;
        published.shown = changes;
        let replaced = published.snapshot.replace(snapshot);
        let followers =
            if is_new || was_awaited { published.followers.values().cloned().collect() } else { Vec::new() };
        drop((published, replaced));
        followers
    }
}

impl Watcher for Source {
    fn changed(self: Arc<Self>, _: &StateView<'_>) {
        self.changes.fetch_add(1, SeqCst);
        self.changed.notify_one();
    }
}

impl Following {
    /// `None` until there is one that is no older than this interest.
    pub fn snapshot(&self) -> Option<Arc<Snapshot>> {
        let published = self.source.published.lock();
        published.snapshot.clone().filter(|_| published.shown >= self.awaited)
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        let Source { path, link, published, abandoned, .. } = &*self.source;
        let mut sources = self.catalog.sources.lock();
        let followers = &mut published.lock().followers;
        followers.remove(&Arc::as_ptr(&self.inbox).addr());
        if followers.is_empty() {
            sources.remove(&(link.id().generation, path.clone()));
            abandoned.cancel();
        }
        self.inbox.changed.lock().remove(path);
    }
}
