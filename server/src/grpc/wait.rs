//! The one wait loop, which serves every hold.
//!
//! It has no task of its own. It evaluates the claim and sets its watch in one step, inside the apply
//! loop, so a hand-off is answered by the very entry that causes it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use latchd_core::{Attachment, Command, Committed, Error, Event, HoldId, RequestId};
use latchd_proto::v1::reply::Kind;
use latchd_recipes::Plan;
use latchd_replica::{Topic, View, Watcher};
use metrics::{Gauge, Histogram, describe_gauge, describe_histogram, gauge, histogram};
use parking_lot::Mutex;
use prost::Message;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::call::{Call, Flow};
use super::channel::{Channel, OpenCall};

pub(super) enum Progress<G> {
    Granted(G),
    WaitFor(Topic),
}

type Evaluate<G> =
    Box<dyn Fn(latchd_core::View<'_>, &Committed, HoldId) -> Result<Progress<G>, Error> + Send + Sync>;

/// What a recipe gives the loop.
pub(super) struct Claiming<G> {
    pub plan: Plan,
    /// `None` waits for ever.
    pub patience: Option<Duration>,
    pub evaluate: Evaluate<G>,
}

pub(super) struct HoldMetrics {
    waiters: Gauge,
    holders: Gauge,
    wait_seconds: Histogram,
    hold_seconds: Histogram,
}

impl HoldMetrics {
    pub fn new(recipe: &'static str) -> Self {
        describe_gauge!("latchd_lock_waiters", "gRPC requests on this member that wait in line.");
        describe_gauge!("latchd_lock_holders", "Holds whose gRPC call is open on this member.");
        describe_histogram!("latchd_lock_wait_seconds", "From a request until its grant.");
        describe_histogram!("latchd_lock_hold_seconds", "From a grant until its release or loss.");
        Self {
            waiters: gauge!("latchd_lock_waiters", "recipe" => recipe),
            holders: gauge!("latchd_lock_holders", "recipe" => recipe),
            wait_seconds: histogram!("latchd_lock_wait_seconds", "recipe" => recipe),
            hold_seconds: histogram!("latchd_lock_hold_seconds", "recipe" => recipe),
        }
    }
}

enum Phase {
    New,
    Waiting { on: Topic, _timer: Option<AbortOnDropHandle<()>> },
    Held { since: Instant },
    Over,
}

struct Waiter<G> {
    channel: Arc<Channel>,
    call: u64,
    by: Attachment,
    hold: HoldId,
    committed: Committed,
    evaluate: Evaluate<G>,
    arrived: Instant,
    patience: Option<Duration>,
    metrics: Arc<HoldMetrics>,
    /// Its release, and each of its own nodes.
    own_topics: Vec<Topic>,
    phase: Mutex<Phase>,
}

pub(super) fn start<G: Message + 'static>(
    call: &Call<'_>,
    claiming: Claiming<G>,
    metrics: &Arc<HoldMetrics>,
) -> Result<Flow, Error> {
    let Claiming { plan, patience, evaluate } = claiming;
    let (by, id, arrived, metrics) = (call.session()?, call.id, call.arrived, metrics.clone());
    Ok(call.submit(call.write_of(plan)?, move |channel, view, outcome| {
        let taken = outcome.map_err(Error::from).and_then(|committed| {
            let hold = committed
                .hold
                .ok_or(Error::BadArgument("the request id was used for another request".into()))?;
            let nodes = view.state().held_nodes(by.session, hold)?.cloned().map(Topic::Node);
            Ok((nodes.chain([Topic::Hold(by.session, hold)]).collect(), hold, committed))
        });
        let (own_topics, hold, committed) = match taken {
            Ok(taken) => taken,
            // The request was sent before, and has no hold now.
            Err(Error::NotHolder | Error::Forgotten) => {
                return channel.finish(id, Err::<(), _>(Error::NotAcquired));
            }
            Err(error) => return channel.finish(id, Err::<(), _>(error)),
        };
        let (channel, phase) = (channel.clone(), Mutex::new(Phase::New));
        let waiter = Waiter {
            channel,
            call: id,
            by,
            hold,
            committed,
            evaluate,
            arrived,
            patience,
            metrics,
            own_topics,
            phase,
        };
        Arc::new(waiter).begin(view);
    }))
}

impl<G: Message + 'static> Waiter<G> {
    fn begin(self: Arc<Self>, view: &View<'_>) {
        let phase = &mut *self.phase.lock();
        match self.channel.keep_open(self.call, self.clone()) {
            Ok(()) => {
                self.own_topics.iter().for_each(|topic| view.watch(topic.clone(), self.clone()));
                self.look(phase, view);
            }
            Err(full @ Error::Limit(_)) => self.withdraw(phase, full),
            Err(_) => self.abandon(phase),
        }
    }

    fn look(self: &Arc<Self>, phase: &mut Phase, view: &View<'_>) {
        let state = view.state();
        let standing =
            state.attached(self.by).and_then(|_| state.held_nodes(self.by.session, self.hold).map(drop));
        match (standing, &*phase) {
            (_, Phase::Over) | (Ok(()), Phase::Held { .. }) => {}
            (Ok(()), _) => {
                match (self.evaluate)(state.view(&self.channel.caller), &self.committed, self.hold) {
                    Ok(Progress::Granted(grant)) => self.grant(phase, &grant),
                    Ok(Progress::WaitFor(_)) if self.patience == Some(Duration::ZERO) => {
                        self.withdraw(phase, Error::NotAcquired)
                    }
                    Ok(Progress::WaitFor(topic)) => self.wait(phase, topic, view),
                    Err(error) => self.withdraw(phase, error),
                }
            }
            (Err(Error::NotHolder), Phase::Held { .. }) => self.finish(phase, Ok(())),
            (Err(Error::NotHolder), _) => self.finish(phase, Err(Error::NotAcquired)),
            // The rest of a granted hold stays until it is released: its holder may still be at work.
            (Err(lost @ Error::Lost(_)), Phase::New | Phase::Waiting { .. }) => self.withdraw(phase, lost),
            (Err(error), _) => self.finish(phase, Err(error)),
        }
    }

    fn wait(self: &Arc<Self>, phase: &mut Phase, topic: Topic, view: &View<'_>) {
        if let Phase::Waiting { on, .. } = phase {
            view.unwatch(&std::mem::replace(on, topic.clone()), &**self);
        } else {
            let timer = self.patience.map(|patience| tokio::spawn(self.clone().time_out(patience)));
            *phase = Phase::Waiting { on: topic.clone(), _timer: timer.map(AbortOnDropHandle::new) };
            self.metrics.waiters.increment(1);
            self.channel.send(self.call, Kind::Waiting, &(), 0);
        }
        view.watch(topic, self.clone());
    }

    async fn time_out(self: Arc<Self>, patience: Duration) {
        tokio::time::sleep(patience.saturating_sub(self.arrived.elapsed())).await;
        let phase = &mut *self.phase.lock();
        if matches!(phase, Phase::Waiting { .. }) {
            self.withdraw(phase, Error::NotAcquired);
        }
    }

    fn grant(&self, phase: &mut Phase, grant: &G) {
        let since = Instant::now();
        self.enter(phase, Phase::Held { since });
        self.metrics.holders.increment(1);
        self.metrics.wait_seconds.record(since - self.arrived);
        self.channel.send(self.call, Kind::Item, grant, 0);
    }

    fn finish(&self, phase: &mut Phase, result: Result<(), Error>) {
        if let Phase::Held { since } = phase {
            self.metrics.hold_seconds.record(since.elapsed());
        }
        self.enter(phase, Phase::Over);
        self.channel.forget(self.call);
        self.channel.finish(self.call, result);
    }

    /// The caller hears of the failure only once the claim is gone.
    fn withdraw(&self, phase: &mut Phase, why: Error) {
        self.enter(phase, Phase::Over);
        self.channel.forget(self.call);
        let (channel, call) = (self.channel.clone(), self.call);
        let release =
            Command::Release { by: self.by, request: None, answered_below: RequestId(0), hold: self.hold };
        self.channel.link.submit(release, move |_, outcome| {
            let detached = outcome
                .err()
                .map(Error::from)
                .filter(|error| !matches!(error, Error::NotHolder | Error::Lost(_)));
            channel.finish(call, Err::<(), _>(detached.unwrap_or(why)));
        });
    }

    /// The call is gone. Its hold stays with the session, unless nobody could ever release it.
    fn abandon(&self, phase: &mut Phase) {
        if !matches!(phase, Phase::Over) && self.channel.withdraw_on_close.load(Ordering::Acquire) {
            self.withdraw(phase, Error::NotAcquired);
        }
        self.enter(phase, Phase::Over);
    }

    fn enter(&self, phase: &mut Phase, next: Phase) {
        match std::mem::replace(phase, next) {
            Phase::Waiting { on, .. } => {
                self.channel.link.unwatch(&on, self);
                self.metrics.waiters.decrement(1);
            }
            Phase::Held { .. } => self.metrics.holders.decrement(1),
            Phase::New => {}
            Phase::Over => return,
        }
        if matches!(phase, Phase::Over) {
            self.own_topics.iter().for_each(|topic| self.channel.link.unwatch(topic, self));
        }
    }
}

impl<G: Message + 'static> Watcher for Waiter<G> {
    fn changed(self: Arc<Self>, view: &View<'_>, _: &[&Event]) {
        self.look(&mut self.phase.lock(), view);
    }
}

impl<G: Message + 'static> OpenCall for Waiter<G> {
    fn close(&self) {
        self.abandon(&mut self.phase.lock());
    }
}
