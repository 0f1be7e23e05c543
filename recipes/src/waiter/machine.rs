//! The states of a waiter, and what moves it from one to the next.

use std::sync::Arc;

use latchd_core::{
    Attachment, Attempt, Caller, Command, Error, Hold, HoldId, LinkId, RequestId, SharedHold, State, Step,
    Topic, Wait, WaitChange, Write,
};

use super::action::{Action, Actions, Cleanup, Driver, Input};
use super::attempt::OwnAttempt;
use crate::lock_admin;
use crate::recipe::{Recipe, Verdict};

/// What a caller has asked for.
pub struct Request<R> {
    pub recipe: R,
    pub caller: Arc<Caller>,
    pub by: Attachment,
    pub has_id: bool,
    /// The caller's time to wait is over, or was zero.
    pub is_out_of_time: bool,
}

#[derive(Clone, Copy)]
enum Phase {
    New,
    Waiting,
    Held { was_asked: bool },
    Over,
}

/// The command whose outcome a waiter needs before it decides anything more.
enum Submitted {
    /// What its attempt becomes, if that succeeds.
    Adopt(OwnAttempt),
    /// The error that the caller gets once the hold is gone.
    Withdraw(Error),
    Exchange,
}

/// What only a waiter that has not been granted needs. A member may have millions that have.
struct Ungranted<R> {
    request: Request<R>,
    /// `None` while an exchange is under way.
    awaited: Option<Topic>,
    submitted: Option<Submitted>,
}

pub struct Waiter<R: Recipe> {
    by: Attachment,
    hold: HoldId,
    attempt: OwnAttempt,
    has_id: bool,
    phase: Phase,
    ungranted: Option<Box<Ungranted<R>>>,
    /// The hold as it was when the waiter began to watch its topics.
    watched: Option<SharedHold>,
}

/// A waiter during one step, with what it has asked of its driver so far.
struct Stepping<'a, R: Recipe> {
    waiter: &'a mut Waiter<R>,
    actions: Actions<R::Grant>,
}

impl<R: Recipe> Waiter<R> {
    /// `state` must be as it is right after the request's `first_command` was applied.
    pub fn new(request: Request<R>, hold: HoldId, attempt: Attempt, state: &State) -> Self {
        Self {
            by: request.by,
            hold,
            attempt: OwnAttempt::new(attempt, state, request.by.session, hold),
            has_id: request.has_id,
            phase: Phase::New,
            ungranted: Some(Box::new(Ungranted { request, awaited: None, submitted: None })),
            watched: None,
        }
    }

    pub fn hold(&self) -> HoldId {
        self.hold
    }

    /// Whether its request id recalled the hold of some other request. The driver must then cancel it.
    pub fn has_reused_id(&self, state: &State) -> bool {
        self.find_hold(state)
            .ok()
            .zip(self.request())
            .is_some_and(|(hold, request)| !request.recipe.made(hold))
    }

    /// Whether it has logged its own withdrawal, and will finish when that is applied.
    pub fn is_withdrawing(&self) -> bool {
        matches!(self.submitted(), Some(Submitted::Withdraw(_)))
    }

    pub fn step(&mut self, input: Input, state: &State, driver: &impl Driver) -> Actions<R::Grant> {
        let mut stepping = Stepping { waiter: self, actions: Actions::new() };
        stepping.take(input, state, driver);
        stepping.actions
    }

    /// The call has ended from outside, and its caller hears nothing more.
    pub fn cancel(&mut self, driver: &impl Driver) -> Cleanup {
        if matches!(self.phase, Phase::Over) { Cleanup::default() } else { self.end_unanswered(driver) }
    }

    fn request(&self) -> Option<&Request<R>> {
        self.ungranted.as_ref().map(|ungranted| &ungranted.request)
    }

    fn submitted(&self) -> Option<&Submitted> {
        self.ungranted.as_ref()?.submitted.as_ref()
    }

    fn find_hold<'a>(&self, state: &'a State) -> Result<&'a SharedHold, Error> {
        state.hold(self.by.session, self.hold)
    }

    fn topics_of(&self, hold: Option<&SharedHold>) -> impl Iterator<Item = Topic> {
        hold.into_iter().flat_map(|hold| hold.topics(self.by.session, self.hold))
    }

    /// A stream's hold stays for the next stream. That of a unary call which still owes its answer does not.
    fn end_unanswered(&mut self, driver: &impl Driver) -> Cleanup {
        let change = driver.unary_link().and(self.attempt.when_unanswered(self.has_id));
        Cleanup { submit: change.map(|change| self.change(self.attempt.id, change)), ..self.end() }
    }

    fn end(&mut self) -> Cleanup {
        let awaited = self.enter(Phase::Over);
        let watched = self.watched.take();
        Cleanup {
            unwatch: awaited.into_iter().chain(self.topics_of(watched.as_ref())).collect(),
            submit: None,
        }
    }

    /// Gives the topic that it has waited on until now.
    fn enter(&mut self, next: Phase) -> Option<Topic> {
        self.phase = next;
        self.ungranted.as_mut()?.awaited.take()
    }

    fn change(&self, attempt: Attempt, change: WaitChange) -> Command {
        Command::ChangeWait { by: self.by, hold: self.hold, attempt, change }
    }
}

impl<R: Recipe> Stepping<'_, R> {
    fn take(&mut self, input: Input, state: &State, driver: &impl Driver) {
        match input {
            Input::Changed => self.look(state, driver),
            Input::TimedOut => {
                self.waiter
                    .ungranted
                    .iter_mut()
                    .for_each(|ungranted| ungranted.request.is_out_of_time = true);
                self.look(state, driver);
            }
            Input::Applied(outcome) => self.applied(outcome, state, driver),
            Input::Refused(why) => match self.waiter.find_hold(state) {
                Ok(hold) => self.give_up(hold, why, driver),
                Err(_) => self.finish(Err(Error::NotAcquired), driver),
            },
        }
    }

    fn look(&mut self, state: &State, driver: &impl Driver) {
        if matches!(self.waiter.phase, Phase::Over) || self.waiter.submitted().is_some() {
            return;
        }
        let is_held = matches!(self.waiter.phase, Phase::Held { .. });
        let hold = match state.attached(self.waiter.by).and_then(|_| self.waiter.find_hold(state)) {
            Ok(hold) => hold,
            Err(Error::NotHolder) if is_held => return self.finish(Ok(()), driver),
            Err(Error::NotHolder) => return self.finish(Err(Error::NotAcquired), driver),
            Err(error) => return self.finish(Err(error), driver),
        };
        self.watch_hold(hold);
        let verdict = match (state.check_intact(hold), self.waiter.phase, self.waiter.request()) {
            (Ok(()), _, None) => return self.tell_if_asked(state, hold),
            (Ok(()), _, Some(request)) => request.recipe.evaluate(state.view(&request.caller), hold),
            // The rest of a granted hold stays until it is released: its holder may still be at work.
            // One that is broken at the first look was sent before, and may have been granted then.
            (Err(lost), _, None) | (Err(lost), Phase::New, _) => return self.finish(Err(lost), driver),
            (Err(_), _, Some(Request { recipe, .. })) if recipe.rejoins() => {
                Ok(Verdict::Exchange(recipe.plan().into_vec()))
            }
            (Err(lost), ..) => Err(lost),
        };
        match verdict {
            Ok(Verdict::Granted(grant)) => self.grant(grant, state, hold, driver),
            Ok(Verdict::WaitFor(path)) => self.wait(Topic::Node(path), state, hold, driver),
            Ok(Verdict::WaitBelow(path)) => self.wait(Topic::Children(path), state, hold, driver),
            Ok(Verdict::Exchange(steps)) => self.exchange(steps, hold, driver),
            Err(error) => self.give_up(hold, error, driver),
        }
    }

    fn applied(&mut self, outcome: Result<(), Error>, state: &State, driver: &impl Driver) {
        let is_over = matches!(self.waiter.phase, Phase::Over);
        match (self.waiter.ungranted.as_mut().and_then(|ungranted| ungranted.submitted.take()), outcome) {
            (Some(Submitted::Adopt(adopted)), outcome) => {
                if outcome.is_ok() {
                    self.waiter.attempt = adopted;
                }
                // The call ended meanwhile, and its clean-up named the attempt before this one.
                if is_over {
                    let cleanup = self.waiter.end_unanswered(driver);
                    return self.actions.push(Action::CleanUp(cleanup));
                }
            }
            _ if is_over => return,
            (Some(Submitted::Withdraw(why)), Ok(()) | Err(Error::NotHolder | Error::Lost(_))) => {
                self.waiter.attempt.may_withdraw = false;
                return self.finish(Err(why), driver);
            }
            (Some(Submitted::Exchange), Err(error)) if let Ok(hold) = self.waiter.find_hold(state) => {
                return self.give_up(hold, error, driver);
            }
            _ => {}
        }
        self.look(state, driver);
    }

    fn watch_hold(&mut self, hold: &SharedHold) {
        if self.waiter.watched.as_ref().is_none_or(|watched| watched.zxid != hold.zxid) {
            let earlier = self.waiter.watched.replace(hold.clone());
            self.actions.extend(self.waiter.topics_of(earlier.as_ref()).map(Action::Unwatch));
            self.actions.extend(self.waiter.topics_of(Some(hold)).map(Action::Watch));
        }
    }

    fn grant(&mut self, grant: R::Grant, state: &State, hold: &Hold, driver: &impl Driver) {
        let logged = state.wait(self.waiter.by.session, self.waiter.hold);
        if logged.is_some() || !self.waiter.attempt.is_latest(hold) {
            // The log must say first that a caller is told, so that no other copy withdraws the hold afterwards.
            return self.adopt(hold, logged, None, driver);
        }
        let awaited = self.waiter.enter(Phase::Held { was_asked: false });
        self.actions.extend(awaited.map(Action::Unwatch));
        self.waiter.ungranted = None;
        self.actions.push(Action::Granted(grant));
        self.tell_if_asked(state, hold);
    }

    fn tell_if_asked(&mut self, state: &State, hold: &Hold) {
        if matches!(self.waiter.phase, Phase::Held { was_asked: false })
            && lock_admin::is_hold_asked(state, hold)
        {
            self.waiter.phase = Phase::Held { was_asked: true };
            self.actions.push(Action::Asked);
        }
    }

    fn wait(&mut self, topic: Topic, state: &State, hold: &Hold, driver: &impl Driver) {
        let logged = state.wait(self.waiter.by.session, self.waiter.hold);
        if logged == Some(Wait::Abandoned) || !self.waiter.attempt.was_ever_latest {
            // Otherwise the leader would withdraw the hold, or nobody could.
            return self.adopt(hold, logged, driver.unary_link(), driver);
        }
        self.waiter.attempt.saw_it_waiting(hold);
        if self.waiter.request().is_some_and(|request| request.is_out_of_time) {
            return self.give_up(hold, Error::NotAcquired, driver);
        }
        self.enter_waiting(Some(topic.clone()));
        self.actions.push(Action::Watch(topic));
    }

    fn exchange(&mut self, steps: Vec<Step>, hold: &Hold, driver: &impl Driver) {
        self.enter_waiting(None);
        self.waiter.attempt.saw_it_waiting(hold);
        if let Err(full) = driver.room_in_tree()
            && steps.iter().any(Step::grows)
        {
            return self.give_up(hold, full, driver);
        }
        let Some(caller) = self.waiter.request().map(|request| request.caller.clone()) else { return };
        let write = Write {
            caller,
            by: Some(self.waiter.by),
            request: None,
            answered_below: RequestId(0),
            steps: steps.into(),
        };
        self.submit(
            Submitted::Exchange,
            Command::Exchange { write, hold: self.waiter.hold, since: hold.zxid },
        );
    }

    /// Becomes the hold's latest attempt, unless another has meanwhile.
    fn adopt(&mut self, hold: &Hold, logged: Option<Wait>, waits_on: Option<LinkId>, driver: &impl Driver) {
        let id = driver.unary_link().map_or(Attempt::STREAM, |_| Attempt::unary(driver.random()));
        let adopted = OwnAttempt { id, was_ever_latest: true, may_withdraw: logged.is_some() };
        self.submit(
            Submitted::Adopt(adopted),
            self.waiter.change(hold.attempt, WaitChange::Adopt(id, waits_on)),
        );
    }

    /// Fails the call. If the hold is this copy's to withdraw, the caller hears only once it is gone.
    fn give_up(&mut self, hold: &Hold, why: Error, driver: &impl Driver) {
        if !self.waiter.attempt.is_latest(hold) {
            self.finish(Err(Error::Superseded), driver);
        } else if self.waiter.attempt.may_withdraw {
            self.submit(Submitted::Withdraw(why), self.waiter.change(hold.attempt, WaitChange::Withdraw));
        } else {
            // Its holder may be at work, so it stays. `Lost` tells the caller to release it.
            self.finish(Err(hold.nodes().next().cloned().map_or(why, Error::Lost)), driver);
        }
    }

    fn finish(&mut self, result: Result<(), Error>, driver: &impl Driver) {
        let is_granted_or_gone =
            matches!(self.waiter.phase, Phase::Held { .. }) || result == Err(Error::NotAcquired);
        let cleanup = if is_granted_or_gone { self.waiter.end() } else { self.waiter.end_unanswered(driver) };
        self.actions.extend([Action::CleanUp(cleanup), Action::Finished(result)]);
    }

    fn enter_waiting(&mut self, on: Option<Topic>) {
        if matches!(self.waiter.phase, Phase::New) {
            self.actions.push(Action::Waiting);
        }
        let awaited = self.waiter.enter(Phase::Waiting);
        if let Some(ungranted) = &mut self.waiter.ungranted {
            ungranted.awaited = on;
        }
        self.actions.extend(awaited.map(Action::Unwatch));
    }

    fn submit(&mut self, submitted: Submitted, command: Command) {
        if let Some(ungranted) = &mut self.waiter.ungranted {
            ungranted.submitted = Some(submitted);
        }
        self.actions.push(Action::Submit(command));
    }
}
