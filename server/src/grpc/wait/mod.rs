//! The one wait loop, which serves every hold.
//!
//! It has no task of its own. It evaluates the claim and sets its watch in one step, inside the apply
//! loop, so a hand-off is answered by the very entry that causes it.

mod attempts;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use latchd_core::{
    Attachment, Attempt, Caller, ClusterVersion, Command, Error, Event, Hold, HoldId, RequestId, State, Step,
    Wait, Write, Zxid,
};
use latchd_proto::v1::reply::Kind;
use latchd_recipes::{Plan, Recipe, Verdict, oversight, reused_id};
use latchd_replica::{Topic, View, Watcher};
use parking_lot::Mutex;
use prost::Message;
use smallvec::SmallVec;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use self::attempts::Standing;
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
    Waiting { on: Option<Topic>, _timer: Option<AbortOnDropHandle<()>> },
    Held { since: Instant, asked: bool },
    Over,
}

struct Progress {
    phase: Phase,
    standing: Standing,
    /// It has logged a command, and looks again when that is applied.
    is_busy: bool,
    is_withdrawing: bool,
    is_out_of_time: bool,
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
    let (request_bytes, link) = (call.request.len(), &call.channel.link);
    let write = call.write_as(call.channel.caller.clone(), claiming.recipe.plan())?;
    let is_unary = call.channel.owes_answer.load(Ordering::Acquire);
    let (attempt, command) = if is_unary && link.cluster_version() >= ClusterVersion::V2 {
        let attempt = Attempt::unary(rand::random());
        (
            attempt,
            Command::Acquire { write, attempt, link: link.id(), granted_if: claiming.recipe.granted_if() },
        )
    } else {
        (Attempt::STREAM, Command::Write(write))
    };
    Ok(call.submit(command, move |channel, view, outcome| {
        match outcome.map_err(Error::from).and_then(|committed| committed.hold.ok_or_else(reused_id)) {
            // The stream has sent the request twice, and the first copy's answer serves both.
            Ok(_) if channel.is_ending(id) => {}
            Ok(hold) => {
                let progress = Mutex::new(Progress {
                    phase: Phase::New,
                    standing: Standing::new(attempt, view.state(), by.session, hold),
                    is_busy: false,
                    is_withdrawing: false,
                    is_out_of_time: claiming.wait_ms == Some(0),
                    own_topics: SmallVec::new(),
                    as_of: Zxid(0),
                });
                let channel = channel.clone();
                Arc::new(Waiter {
                    claiming,
                    channel,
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
        let hold = view.state().hold(self.by.session, self.hold);
        if hold.as_ref().is_ok_and(|hold| !self.claiming.recipe.made(hold)) {
            self.leave(progress);
            return self.channel.finish(self.call, Err::<(), _>(reused_id()));
        }
        match (self.channel.keep_open(self.call, self.clone()), hold) {
            (Ok(()), _) => self.look(progress, view),
            (Err(full @ Error::Limit(_)), Ok(hold)) => self.give_up(progress, hold, full),
            (Err(Error::Limit(_)), Err(_)) => self.finish(progress, Err(Error::NotAcquired)),
            (Err(_), _) => self.leave(progress),
        }
    }

    fn look(self: &Arc<Self>, progress: &mut Progress, view: &View<'_>) {
        let state = view.state();
        let hold = match (
            state.attached(self.by).and_then(|_| state.hold(self.by.session, self.hold)),
            &progress.phase,
        ) {
            (_, Phase::Over) => return,
            _ if progress.is_busy => return,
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
        let wait = state.wait(self.by.session, self.hold);
        let topic = match verdict {
            Ok(Verdict::Granted(grant)) if progress.standing.is_latest(hold) && wait.is_none() => {
                self.grant(progress, grant);
                return self.pass_on_asking(progress, state, hold);
            }
            // The log must say that a caller is told, so that no other copy withdraws the hold afterwards.
            Ok(Verdict::Granted(_)) => return self.adopt(progress, hold, wait, None),
            Ok(Verdict::Exchange(steps)) => return self.exchange(progress, hold, steps.into(), view),
            Ok(Verdict::WaitFor(path)) => Topic::Node(path),
            Ok(Verdict::WaitBelow(path)) => Topic::Children(path),
            Err(error) => return self.give_up(progress, hold, error),
        };
        if wait == Some(Wait::Abandoned) || !progress.standing.was_ever_latest() {
            return self.adopt(progress, hold, wait, self.own_link());
        }
        progress.standing.saw_it_waiting(hold);
        if progress.is_out_of_time {
            self.give_up(progress, hold, Error::NotAcquired);
        } else {
            self.wait(progress, Some(topic), view);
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
            progress.phase = Phase::Waiting { on: topic.clone(), _timer: timer };
            self.metrics.waiters.increment(1);
            self.channel.send(self.call, Kind::Waiting, &(), 0);
        }
        topic.into_iter().for_each(|topic| view.watch(topic, self.clone()));
    }

    fn exchange(self: &Arc<Self>, progress: &mut Progress, hold: &Hold, steps: Plan, view: &View<'_>) {
        self.wait(progress, None, view);
        progress.standing.saw_it_waiting(hold);
        if let Err(full) = self.channel.link.room_in_tree()
            && steps.iter().any(Step::grows)
        {
            return self.give_up(progress, hold, full);
        }
        let (caller, by, waiter) = (self.channel.caller.clone(), Some(self.by), self.clone());
        let write = Write { caller, by, request: None, answered_below: RequestId(0), steps };
        progress.is_busy = true;
        self.channel.link.submit_unchecked(
            Command::Exchange { write, hold: self.hold, since: progress.as_of },
            move |view, outcome| {
                let progress = &mut *waiter.progress.lock();
                progress.is_busy = false;
                match (outcome, view.state().hold(waiter.by.session, waiter.hold), &progress.phase) {
                    (Err(failed), Ok(hold), Phase::Waiting { .. }) => {
                        waiter.give_up(progress, hold, failed.error)
                    }
                    _ => waiter.look(progress, view),
                }
            },
        );
    }

    async fn time_out(self: Arc<Self>, wait_ms: u64) {
        tokio::time::sleep(Duration::from_millis(wait_ms).saturating_sub(self.arrived.elapsed())).await;
        self.channel.link.read(|view| {
            let progress = &mut *self.progress.lock();
            progress.is_out_of_time = true;
            self.look(progress, view);
        });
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
        match (&progress.phase, &result) {
            (Phase::Held { since, .. }, _) => self.metrics.hold_seconds.record(since.elapsed()),
            // The hold is gone.
            (_, Err(Error::NotAcquired)) => {}
            _ => self.leave(progress),
        }
        self.enter(progress, Phase::Over);
        self.channel.forget(self.call);
        self.channel.finish(self.call, result);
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
        let progress = &mut *self.progress.lock();
        if !matches!(progress.phase, Phase::Over) {
            self.leave(progress);
        }
    }

    fn is_ending(&self) -> bool {
        self.progress.lock().is_withdrawing
    }

    fn kept_bytes(&self) -> usize {
        self.request_bytes
    }
}
