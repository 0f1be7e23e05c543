//! A streaming read that goes on across connections and sessions, with no gap and no repeat.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use latchd_proto::Method;
use prost::Message;
use tokio::sync::mpsc;

use super::Engine;
use super::call::{Call, Listener};
use crate::error::{Error, ErrorKind, Result};

/// With this much unread, the server is told to stop until the consumer has caught up.
const MAX_UNREAD_BYTES: usize = 8 << 20;
/// The most that one state or one change may take.
const MAX_UNFINISHED_BYTES: usize = 1 << 30;

enum Delivery {
    Item(Vec<u8>),
    /// The call was dropped because the consumer lagged. This resumes it.
    Paused(Box<Feed>),
    End(Result<()>),
}

fn cost(item: &[u8]) -> usize {
    item.len() + size_of::<Delivery>()
}

/// The engine's end of a subscription.
pub struct Feed {
    deliveries: mpsc::UnboundedSender<Delivery>,
    unread_bytes: Arc<AtomicUsize>,
    resume_after: u64,
    /// Items that a resumed call would send again, so they wait for the one with a zxid.
    unfinished: Vec<Vec<u8>>,
    unfinished_bytes: usize,
}

impl Feed {
    pub fn resume_after(&self) -> u64 {
        self.resume_after
    }

    pub fn forget_unfinished(&mut self) {
        self.unfinished.clear();
        self.unfinished_bytes = 0;
    }

    /// Gives the feed back while it wants more.
    pub fn receive(mut self: Box<Self>, item: &[u8], zxid: u64) -> Option<Box<Self>> {
        // A copy, since a slice would keep the whole message of all calls alive.
        self.unfinished.push(item.to_vec());
        self.unfinished_bytes += cost(item);
        if self.unfinished_bytes > MAX_UNFINISHED_BYTES {
            let message = format!("the watched state is over {} GiB: watch less", MAX_UNFINISHED_BYTES >> 30);
            self.end(Err(Error::rejected(ErrorKind::TooLarge, message)));
            return None;
        }
        if zxid == 0 {
            return Some(self);
        }
        self.resume_after = zxid;
        if self.deliver() > MAX_UNREAD_BYTES {
            drop(self.deliveries.clone().send(Delivery::Paused(self)));
            return None;
        }
        Some(self)
    }

    pub fn end(mut self, result: Result<()>) {
        if result.is_ok() {
            self.deliver();
        }
        drop(self.deliveries.send(Delivery::End(result)));
    }

    /// Returns how much was unread before.
    fn deliver(&mut self) -> usize {
        let unread = self.unread_bytes.fetch_add(mem::take(&mut self.unfinished_bytes), Ordering::Relaxed);
        for item in self.unfinished.drain(..) {
            drop(self.deliveries.send(Delivery::Item(item)));
        }
        unread
    }
}

type Fold<T> = Box<dyn FnMut(&[u8]) -> Result<Option<T>> + Send + Sync>;

/// A stream of updates. It survives reconnects and expired sessions, and waits through an outage.
/// Dropping it unsubscribes.
#[must_use = "dropping a subscription ends it"]
pub struct Subscription<T> {
    engine: Arc<Engine>,
    id: Option<u64>,
    method: &'static str,
    request: Bytes,
    deliveries: mpsc::UnboundedReceiver<Delivery>,
    unread_bytes: Arc<AtomicUsize>,
    fold: Fold<T>,
    first: Option<Box<T>>,
}

impl Engine {
    /// Returns once the first update is there, so that a refusal shows here and nothing later is missed.
    /// `fold` gives nothing for a message that is only a part of an update.
    pub(crate) async fn subscribe<M: Method, T>(
        self: &Arc<Self>,
        request: M,
        mut fold: impl FnMut(M::Response) -> Option<T> + Send + Sync + 'static,
    ) -> Result<Subscription<T>> {
        let (sender, deliveries) = mpsc::unbounded_channel();
        let mut subscription = Subscription {
            engine: self.clone(),
            id: None,
            method: M::NAME,
            request: request.encode_to_vec().into(),
            deliveries,
            unread_bytes: Arc::default(),
            fold: Box::new(move |item| Ok(fold(M::Response::decode(item)?))),
            first: None,
        };
        subscription.send(Box::new(Feed {
            deliveries: sender,
            unread_bytes: subscription.unread_bytes.clone(),
            resume_after: 0,
            unfinished: Vec::new(),
            unfinished_bytes: 0,
        }));
        subscription.first = Some(Box::new(subscription.next().await?));
        Ok(subscription)
    }
}

impl<T> Subscription<T> {
    /// Waits for the next update. After an error there are no more.
    pub async fn next(&mut self) -> Result<T> {
        StreamExt::next(self)
            .await
            .unwrap_or_else(|| Err(Error::rejected(ErrorKind::Closed, "the subscription is over")))
    }

    fn send(&mut self, feed: Box<Feed>) {
        let call = Call {
            method: self.method,
            request: self.request.clone(),
            listener: Listener::Subscription(feed),
        };
        self.id = self.engine.shared.state().submit(call);
    }
}

impl<T> Stream for Subscription<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        if let Some(first) = self.first.take() {
            return Poll::Ready(Some(Ok(*first)));
        }
        loop {
            match ready!(self.deliveries.poll_recv(context)) {
                Some(Delivery::Item(item)) => {
                    self.unread_bytes.fetch_sub(cost(&item), Ordering::Relaxed);
                    if let Some(update) = (self.fold)(&item).transpose() {
                        return Poll::Ready(Some(update));
                    }
                }
                Some(Delivery::Paused(feed)) => self.send(feed),
                Some(Delivery::End(Err(error))) => return Poll::Ready(Some(Err(error))),
                Some(Delivery::End(Ok(()))) | None => return Poll::Ready(None),
            }
        }
    }
}

impl<T> Drop for Subscription<T> {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.engine.shared.state().unsubscribe(id);
        }
    }
}

impl<T> fmt::Debug for Subscription<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Subscription").field(&self.method).finish()
    }
}
