//! Config subscriptions, each of which is on this member's roll while it lasts.

use std::sync::Arc;
use std::time::Duration;

use latchd_core::{Error, Event, EventKind, Topic, TreeView, Zxid};
use latchd_proto::v1::{Revision, SubscribeRequest, SubscribeResponse};
use latchd_recipes::gray::Subscriber;
use latchd_recipes::{config, gray};

use super::config::shared_revision;
use crate::budget::Charge;
use crate::grpc::channel::Channel;
use crate::grpc::feed::{Change, Feed, Start};
use crate::grpc::payload::{Value, WithField};
use crate::grpc::routes::Routes;
use crate::subscribers::{Entry, LEAST_GRACE, Subscribers, number_of};

/// A subscriber's id and labels are kept for as long as it subscribes.
const REQUEST_BYTES: usize = 8 << 10;
/// About the most that its entry takes beside those, with a rejection.
const ENTRY_BYTES: usize = 1536;
const LABEL_BYTES: usize = 96;

pub(super) fn add(routes: &mut Routes, subscribers: Arc<Subscribers>) {
    routes.feed(move |call, SubscribeRequest { name, after_zxid, id, labels, key }| {
        Error::check_size("a subscriber's name, id and labels", call.request.len(), REQUEST_BYTES)?;
        let channel = call.channel.clone();
        let number = if key.is_empty() { rand::random_range(1..u64::MAX) } else { number_of(&key) };
        let bytes = ENTRY_BYTES + labels.len() * LABEL_BYTES;
        let mut charge = channel.charge();
        charge.set(bytes);
        let (subscriber, address) = (Subscriber { id, labels }, call.caller().address);
        let entry = Entry::new(config::path(&name)?, number, subscriber, address, bytes + call.request.len());
        let session_timeout = (channel.session.attachment())
            .and_then(|by| channel.link.read(|view| Some(view.state().session(by.session)?.timeout)));
        Ok(Subscription {
            subscribers: subscribers.clone(),
            entry: Arc::new(entry),
            is_on_roll: false,
            grace: (!key.is_empty()).then(|| session_timeout.unwrap_or_default().max(LEAST_GRACE)),
            channel,
            after_zxid,
            gray: None,
            _charge: charge,
        })
    });
}

struct Subscription {
    subscribers: Arc<Subscribers>,
    entry: Arc<Entry>,
    is_on_roll: bool,
    /// How long it counts as live once its connection has broken. `None` if it has no key to come back with.
    grace: Option<Duration>,
    channel: Arc<Channel>,
    after_zxid: u64,
    /// The zxid of the gray value that it has. 0 if it may have one that this stream did not send.
    gray: Option<Zxid>,
    _charge: Charge,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let is_cut_off = self.channel.has_ended() && !self.channel.session.is_closing();
        match self.grace.filter(|_| self.is_on_roll && is_cut_off) {
            Some(grace) => self.subscribers.roll.disconnect(&self.entry, grace),
            None => self.subscribers.roll.remove(&self.entry),
        }
    }
}

const CURRENT: u32 = 1;

type Update = WithField<SubscribeResponse, WithField<Revision, Value>>;

impl Subscription {
    fn update(&mut self, current: Option<latchd_core::Revision>, gap: bool) -> Update {
        let is_gray = self.gray.is_some();
        if !std::mem::replace(&mut self.is_on_roll, true) {
            self.subscribers.roll.add(&self.entry);
        }
        self.entry.note_sent(current.as_ref(), is_gray);
        WithField::new(
            SubscribeResponse { gap, ..SubscribeResponse::default() },
            CURRENT,
            current.map(|current| shared_revision(current, is_gray)),
        )
    }

    fn published(&mut self, current: Option<latchd_core::Revision>) -> Update {
        self.gray = None;
        self.update(current, false)
    }

    fn present(&mut self, tree: TreeView<'_>, gap: bool) -> Result<Update, Error> {
        let in_gray = gray::release_for(tree, self.entry.path(), &self.entry.subscriber)?;
        self.gray = in_gray.as_ref().map(|in_gray| in_gray.zxid);
        let current = in_gray.or(config::current(tree, self.entry.path())?);
        Ok(self.update(current, gap))
    }

    /// The present value, if a gray release makes that another than the one that it has.
    fn correction(&mut self, tree: TreeView<'_>) -> Result<Option<Update>, Error> {
        let had = self.gray;
        let present = self.present(tree, false)?;
        Ok((had != self.gray).then_some(present))
    }
}

impl Feed for Subscription {
    type Item = Update;

    fn topics(&self) -> Vec<Topic> {
        vec![Topic::Node(self.entry.path().clone())]
    }

    fn resume_after(&self) -> Option<Zxid> {
        (self.after_zxid != 0).then_some(Zxid(self.after_zxid))
    }

    fn missed(&mut self, tree: TreeView<'_>, zxid: Zxid) -> Result<Option<Vec<Update>>, Error> {
        self.present(tree, false)?;
        if gray::changed_after(tree, self.entry.path(), zxid)? {
            self.gray = Some(Zxid(0));
        }
        let Some(published) = config::published_after(tree, self.entry.path(), zxid)? else {
            return Ok(None);
        };
        let reminder = SubscribeResponse { acknowledge_again: true, ..SubscribeResponse::default() };
        let mut missed = Vec::from_iter(self.grace.map(|_| WithField::new(reminder, CURRENT, None)));
        missed.extend(published.into_iter().map(|revision| self.published(Some(revision))));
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
            return Ok(Some(self.published(change.revision(tree))));
        }
        // In a replay, a later revision may have ended this release.
        let is_latest = tree.find(self.entry.path())?.is_some_and(|node| node.mzxid == change.stat.mzxid);
        if is_latest { self.correction(tree) } else { Ok(None) }
    }
}
