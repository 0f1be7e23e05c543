//! The apply loop: runs each committed entry, and answers this member's callers.
//!
//! It runs beside the clients, and not on the thread of consensus, which only hands it the entries.

use std::io;
use std::iter::Peekable;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use latchd_core::{Changes, Command, Outcome, State};
use openraft::EntryPayload;
use tokio::task::yield_now;
use tokio::time::Instant;

use super::local::Local;
use super::machine::{Decision, Logged, Machine};
use super::proposals::Callback;
use crate::host::Host;
use crate::raft_types::{Entry, Origin, StoredMembership, term_of};

/// After applying for this long, the loop lets the clients' tasks run.
const LONGEST_RUN: Duration = Duration::from_millis(10);
/// The same in this member's own batches. It sends those only as fast as it applies them, so it cannot fall behind.
const LONGEST_OWN_RUN: Duration = Duration::from_millis(2);
/// The clock is read after commands that cost this much together.
const BETWEEN_LOOKS: usize = 256;
/// A command that costs this much is applied to a copy of the state, on another thread, so that reads go on.
const LONG: usize = 2048;
/// How many overdue watchers are called between yields.
const HERD_SLICE: usize = 256;

pub(crate) struct Applier {
    local: Arc<Local>,
    host: Arc<dyn Host>,
    /// Since it last yielded.
    busy: Duration,
    changes: Changes,
}

/// What is left of a batch.
struct Rest {
    commands: Bytes,
    time_ms: i64,
    callbacks: Peekable<std::vec::IntoIter<Callback>>,
    /// Set for a batch of this member's.
    own: Option<Origin>,
    /// When it began to be applied.
    since: Instant,
}

impl Rest {
    fn longest_run(&self) -> Duration {
        if self.own.is_some() { LONGEST_OWN_RUN } else { LONGEST_RUN }
    }
}

enum Pause {
    Tired,
    Long(Box<Command>, Box<State>),
}

impl Applier {
    pub fn new(local: Arc<Local>, host: Arc<dyn Host>) -> Self {
        Self { local, host, busy: Duration::ZERO, changes: Changes::default() }
    }

    pub async fn apply(&mut self, entry: Entry) -> io::Result<()> {
        let local = self.local.clone();
        let mut rest;
        let mut pause = {
            let machine = &mut *local.machine.write();
            rest = self.begin(machine, entry);
            self.run(machine, &mut rest)?
        };
        while let Some(why) = pause {
            pause = match why {
                Pause::Tired => {
                    self.take_break().await;
                    self.run(&mut local.machine.write(), &mut rest)?
                }
                Pause::Long(command, state) => self.apply_long(*command, *state, &mut rest).await?,
            };
        }
        if self.busy > rest.longest_run() {
            self.take_break().await;
        }
        Ok(())
    }

    async fn take_break(&mut self) {
        self.busy = Duration::ZERO;
        yield_now().await;
    }

    fn begin(&self, machine: &mut Machine, entry: Entry) -> Rest {
        if machine.meta.last_log_id.as_ref().map(term_of) != Some(term_of(&entry.log_id)) {
            machine.image.state.begin_term();
        }
        machine.meta.last_log_id = Some(entry.log_id);
        let mut batch = None;
        match entry.payload {
            EntryPayload::Blank => {}
            // A copy is dropped, as is one that has overtaken an earlier batch. Its member sends that again if need be.
            EntryPayload::Normal(normal) => {
                batch =
                    normal.origin.is_none_or(|origin| machine.image.cluster.admit(origin)).then_some(normal);
            }
            EntryPayload::Membership(membership) => {
                machine.image.cluster.client_addresses.retain(|id, _| membership.get_node(id).is_some());
                machine.meta.last_membership = StoredMembership::new(Some(entry.log_id), membership);
            }
        }
        let own =
            batch.as_ref().and_then(|batch| batch.origin).filter(|origin| origin.member == self.local.id);
        let callbacks = own.map(|origin| self.local.proposals.callbacks_of(origin)).unwrap_or_default();
        let (commands, time_ms) = batch.map(|batch| (batch.commands, batch.time_ms)).unwrap_or_default();
        Rest { commands, time_ms, callbacks: callbacks.into_iter().peekable(), own, since: Instant::now() }
    }

    /// Goes on until the entry is done, or says why not.
    fn run(&mut self, machine: &mut Machine, rest: &mut Rest) -> io::Result<Option<Pause>> {
        let began = Instant::now();
        let mut unlooked = 0;
        while !rest.commands.is_empty() {
            if unlooked >= BETWEEN_LOOKS {
                unlooked = 0;
                if self.busy + began.elapsed() > rest.longest_run() {
                    return Ok(Some(Pause::Tired));
                }
            }
            let (logged, later) = postcard::take_from_bytes(&rest.commands).map_err(io::Error::other)?;
            let length = rest.commands.len() - later.len();
            bytes::Buf::advance(&mut rest.commands, length);
            let outcome = match logged {
                Logged::Tree(command) => {
                    let command = Command::from(command);
                    let cost = command.cost(&machine.image.state, LONG) + length / 1024;
                    if cost >= LONG {
                        return Ok(Some(Pause::Long(command.into(), machine.image.state.clone().into())));
                    }
                    unlooked += cost;
                    Some(machine.image.state.apply(command, rest.time_ms, &mut self.changes))
                }
                Logged::Cluster(decision) => {
                    if matches!(decision, Decision::TakeDigest) {
                        self.local.digester.cut(machine.applied_index(), &machine.image);
                    }
                    let before = machine.image.state.zxid();
                    machine.image.decide(decision, rest.time_ms);
                    if machine.image.state.zxid() != before {
                        machine.journal.skipped = before.next()..machine.image.state.zxid();
                    }
                    None
                }
            };
            self.announce(machine, outcome, rest);
        }
        self.local.publish(machine);
        let late_reads = rest.own.map(|origin| self.local.proposals.applied(origin, rest.since.elapsed()));
        for late in late_reads.unwrap_or_default() {
            if let Callback::Read(read) = late {
                read(&self.local.view(machine));
            }
        }
        self.busy += began.elapsed();
        Ok(None)
    }

    /// Nothing else changes the state meanwhile.
    async fn apply_long(
        &mut self,
        command: Command,
        mut state: State,
        rest: &mut Rest,
    ) -> io::Result<Option<Pause>> {
        let time_ms = rest.time_ms;
        let work = move || {
            let mut changes = Changes::default();
            (state.apply(command, time_ms, &mut changes), state, changes)
        };
        let (outcome, state, changes) = self.host.blocking(work).await?;
        self.changes = changes;
        let local = self.local.clone();
        let machine = &mut *local.machine.write();
        let stale = std::mem::replace(&mut machine.image.state, state);
        self.host.spawn_blocking(Box::new(move || drop(stale)));
        self.announce(machine, Some(outcome), rest);
        self.changes = Changes::default();
        self.run(machine, rest)
    }

    /// Tells subscribers first, so that no reply can show the write before their inboxes have it.
    fn announce(&mut self, machine: &mut Machine, outcome: Option<Outcome>, rest: &mut Rest) {
        let Self { local, changes, .. } = self;
        local.publish_state(machine);
        if !changes.events.is_empty() {
            local.subscriptions.lock().publish(&machine.image.state, &changes.events);
        }
        let mut watches = local.watches.lock();
        let watchers = watches.concerned(changes);
        if watches.has_overdue() {
            local.herd_woken.notify_one();
        }
        // So that they can change their watches.
        drop(watches);
        watchers.into_iter().for_each(|watcher| watcher.changed(&local.view(machine)));

        // Before the callbacks: a watch that one of them resumes has not heard of these changes.
        let zxid = machine.image.state.zxid();
        changes.notices.clear();
        changes.events.drain(..).for_each(|event| machine.journal.push(zxid, event));

        let view = local.view(machine);
        if let (Some(Callback::Outcome(done)), Some(outcome)) = (rest.callbacks.next(), outcome) {
            done(&view, outcome);
        }
        while let Some(Callback::Read(read)) =
            rest.callbacks.next_if(|next| matches!(next, Callback::Read(_)))
        {
            read(&view);
        }
    }
}

/// Calls the watchers that the apply loop had no time for.
pub(crate) async fn wake_herds(local: Arc<Local>) {
    let mut called = 0;
    loop {
        local.herd_woken.notified().await;
        let topics = local.watches.lock().take_overdue();
        for topic in topics {
            let watchers = local.watches.lock().watchers_of(&topic);
            for watcher in watchers {
                local.read(|view| watcher.changed(view));
                called += 1;
                if called % HERD_SLICE == 0 {
                    yield_now().await;
                }
            }
        }
    }
}
