//! A streaming read that goes on across connections and sessions, with no gap and no repeat.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use latchd_proto::Method;
use prost::Message;
use tokio::sync::mpsc;

use super::call::{Call, Listener};
use super::feed::{Delivery, Feed, cost};
use super::handle::Engine;
use crate::error::{Error, ErrorKind, Result};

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
        fold: impl FnMut(M::Response) -> Option<T> + Send + Sync + 'static,
    ) -> Result<Subscription<T>> {
        let mut subscription = self.begin_subscription(request, fold);
        let first = subscription.next().await?;
        Ok(subscription.starting_with(first))
    }

    /// `subscribe`, without the wait.
    pub(crate) fn begin_subscription<M: Method, T>(
        self: &Arc<Self>,
        request: M,
        mut fold: impl FnMut(M::Response) -> Option<T> + Send + Sync + 'static,
    ) -> Subscription<T> {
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
        subscription
    }
}

impl<T> Subscription<T> {
    /// Waits for the next update. After an error there are no more.
    pub async fn next(&mut self) -> Result<T> {
        StreamExt::next(self)
            .await
            .unwrap_or_else(|| Err(Error::rejected(ErrorKind::Closed, "the subscription is over")))
    }

    pub(crate) fn starting_with(mut self, first: T) -> Self {
        self.first = Some(Box::new(first));
        self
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
