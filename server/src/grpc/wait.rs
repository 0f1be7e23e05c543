//! Drives a [`Waiter`] for a gRPC call: its watches, its timer, its replies and its metrics.
//!
//! It has no task of its own. It runs inside the apply loop, so a hand-off is answered by the very entry that
//! causes it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use latchd_core::{Error, HoldId, LinkId};
use latchd_proto::v1::reply::Kind;
use latchd_recipes::waiter::{Action, Cleanup, Driver, Input, Request, Waiter, first_command, hold_of};
use latchd_recipes::{Recipe, reused_id};
use latchd_replica::{StateView, Watcher};
use parking_lot::Mutex;
use prost::Message;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::call::{Call, Flow};
use super::channel::{Channel, OpenCall};
use super::hold_metrics::HoldMetrics;

/// A request for a hold, as its service has decoded it.
pub(super) struct Acquire<R: Recipe, M> {
    pub recipe: R,
    /// `None` waits for ever.
    pub wait_ms: Option<u64>,
    pub reply: fn(R::Grant, HoldId) -> M,
}

/// About what a call that holds takes.
const HOLDING_BYTES: usize = 170;
/// And for each node that it watches.
const NODE_BYTES: usize = 64;

/// What a call needs only until its grant. A member may have millions that hold.
struct Asking<R: Recipe, M> {
    arrived: Instant,
    wait_ms: Option<u64>,
    reply: fn(R::Grant, HoldId) -> M,
    timer: Option<AbortOnDropHandle<()>>,
}

/// Which gauge counts the call.
enum Counted<R: Recipe, M> {
    New(Box<Asking<R, M>>),
    Waiting(Box<Asking<R, M>>),
    Holding { since: Instant },
    Over,
}

struct Progress<R: Recipe, M> {
    waiter: Waiter<R>,
    counted: Counted<R, M>,
}

struct WaitingCall<R: Recipe, M> {
    channel: Arc<Channel>,
    id: u64,
    request_bytes: u32,
    /// How many its hold began with.
    nodes: u32,
    metrics: Arc<HoldMetrics>,
    /// Locked after the state, and before the watch table and the channel. It stays locked while a step's actions
    /// are carried out, so that a `close` from another thread cannot leave a watch behind.
    progress: Mutex<Progress<R, M>>,
}

impl Driver for Channel {
    fn unary_link(&self) -> Option<LinkId> {
        self.owes_answer.load(Ordering::Acquire).then(|| self.link.id())
    }

    fn room_in_tree(&self) -> Result<(), Error> {
        self.link.room_in_tree()
    }

    fn random(&self) -> u64 {
        rand::random()
    }
}

pub(super) fn start<R: Recipe, M: Message + 'static>(
    call: &Call<'_>,
    Acquire { recipe, wait_ms, reply }: Acquire<R, M>,
    metrics: &Arc<HoldMetrics>,
) -> Result<Flow, Error> {
    let Call { channel, id, arrived, .. } = *call;
    let by = call.session()?;
    let wait_ms = call.earlier_wait.left_of(wait_ms);
    let write = call.write_as(channel.caller.clone(), recipe.plan())?;
    let (attempt, command) = first_command(&recipe, write, channel.link.cluster_version(), &**channel);
    let caller = channel.caller.clone();
    let request = Request { recipe, caller, by, has_id: id != 0, is_out_of_time: wait_ms == Some(0) };
    let request_bytes = call.request.len() as u32;
    let metrics = metrics.clone();
    Ok(call.submit(command, move |channel, view, outcome| match hold_of(outcome) {
        // The stream has sent the request twice, and the first copy's answer serves both.
        Ok(_) if channel.is_ending(id) => {}
        Ok(hold) => {
            let nodes = view.state().hold(by.session, hold).map_or(1, |hold| hold.nodes().count() as u32);
            let waiter = Waiter::new(request, hold, attempt, view.state());
            let counted = Counted::New(Box::new(Asking { arrived, wait_ms, reply, timer: None }));
            let progress = Mutex::new(Progress { waiter, counted });
            let channel = channel.clone();
            Arc::new(WaitingCall { channel, id, request_bytes, nodes, metrics, progress }).begin(view);
        }
        Err(error) => channel.finish(id, Err::<(), _>(error)),
    }))
}

impl<R: Recipe, M: Message + 'static> WaitingCall<R, M> {
    fn begin(self: Arc<Self>, view: &StateView<'_>) {
        let progress = &mut *self.progress.lock();
        if progress.waiter.has_reused_id(view.state()) {
            self.cancel(progress);
            return self.channel.finish(self.id, Err::<(), _>(reused_id()));
        }
        match self.channel.keep_open(self.id, self.clone()) {
            Ok(()) => self.step(progress, Input::Changed, view),
            Err(full @ Error::Limit(_)) => self.step(progress, Input::Refused(full), view),
            Err(_) => self.cancel(progress),
        }
    }

    fn step(self: &Arc<Self>, progress: &mut Progress<R, M>, input: Input, view: &StateView<'_>) {
        for action in progress.waiter.step(input, view.state(), &*self.channel) {
            match action {
                Action::Watch(topic) => view.watch(topic, self.clone()),
                Action::Unwatch(topic) => view.unwatch(&topic, &**self),
                Action::Submit(command) => {
                    let call = self.clone();
                    self.channel.link.submit_unchecked(command, self.nodes as usize, move |view, outcome| {
                        let applied = Input::Applied(outcome.map(drop).map_err(Error::from));
                        call.step(&mut call.progress.lock(), applied, view);
                    });
                }
                Action::Waiting => {
                    if let Some(mut asking) = self.stop_asking(progress) {
                        let time_out = |wait_ms| {
                            self.channel.share.spawn(self.clone().time_out(asking.arrived, wait_ms))
                        };
                        asking.timer = asking.wait_ms.map(time_out).map(AbortOnDropHandle::new);
                        self.count_as(progress, Counted::Waiting(asking));
                    }
                    self.channel.send(self.id, Kind::Waiting, &());
                }
                Action::Granted(grant) => {
                    let Some(asking) = self.stop_asking(progress) else { continue };
                    let since = Instant::now();
                    self.metrics.wait_seconds.record(since - asking.arrived);
                    self.count_as(progress, Counted::Holding { since });
                    self.channel.send(self.id, Kind::Item, &(asking.reply)(grant, progress.waiter.hold()));
                }
                Action::Asked => self.channel.send(self.id, Kind::Asked, &()),
                Action::CleanUp(cleanup) => self.clean_up(cleanup),
                Action::Finished(result) => {
                    if let Counted::Holding { since } = progress.counted {
                        self.metrics.hold_seconds.record(since.elapsed());
                    }
                    self.count_as(progress, Counted::Over);
                    self.channel.forget(self.id);
                    self.channel.finish(self.id, result);
                }
            }
        }
    }

    async fn time_out(self: Arc<Self>, arrived: Instant, wait_ms: u64) {
        tokio::time::sleep(Duration::from_millis(wait_ms).saturating_sub(arrived.elapsed())).await;
        self.channel.link.read(|view| self.step(&mut self.progress.lock(), Input::TimedOut, view));
    }

    fn cancel(&self, progress: &mut Progress<R, M>) {
        self.count_as(progress, Counted::Over);
        self.clean_up(progress.waiter.cancel(&*self.channel));
    }

    fn clean_up(&self, Cleanup { unwatch, submit }: Cleanup) {
        unwatch.iter().for_each(|topic| self.channel.link.unwatch(topic, self));
        if let Some(command) = submit {
            self.channel.link.submit_unchecked(command, self.nodes as usize, |_, _| {});
        }
    }

    fn stop_asking(&self, progress: &mut Progress<R, M>) -> Option<Box<Asking<R, M>>> {
        match self.count_as(progress, Counted::Over) {
            Counted::New(asking) | Counted::Waiting(asking) => Some(asking),
            Counted::Holding { .. } | Counted::Over => None,
        }
    }

    /// Gives what it was counted as.
    fn count_as(&self, progress: &mut Progress<R, M>, next: Counted<R, M>) -> Counted<R, M> {
        let gauge = |counted: &Counted<R, M>| match counted {
            Counted::Waiting(_) => Some(&self.metrics.waiters),
            Counted::Holding { .. } => Some(&self.metrics.holders),
            Counted::New(_) | Counted::Over => None,
        };
        gauge(&progress.counted).inspect(|before| before.decrement(1));
        gauge(&next).inspect(|now| now.increment(1));
        std::mem::replace(&mut progress.counted, next)
    }
}

impl<R: Recipe, M: Message + 'static> Watcher for WaitingCall<R, M> {
    fn changed(self: Arc<Self>, view: &StateView<'_>) {
        self.step(&mut self.progress.lock(), Input::Changed, view);
    }
}

impl<R: Recipe, M: Message + 'static> OpenCall for WaitingCall<R, M> {
    fn close(&self) {
        self.cancel(&mut self.progress.lock());
    }

    fn is_ending(&self) -> bool {
        self.progress.lock().waiter.is_withdrawing()
    }

    fn kept_bytes(&self) -> usize {
        HOLDING_BYTES + NODE_BYTES * self.nodes as usize + self.request_bytes as usize
    }
}

#[test]
fn a_call_that_holds_a_lock_fits_an_allocation_of_128_bytes() {
    assert!(size_of::<([usize; 2], WaitingCall<latchd_recipes::lock::Lock, ()>)>() <= 128);
}
