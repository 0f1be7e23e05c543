//! Runs a script: a state machine, and a driver for each call that notes what its waiter does.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use latchd_core::*;
use latchd_recipes::claim::GrantedClaim;
use latchd_recipes::lock::Lock;
use latchd_recipes::semaphore::Semaphore;
use latchd_recipes::waiter::{Action, Cleanup, Driver, Input, Request, Waiter, first_command, hold_of};
use latchd_recipes::{Plan, Recipe, Verdict, lock_admin, reused_id};

use crate::world::{claim, path, write};

const PASSWORD: Password = Password([0; 16]);

/// One type for the recipes that scripts use.
struct AnyLock(Box<dyn Recipe<Grant = GrantedClaim>>);

impl Recipe for AnyLock {
    type Grant = GrantedClaim;

    fn plan(&self) -> Plan {
        self.0.plan()
    }

    fn made(&self, hold: &Hold) -> bool {
        self.0.made(hold)
    }

    fn evaluate(&self, view: TreeView<'_>, hold: &Hold) -> Result<Verdict<GrantedClaim>, Error> {
        self.0.evaluate(view, hold)
    }
}

struct Member {
    is_unary: bool,
    is_tree_full: bool,
    last_random: Cell<u64>,
}

impl Driver for Member {
    fn unary_link(&self) -> Option<LinkId> {
        self.is_unary.then_some(LinkId { member: 1, generation: 1 })
    }

    fn room_in_tree(&self) -> Result<(), Error> {
        if self.is_tree_full { Err(Error::Limit("full".into())) } else { Ok(()) }
    }

    fn random(&self) -> u64 {
        self.last_random.update(|last| last + 1);
        self.last_random.get()
    }
}

struct Call {
    waiter: Waiter<AnyLock>,
    member: Member,
    topics: Vec<Topic>,
    /// Each command, and whether the waiter wants its outcome.
    submitted: VecDeque<(Command, bool)>,
}

#[derive(Default)]
struct Stage {
    state: State,
    sessions: BTreeMap<char, Attachment>,
    calls: BTreeMap<String, Call>,
    said: Vec<String>,
}

pub fn run(script: &str) {
    let mut stage = Stage::default();
    for (command, expected) in script.lines().filter_map(|line| line.split_once("->")) {
        stage.obey(&command.split_whitespace().collect::<Vec<_>>());
        assert_eq!(std::mem::take(&mut stage.said).join(", "), expected.trim(), "{command}");
    }
    for name in stage.calls.keys().cloned().collect::<Vec<_>>() {
        stage.cancel(&name);
        assert_eq!(stage.calls[&name].topics, [], "{name} has left a watch behind");
    }
}

impl Stage {
    fn obey(&mut self, words: &[&str]) {
        let name = words[0];
        let by = self.session(name);
        match words[1..] {
            [kind, recipe] => self.call(name, by, kind, recipe),
            ["timeout"] => self.step(name, Input::TimedOut),
            ["cancel"] => self.cancel(name),
            ["apply"] => {
                let (command, wants_outcome) = self.call_mut(name).submitted.pop_front().unwrap();
                let outcome = self.apply(command).map(drop).map_err(Error::from);
                if wants_outcome {
                    self.step(name, Input::Applied(outcome));
                }
            }
            ["release"] => drop(self.apply(Command::unnumbered_release(by, HoldId(1), TakenItems::Return))),
            ["expire"] => drop(self.apply(Command::ExpireSession(by.session))),
            ["resume"] => {
                let resume =
                    Command::ResumeSession { session: by.session, password: PASSWORD, address: None };
                let epoch = self.apply(resume).unwrap().zxid.0;
                self.sessions.insert(letter(name), Attachment { epoch, ..by });
                // As the earlier stream's own watch on its session would.
                let earlier: Vec<_> =
                    self.calls.keys().filter(|call| call.starts_with(name)).cloned().collect();
                earlier.iter().for_each(|call| self.step(call, Input::Changed));
            }
            [verb @ ("ask" | "force")] => {
                let plan = if verb == "ask" { lock_admin::ask } else { lock_admin::force_release };
                let steps = plan(self.state.view(&Caller::SERVER), &path("/l")).unwrap().1;
                self.apply(Command::Write(write(by, None, steps))).unwrap();
            }
            ["full"] => self.calls.values_mut().for_each(|call| call.member.is_tree_full = true),
            _ => panic!("no command {words:?}"),
        }
    }

    fn session(&mut self, name: &str) -> Attachment {
        *self.sessions.entry(letter(name)).or_insert_with(|| {
            let open =
                Command::OpenSession { password: PASSWORD, timeout: Duration::from_secs(1), address: None };
            let opened = self.state.apply(open, 0, &mut Changes::default()).unwrap();
            Attachment { session: SessionId(opened.zxid.0), epoch: 0 }
        })
    }

    fn call(&mut self, name: &str, by: Attachment, kind: &str, wanted: &str) {
        let claim = claim(letter(name).into());
        let recipe = AnyLock(match wanted {
            "permits" => Box::new(Semaphore::new(path("/l"), 1, 1, claim).unwrap()),
            _ => Box::new(Lock { path: path("/l"), claim }),
        });
        let last_random = Cell::new(self.calls.len() as u64 * 100);
        let member = Member { is_unary: kind != "stream", is_tree_full: false, last_random };
        let id = (kind != "no-id").then_some(RequestId(1));
        let (attempt, command) =
            first_command(&recipe, write(by, id, recipe.plan()), ClusterVersion::V2, &member);
        let hold = match hold_of(self.apply(command)) {
            Ok(hold) => hold,
            Err(error) => return self.said.push(failure(name, &error)),
        };
        let caller = Caller::default().into();
        let request = Request { recipe, caller, by, has_id: id.is_some(), is_out_of_time: wanted == "try" };
        let waiter = Waiter::new(request, hold, attempt, &self.state);
        if waiter.has_reused_id(&self.state) {
            return self.said.push(failure(name, &reused_id()));
        }
        self.calls
            .insert(name.into(), Call { waiter, member, topics: Vec::new(), submitted: VecDeque::new() });
        let first =
            if kind == "refused" { Input::Refused(Error::Limit("full".into())) } else { Input::Changed };
        self.step(name, first);
    }

    /// Only the waiters that watch what has changed are told.
    fn apply(&mut self, command: Command) -> Outcome {
        let mut changes = Changes::default();
        let outcome = self.state.apply(command, 0, &mut changes);
        let is_touched = |topic: &Topic| {
            changes.notices.contains(&Notice::HoldChanged(topic.clone()))
                || changes.events.iter().any(|event| topic.covers(event))
        };
        let woken = self.calls.iter().filter(|(_, call)| call.topics.iter().any(is_touched));
        for name in woken.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.step(&name, Input::Changed);
        }
        outcome
    }

    fn step(&mut self, name: &str, input: Input) {
        let call = self.calls.get_mut(name).unwrap();
        let mut is_answered = false;
        let mut cleanups = Vec::new();
        for action in call.waiter.step(input, &self.state, &call.member) {
            match action {
                Action::Watch(topic) => call.topics.push(topic),
                Action::Unwatch(topic) => call.topics.retain(|watched| *watched != topic),
                Action::Submit(command) => {
                    self.said.push(submission(name, &command));
                    call.submitted.push_back((command, true));
                }
                Action::Waiting => self.said.push(format!("{name} waiting")),
                Action::Granted(_) => {
                    is_answered = call.member.is_unary;
                    self.said.push(format!("{name} granted"));
                }
                Action::Asked => self.said.push(format!("{name} asked")),
                Action::CleanUp(cleanup) => cleanups.push(cleanup),
                Action::Finished(Ok(())) => self.said.push(format!("{name} done")),
                Action::Finished(Err(error)) => self.said.push(failure(name, &error)),
            }
        }
        cleanups.into_iter().for_each(|cleanup| self.clean_up(name, cleanup));
        // A unary call ends with its grant, and then owes no answer.
        if is_answered {
            self.call_mut(name).member.is_unary = false;
            self.cancel(name);
        }
    }

    fn cancel(&mut self, name: &str) {
        let call = self.call_mut(name);
        let cleanup = call.waiter.cancel(&call.member);
        self.clean_up(name, cleanup);
    }

    fn clean_up(&mut self, name: &str, Cleanup { unwatch, submit }: Cleanup) {
        self.said.extend(submit.as_ref().map(|command| submission(name, command)));
        let call = self.call_mut(name);
        call.topics.retain(|topic| !unwatch.contains(topic));
        call.submitted.extend(submit.map(|command| (command, false)));
    }

    fn call_mut(&mut self, name: &str) -> &mut Call {
        self.calls.get_mut(name).unwrap()
    }
}

fn letter(name: &str) -> char {
    name.chars().next().unwrap()
}

fn submission(name: &str, command: &Command) -> String {
    let what = match command {
        Command::ChangeWait { change: WaitChange::Adopt(..), .. } => "adopt",
        Command::ChangeWait { change: WaitChange::Abandon, .. } => "abandon",
        Command::ChangeWait { change: WaitChange::Withdraw, .. } => "withdraw",
        Command::Exchange { .. } => "exchange",
        other => panic!("a waiter submitted {other:?}"),
    };
    format!("{name} submits {what}")
}

fn failure(name: &str, error: &Error) -> String {
    format!("{name} fails {}", format!("{error:?}").split('(').next().unwrap())
}
