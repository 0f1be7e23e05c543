//! The one wait loop, which serves every hold.
//!
//! It has no task of its own. It evaluates the claim and sets its watch in one step, inside the apply
//! loop, so a hand-off is answered by the very entry that causes it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use latchd_core::{
    Attachment, Caller, Command, Error, Event, Hold, HoldId, Loans, RequestId, State, Step, Write, Zxid,
};
use latchd_proto::v1::reply::Kind;
use latchd_recipes::{Plan, Recipe, Verdict, oversight, reused_id};
use latchd_replica::{Topic, View, Watcher};
use parking_lot::Mutex;
use prost::Message;
use smallvec::SmallVec;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::call::{Call, Flow};
use super::channel::{Channel, OpenCall};
use super::hold_metrics::HoldMetrics;

/// What a service gives the loop.
pub(super) struct Claiming<R: Recipe, M> {
    pub recipe: R,
    /// `None` waits for ever.
    pub wait_ms: Option<u64>,
    pub reply: fn(R::Grant, HoldId) -> M,
}

enum Phase {
    New,
    Waiting { on: Option<Topic>, exchanging: bool, _timer: Option<AbortOnDropHandle<()>> },
    Held { since: Instant, asked: bool },
    Over,
}

struct Progress {
    phase: Phase,
    /// The hold itself, and each of the nodes that it had at `as_of`.
    own_topics: SmallVec<Topic, 2>,
    as_of: Zxid,
}

struct Waiter<R: Recipe, M> {
    claiming: Claiming<R, M>,
    channel: Arc<Channel>,
    call: u64,
    request_bytes: usize,
    by: Attachment,
    hold: HoldId,
    arrived: Instant,
    metrics: Arc<HoldMetrics>,
    progress: Mutex<Progress>,
}

pub(super) fn start<R: Recipe, M: Message + 'static>(
    call: &Call<'_>,
    claiming: Claiming<R, M>,
    metrics: &Arc<HoldMetrics>,
) -> Result<Flow, Error> {
    let (by, id, arrived, metrics) = (call.session()?, call.id, call.arrived, metrics.clone());
    let request_bytes = call.request.len();
    Ok(call.submit(call.write_of(claiming.recipe.plan())?, move |channel, view, outcome| {
        match outcome.map_err(Error::from).and_then(|committed| committed.hold.ok_or_else(reused_id)) {
            Ok(hold) => {
                let progress =
                    Progress { phase: Phase::New, own_topics: SmallVec::new(), as_of: Zxid(0) }.into();
                Arc::new(Waiter {
                    claiming,
                    channel: channel.clone(),
                    call: id,
                    request_bytes,
                    by,
                    hold,
                    arrived,
                    metrics,
                    progress,
                })
                .begin(view);
            }
            // The request was sent before, and has no hold now.
            Err(Error::Forgotten) => channel.finish(id, Err::<(), _>(Error::NotAcquired)),
            Err(error) => channel.finish(id, Err::<(), _>(error)),
        }
    }))
}

impl<R: Recipe, M: Message + 'static> Waiter<R, M> {
    fn begin(self: Arc<Self>, view: &View<'_>) {
        let progress = &mut *self.progress.lock();
        match self.channel.keep_open(self.call, self.clone()) {
            Ok(()) => self.look(progress, view),
            Err(full @ Error::Limit(_)) => self.withdraw(progress, full),
            Err(_) => self.abandon(progress),
        }
    }

    fn look(self: &Arc<Self>, progress: &mut Progress, view: &View<'_>) {
        let state = view.state();
        let hold = match (
            state.attached(self.by).and_then(|_| state.hold(self.by.session, self.hold)),
            &progress.phase,
        ) {
            (_, Phase::Over) => return,
            (Ok(hold), _) => hold,
            (Err(Error::NotHolder), Phase::Held { .. }) => return self.finish(progress, Ok(())),
            (Err(Error::NotHolder), _) => return self.finish(progress, Err(Error::NotAcquired)),
            (Err(error), _) => return self.finish(progress, Err(error)),
        };
        self.watch_own(progress, view, hold);
        let recipe = &self.claiming.recipe;
        let verdict = match (state.check_whole(hold), &progress.phase) {
            (Ok(()), Phase::Held { .. }) => return self.pass_on_asking(progress, state, hold),
            // The rest of a granted hold stays until it is released: its holder may still be at work.
            // One that is broken at the first look was sent before, and may have been granted then.
            (Err(lost), Phase::Held { .. } | Phase::New) => return self.finish(progress, Err(lost)),
            (Err(_), Phase::Waiting { .. }) if recipe.rejoins() => {
                Ok(Verdict::Exchange(recipe.plan().into_vec()))
            }
            (whole, _) => whole.and_then(|()| recipe.evaluate(state.view(&self.channel.caller), hold)),
        };
        match verdict {
            Ok(Verdict::Granted(grant)) => {
                self.grant(progress, grant);
                self.pass_on_asking(progress, state, hold);
            }
            Ok(Verdict::Exchange(steps)) => self.exchange(progress, steps.into(), view),
            Ok(_) if self.claiming.wait_ms == Some(0) => self.withdraw(progress, Error::NotAcquired),
            Ok(Verdict::WaitFor(path)) => self.wait(progress, Some(Topic::Node(path)), view),
            Ok(Verdict::WaitBelow(path)) => self.wait(progress, Some(Topic::Children(path)), view),
            // Likewise one that was sent before, and whose caller may no longer look.
            Err(Error::NoAuth { path, .. })
                if matches!(progress.phase, Phase::New) && hold.committed.zxid != state.zxid() =>
            {
                self.finish(progress, Err(Error::Lost(path)))
            }
            Err(error) => self.withdraw(progress, error),
        }
    }

    fn watch_own(self: &Arc<Self>, progress: &mut Progress, view: &View<'_>, hold: &Hold) {
        if std::mem::replace(&mut progress.as_of, hold.committed.zxid) != hold.committed.zxid {
            progress.own_topics.drain(..).for_each(|topic| view.unwatch(&topic, &**self));
            progress.own_topics.extend(
                hold.nodes().cloned().map(Topic::Node).chain([Topic::Hold(self.by.session, self.hold)]),
            );
            progress.own_topics.iter().for_each(|topic| view.watch(topic.clone(), self.clone()));
        }
    }

    fn wait(self: &Arc<Self>, progress: &mut Progress, topic: Option<Topic>, view: &View<'_>) {
        if let Phase::Waiting { on, .. } = &mut progress.phase {
            std::mem::replace(on, topic.clone()).inspect(|earlier| view.unwatch(earlier, &**self));
        } else {
            let timer = self
                .claiming
                .wait_ms
                .map(|wait_ms| AbortOnDropHandle::new(tokio::spawn(self.clone().time_out(wait_ms))));
            progress.phase = Phase::Waiting { on: topic.clone(), exchanging: false, _timer: timer };
            self.metrics.waiters.increment(1);
            self.channel.send(self.call, Kind::Waiting, &(), 0);
        }
        topic.into_iter().for_each(|topic| view.watch(topic, self.clone()));
    }

    fn exchange(self: &Arc<Self>, progress: &mut Progress, steps: Plan, view: &View<'_>) {
        self.wait(progress, None, view);
        let Phase::Waiting { exchanging: exchanging @ false, .. } = &mut progress.phase else { return };
        *exchanging = true;
        if let Err(full) = self.channel.link.room_in_tree()
            && steps.iter().any(Step::grows)
        {
            return self.withdraw(progress, full);
        }
        let (caller, by, waiter) = (self.channel.caller.clone(), Some(self.by), self.clone());
        let write = Write { caller, by, request: None, answered_below: RequestId(0), steps };
        self.channel.link.submit_unchecked(
            Command::Exchange { write, hold: self.hold, since: progress.as_of },
            move |view, outcome| {
                let progress = &mut *waiter.progress.lock();
                if let Phase::Waiting { exchanging, .. } = &mut progress.phase {
                    *exchanging = false;
                    match outcome {
                        Ok(_) => waiter.look(progress, view),
                        Err(failed) => waiter.withdraw(progress, failed.error),
                    }
                }
            },
        );
    }

    async fn time_out(self: Arc<Self>, wait_ms: u64) {
        tokio::time::sleep(Duration::from_millis(wait_ms).saturating_sub(self.arrived.elapsed())).await;
        let progress = &mut *self.progress.lock();
        if matches!(progress.phase, Phase::Waiting { .. }) {
            self.withdraw(progress, Error::NotAcquired);
        }
    }

    fn grant(&self, progress: &mut Progress, grant: R::Grant) {
        let since = Instant::now();
        self.enter(progress, Phase::Held { since, asked: false });
        self.metrics.holders.increment(1);
        self.metrics.wait_seconds.record(since - self.arrived);
        self.channel.send(self.call, Kind::Item, &(self.claiming.reply)(grant, self.hold), 0);
    }

    fn pass_on_asking(&self, progress: &mut Progress, state: &State, hold: &Hold) {
        let is_asked = |node| state.view(&Caller::SERVER).read(node).is_ok_and(oversight::is_asked);
        if let Phase::Held { asked: asked @ false, .. } = &mut progress.phase
            && hold.nodes().any(is_asked)
        {
            *asked = true;
            self.channel.send(self.call, Kind::Asked, &(), 0);
        }
    }

    fn finish(&self, progress: &mut Progress, result: Result<(), Error>) {
        if let Phase::Held { since, .. } = progress.phase {
            self.metrics.hold_seconds.record(since.elapsed());
        }
        self.enter(progress, Phase::Over);
        self.channel.forget(self.call);
        self.channel.finish(self.call, result);
    }

    /// The caller hears of the failure only once the claim is gone.
    fn withdraw(&self, progress: &mut Progress, why: Error) {
        self.enter(progress, Phase::Over);
        self.channel.forget(self.call);
        let (channel, call) = (self.channel.clone(), self.call);
        let release = Command::unnumbered_release(self.by, self.hold, Loans::Return);
        self.channel.link.submit_unchecked(release, move |_, outcome| {
            let detached = outcome
                .err()
                .map(Error::from)
                .filter(|error| !matches!(error, Error::NotHolder | Error::Lost(_)));
            channel.finish(call, Err::<(), _>(detached.unwrap_or(why)));
        });
    }

    /// The call is gone. Its hold stays with the session, unless nobody could ever release it.
    fn abandon(&self, progress: &mut Progress) {
        if !matches!(progress.phase, Phase::Over) && self.channel.withdraw_on_close.load(Ordering::Acquire) {
            self.withdraw(progress, Error::NotAcquired);
        }
        self.enter(progress, Phase::Over);
    }

    fn enter(&self, progress: &mut Progress, next: Phase) {
        match std::mem::replace(&mut progress.phase, next) {
            Phase::Waiting { on, .. } => {
                on.inspect(|topic| self.channel.link.unwatch(topic, self));
                self.metrics.waiters.decrement(1);
            }
            Phase::Held { .. } => self.metrics.holders.decrement(1),
            Phase::New | Phase::Over => {}
        }
        if matches!(progress.phase, Phase::Over) {
            progress.own_topics.drain(..).for_each(|topic| self.channel.link.unwatch(&topic, self));
        }
    }
}

impl<R: Recipe, M: Message + 'static> Watcher for Waiter<R, M> {
    fn changed(self: Arc<Self>, view: &View<'_>, _: &[&Event]) {
        self.look(&mut self.progress.lock(), view);
    }
}

impl<R: Recipe, M: Message + 'static> OpenCall for Waiter<R, M> {
    fn close(&self) {
        self.abandon(&mut self.progress.lock());
    }

    fn kept_bytes(&self) -> usize {
        self.request_bytes
    }
}
