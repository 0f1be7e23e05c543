//! The handle through which requests are submitted. It becomes invalid when the member loses its quorum.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use latchd_core::{
    Attachment, ClusterVersion, Command, Error, LinkId, Outcome, RequestId, SessionId, Topic, Write,
};
use tokio::sync::{oneshot, watch};

use super::subscriber::Subscriber;
use crate::fair_queue::ClientId;
use crate::member::{Generation, Member};
use crate::state_machine::{Callback, Cost, Logged, StateView, WINDOW, Watcher};

/// The most that one command may take in the log, where each step repeats its ACL and its data.
const COMMAND_BYTES: usize = 32 << 20;
/// A write of no more steps cannot come near that, and is not measured.
const FEW_STEPS: usize = 8;
/// Sessions and results may go on growing in a full tree, each by this share of its limit, so that someone can empty it.
const RESERVE: u64 = 8;
/// Past that, a session keeps so many results.
const RESULTS_WHEN_FULL: u64 = 64;

/// A link outlives changes of leader. When it breaks, the callbacks of all that was under way are
/// dropped, with an unknown outcome, watches may miss events, and nothing more gets through it. So a
/// connection that sticks to one link never has a later write applied without an earlier one.
#[derive(Clone)]
pub struct Link {
    pub(crate) member: Arc<Member>,
    pub(crate) generation: Generation,
    pub(crate) client: ClientId,
}

impl Link {
    /// The same link for one client, which gets a fair share of the log.
    pub fn for_client(self, client: ClientId) -> Self {
        Self { client, ..self }
    }

    /// Logs a command. `done` runs inside the apply loop, right after the command is applied here.
    /// One client's commands are applied in the order in which they were submitted.
    pub fn submit(&self, mut command: Command, done: impl FnOnce(&StateView<'_>, Outcome) + Send + 'static) {
        if let Err(error) = self.admit(&mut command) {
            return self.refuse(command, error, done);
        }
        let at_present = || Cost::AtPresent(self.read(|view| command.cost(view.state(), WINDOW)));
        let cost = command.fixed_cost(WINDOW).map_or_else(at_present, Cost::Fixed);
        self.log(command, cost, done);
    }

    /// `submit` for a waiter, which may hold a view. So the command is not held to any limit. It must be one
    /// that the cluster's version has. `hold_cost` is that of giving back the hold that it is about.
    pub fn submit_unchecked(
        &self,
        command: Command,
        hold_cost: usize,
        done: impl FnOnce(&StateView<'_>, Outcome) + Send + 'static,
    ) {
        let cost = Cost::Fixed(command.fixed_cost(WINDOW).unwrap_or(hold_cost));
        self.log(command, cost, done);
    }

    fn log(&self, command: Command, cost: Cost, done: impl FnOnce(&StateView<'_>, Outcome) + Send + 'static) {
        match command.as_of(self.cluster_version()) {
            Ok(command) => self.push(&Logged::of(&command), cost, Callback::Outcome(Box::new(done))),
            Err(too_new) => self.after_writes(move |view| done(view, Err(too_new.into()))),
        }
    }

    pub fn id(&self) -> LinkId {
        LinkId { member: self.member.config.id, generation: self.generation.number }
    }

    /// It only rises, so a command that fits it now still does when it is applied.
    pub fn cluster_version(&self) -> ClusterVersion {
        self.member.local.version()
    }

    /// Answers after the earlier commands, and logs nothing. A copy of a request that was applied gets that one's outcome.
    pub fn refuse(
        &self,
        command: Command,
        why: Error,
        done: impl FnOnce(&StateView<'_>, Outcome) + Send + 'static,
    ) {
        self.after_writes(move |view| done(view, view.state().recall(&command).unwrap_or(Err(why.into()))));
    }

    /// `submit`, for a caller that can wait. The command is submitted by the call, not by the wait.
    pub fn write(&self, command: Command) -> impl Future<Output = Outcome> + use<> {
        let (done, outcome) = oneshot::channel();
        self.submit(command, |_, outcome| drop(done.send(outcome)));
        async { outcome.await.unwrap_or_else(|_| Err(Error::NoQuorum.into())) }
    }

    /// Runs `read` after all that the client submitted before it, and before all that it submits later. It may
    /// wait for others' commands too, so a caller with none under way is quicker with `read`.
    pub fn after_writes(&self, read: impl FnOnce(&StateView<'_>) + Send + 'static) {
        if let Some(read) =
            self.member.local.proposals.push_read(self.generation.number, self.client, Box::new(read))
        {
            self.read(read);
        }
    }

    /// Reads what this member has applied so far.
    pub fn read<T>(&self, read: impl FnOnce(&StateView<'_>) -> T) -> T {
        self.member.local.read(read)
    }

    /// Where clients reach the members, now and after each change.
    pub fn client_addresses(&self) -> watch::Receiver<Vec<String>> {
        self.member.local.client_addresses.subscribe()
    }

    /// Safe to call with or without a view.
    pub fn unwatch(&self, topic: &Topic, watcher: &(dyn Watcher + 'static)) {
        self.member.local.watches.lock().remove(topic, watcher);
    }

    pub fn subscriber(&self) -> Subscriber {
        Subscriber::new(self.member.local.clone())
    }

    /// Whether a client that can wait should send no more writes until its own are done. Then none is refused.
    pub fn is_congested(&self) -> bool {
        self.member.local.proposals.is_congested_for(self.client)
    }

    /// Returns once this member has applied every write acknowledged before the call.
    pub async fn read_index(&self) -> Result<(), Error> {
        // With nobody else to acknowledge a write, all are applied here already.
        if self.member.local.is_alone() && !self.is_broken() {
            return Ok(());
        }
        self.unless_broken(self.member.round(None)).await.map(drop)
    }

    /// Counts as a sign of life, and promises nothing.
    pub fn touch(&self, session: SessionId) {
        self.member.rounds.touch(session);
    }

    /// On success the session cannot expire before the timeout that is returned has passed, counted
    /// from the call. It includes a `read_index`.
    pub async fn heartbeat(&self, by: Attachment) -> Result<Duration, Error> {
        let round = self.unless_broken(self.member.round(Some(by.session))).await?;
        if round.expiring.contains(&by.session) {
            return Err(Error::SessionExpired);
        }
        self.read(|view| Ok(view.state().attached(by)?.timeout))
    }

    /// `submit` checks this for a write, and a waiter for its exchange.
    pub fn room_in_tree(&self) -> Result<(), Error> {
        let limit = self.member.config.tree_bytes_limit;
        if self.member.local.tree_bytes.load(Ordering::Relaxed) > limit {
            let why = format!("the tree has reached its limit of {limit} bytes: delete nodes, or raise it");
            return Err(Error::Limit(why));
        }
        Ok(())
    }

    /// Milliseconds since 1970.
    pub fn wall_clock_ms(&self) -> i64 {
        self.member.config.host.wall_clock_ms()
    }

    pub async fn broken(&self) {
        self.generation.ended.cancelled().await;
    }

    pub fn is_broken(&self) -> bool {
        self.generation.ended.is_cancelled()
    }

    async fn unless_broken<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let lost = || Err(Error::NotReady("it has lost touch with a quorum".into()));
        self.generation.ended.run_until_cancelled(work).await.unwrap_or_else(lost)
    }

    fn push(&self, command: &Logged, cost: Cost, callback: Callback) {
        self.member.local.proposals.push(self.generation.number, self.client, command, cost, callback);
    }

    /// What frees space gets through. A long transaction takes room in the queue, whatever its steps.
    fn admit(&self, command: &mut Command) -> Result<(), Error> {
        let steps = command.write().map_or(0, |write| write.steps.len());
        let bytes = || postcard::experimental::serialized_size(&Logged::of(command)).unwrap_or(usize::MAX);
        if steps > FEW_STEPS {
            Error::check_size("the write, as it would be logged,", bytes(), COMMAND_BYTES)?;
        }
        let grows = command.grows();
        let is_long = steps > 1;
        if grows && !self.member.log.has_room() {
            Err(self.member.log.obstacle().map_or(Error::DiskFull, Error::NotReady))
        } else if (grows || is_long) && self.member.local.proposals.is_full_for(self.client, bytes) {
            Err(Error::Overloaded)
        } else {
            self.room_in_tree().or_else(|full| self.admit_to_full_tree(command, full))
        }
    }

    fn admit_to_full_tree(&self, command: &mut Command, full: Error) -> Result<(), Error> {
        let reserve = (self.member.config.tree_bytes_limit / RESERVE).max(1 << 20);
        let (sessions, results) =
            self.read(|view| (view.state().session_bytes(), view.state().result_bytes()));
        if let Some(write) = command.write_mut() {
            // So a queue that has filled the tree can be drained, though nobody can wait for it.
            write.steps.iter_mut().for_each(|step| step.fail_growing_branches(&full));
        }
        if let Command::Write(Write { request: Some(request), answered_below, .. })
        | Command::Release { request: Some(request), answered_below, .. } = command
            && results > reserve
        {
            *answered_below = RequestId(request.0.saturating_sub(RESULTS_WHEN_FULL)).max(*answered_below);
        }
        let is_refused =
            command.grows() || (matches!(command, Command::OpenSession { .. }) && sessions > reserve);
        if is_refused { Err(full) } else { Ok(()) }
    }
}
