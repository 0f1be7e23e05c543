//! Config subscriptions, and this member's record of what each was last sent.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use latchd_core::{Data, Error, Event, EventKind, Path, Topic, TreeView, Zxid};
use latchd_proto::v1::{
    self, Revision, SubscribeRequest, SubscribeResponse, SubscribersRequest, SubscribersResponse,
};
use latchd_recipes::gray::Subscriber;
use latchd_recipes::{config, gray};
use parking_lot::Mutex;
use prost::Message;

use super::config::shared_revision;
use crate::grpc::feed::{Change, Feed, Start};
use crate::grpc::paging::{self, PAGE_ITEMS};
use crate::grpc::payload::{Value, WithField};
use crate::grpc::routes::Routes;

/// A subscriber's id and labels are kept for as long as it subscribes.
const REQUEST_BYTES: usize = 8 << 10;

pub(super) fn add(routes: &mut Routes) {
    let roll = Arc::new(Roll::default());
    let listed = roll.clone();
    routes.read(move |reading, SubscribersRequest { name, after }| {
        let path = config::path(&name)?;
        reading.tree.find(&path)?;
        reading.afford(|| listed.entries.lock().len())?;
        Ok(listed.page(path, after))
    });
    routes.feed(move |call, SubscribeRequest { name, after_zxid, id, labels }| {
        Error::check_size("a subscriber's name, id and labels", call.request.len(), REQUEST_BYTES)?;
        let key = (config::path(&name)?, roll.last_number.fetch_add(1, Ordering::Relaxed) + 1);
        let entry = Arc::new(Entry {
            subscriber: Subscriber { id, labels },
            address: call.caller().address,
            has: Mutex::default(),
        });
        roll.entries.lock().insert(key.clone(), entry.clone());
        Ok(Subscription { roll: roll.clone(), key, entry, after_zxid, gray: None })
    });
}

#[derive(Default)]
struct Roll {
    entries: Mutex<BTreeMap<(Path, u64), Arc<Entry>>>,
    last_number: AtomicU64,
}

struct Entry {
    subscriber: Subscriber,
    address: Option<IpAddr>,
    /// The revision, and whether it is gray.
    has: Mutex<(i32, bool)>,
}

impl Roll {
    fn page(&self, path: Path, after: u64) -> SubscribersResponse {
        let entries = self.entries.lock();
        let later =
            entries.range((Bound::Excluded((path.clone(), after)), Bound::Included((path, u64::MAX))));
        let described = later.map(|((_, number), entry)| {
            let Subscriber { id, labels } = entry.subscriber.clone();
            let (revision, gray) = *entry.has.lock();
            let address = entry.address.map(|address| address.to_string()).unwrap_or_default();
            (*number, v1::Subscriber { id, labels, address, revision, gray })
        });
        let size = |(_, subscriber): &(u64, v1::Subscriber)| subscriber.encoded_len();
        let (page, next) = paging::page_and_next(described, PAGE_ITEMS, size, |(number, _)| *number);
        SubscribersResponse {
            subscribers: page.into_iter().map(|(_, subscriber)| subscriber).collect(),
            next,
        }
    }
}

struct Subscription {
    roll: Arc<Roll>,
    key: (Path, u64),
    entry: Arc<Entry>,
    after_zxid: u64,
    /// The gray value that it has. Null if it may have one that this stream did not send.
    gray: Option<Data>,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.roll.entries.lock().remove(&self.key);
    }
}

type Update = WithField<SubscribeResponse, WithField<Revision, Value>>;

impl Subscription {
    fn update(&self, current: Option<latchd_core::Revision>, gap: bool) -> Update {
        const CURRENT: u32 = 1;
        let is_gray = self.gray.is_some();
        *self.entry.has.lock() =
            current.as_ref().map(|current| (current.version.0, is_gray)).unwrap_or_default();
        WithField::new(
            SubscribeResponse { current: None, gap },
            CURRENT,
            current.map(|current| shared_revision(current, is_gray)),
        )
    }

    fn published(&mut self, current: Option<latchd_core::Revision>) -> Update {
        self.gray = None;
        self.update(current, false)
    }

    fn present(&mut self, tree: TreeView<'_>, gap: bool) -> Result<Update, Error> {
        let in_gray = gray::release_for(tree, &self.key.0, &self.entry.subscriber)?;
        self.gray = in_gray.as_ref().map(|in_gray| in_gray.data.clone());
        Ok(self.update(in_gray.or(config::current(tree, &self.key.0)?), gap))
    }

    /// The present value, if a gray release makes that another than the one that it has.
    fn correction(&mut self, tree: TreeView<'_>) -> Result<Option<Update>, Error> {
        let had = self.gray.clone();
        let present = self.present(tree, false)?;
        Ok((had != self.gray).then_some(present))
    }
}

impl Feed for Subscription {
    type Item = Update;

    fn topics(&self) -> Vec<Topic> {
        vec![Topic::Node(self.key.0.clone())]
    }

    fn resume_after(&self) -> Option<Zxid> {
        (self.after_zxid != 0).then_some(Zxid(self.after_zxid))
    }

    fn missed(&mut self, tree: TreeView<'_>, zxid: Zxid) -> Result<Option<Vec<Update>>, Error> {
        self.present(tree, false)?;
        if gray::changed_after(tree, &self.key.0, zxid)? {
            self.gray = Some(Data::NULL);
        }
        let Some(published) = config::published_after(tree, &self.key.0, zxid)? else { return Ok(None) };
        let mut missed: Vec<_> =
            published.into_iter().map(|revision| self.published(Some(revision))).collect();
        missed.extend(self.correction(tree)?);
        Ok(Some(missed))
    }

    fn page(&mut self, tree: TreeView<'_>, start: &Start) -> Result<(Update, Option<String>), Error> {
        Ok((self.present(tree, *start == Start::AfterGap)?, None))
    }

    /// Only the last change of a transaction was ever visible.
    fn changed(
        &mut self,
        tree: TreeView<'_>,
        Change { events: changes, .. }: Change<'_>,
    ) -> Result<impl IntoIterator<Item = Update>, Error> {
        changes.iter().try_for_each(|change| tree.require_read(change))?;
        let has_news = |change: &&&Event| match change.kind {
            EventKind::AclChanged => false,
            // It only leads to other names.
            EventKind::Created => !change.data.is_null() || changes.len() > 1,
            EventKind::DataChanged | EventKind::Deleted | EventKind::RecipeStateChanged => true,
        };
        let Some(change) = changes.iter().rfind(has_news) else { return Ok(None) };
        if change.kind != EventKind::RecipeStateChanged {
            return Ok(Some(self.published(change.revision())));
        }
        // In a replay, a later revision may have ended this release.
        let is_latest = tree.find(&self.key.0)?.is_some_and(|node| node.mzxid == change.stat.mzxid);
        if is_latest { self.correction(tree) } else { Ok(None) }
    }
}
