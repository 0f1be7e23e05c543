//! A member's unbroken spell of contact with a quorum, through which all requests go.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use latchd_core::{Attachment, ClusterVersion, Command, Error, LinkId, Outcome, SessionId, Step};
use tokio::sync::{oneshot, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::machine::{CLUSTER_VERSION, Decision, Logged};
use crate::member::Member;
use crate::proposals::Callback;
use crate::{Topic, View, Watcher};

/// The most bytes of commands that a member keeps waiting for the log.
const PENDING_BYTES: usize = 256 << 20;
/// The most that one command may take in the log, where each step repeats its ACL and its data.
const COMMAND_BYTES: usize = 32 << 20;
/// A write of no more steps cannot come near that, and is not measured.
const FEW_STEPS: usize = 8;
/// A release, or the end of a session, that gives back no more is as quick as any write.
const FEW_NODES: usize = 8;
/// How many election timeouts a member goes without a quorum before it lets its clients go.
const PATIENCE: u32 = 6;

/// A link outlives changes of leader. When it breaks, the callbacks of all that was under way are
/// dropped, with an unknown outcome, watches may miss events, and nothing more gets through it. So a
/// connection that sticks to one link never has a later write applied without an earlier one.
#[derive(Clone)]
pub struct Link {
    pub(crate) member: Arc<Member>,
    pub(crate) spell: Spell,
}

#[derive(Clone)]
pub(crate) struct Spell {
    generation: u64,
    pub ended: CancellationToken,
}

impl Link {
    /// Logs a command. `done` runs inside the apply loop, right after the command is applied here.
    /// Commands are applied in the order in which they were submitted.
    pub fn submit(&self, mut command: Command, done: impl FnOnce(&View<'_>, Outcome) + Send + 'static) {
        if let Err(error) = self.admit(&mut command) {
            return self.refuse(command, error, done);
        }
        let may_be_long = self.may_be_long(&command);
        self.log(command, may_be_long, done);
    }

    /// `submit` for a waiter, which may hold a view. So the command is not held to any limit. It must be one
    /// that the cluster's version has.
    pub fn submit_unchecked(&self, command: Command, done: impl FnOnce(&View<'_>, Outcome) + Send + 'static) {
        self.log(command, false, done);
    }

    fn log(
        &self,
        command: Command,
        may_be_long: bool,
        done: impl FnOnce(&View<'_>, Outcome) + Send + 'static,
    ) {
        match command.as_of(self.cluster_version()) {
            Ok(command) => self.push(&Logged::of(&command), may_be_long, Callback::Outcome(Box::new(done))),
            Err(too_new) => self.after_writes(move |view| done(view, Err(too_new.into()))),
        }
    }

    pub fn id(&self) -> LinkId {
        LinkId { member: self.member.config.id, generation: self.spell.generation }
    }

    /// It only rises, so a command that fits it now still does when it is applied.
    pub fn cluster_version(&self) -> ClusterVersion {
        self.member.local.version()
    }

    /// Answers in turn, and logs nothing. A copy of a request that was applied gets that one's outcome.
    pub fn refuse(
        &self,
        command: Command,
        why: Error,
        done: impl FnOnce(&View<'_>, Outcome) + Send + 'static,
    ) {
        self.after_writes(move |view| done(view, view.state().recall(&command).unwrap_or(Err(why.into()))));
    }

    /// `submit`, for a caller that can wait. The command is submitted by the call, not by the wait.
    pub fn write(&self, command: Command) -> impl Future<Output = Outcome> + use<> {
        let (done, outcome) = oneshot::channel();
        self.submit(command, |_, outcome| drop(done.send(outcome)));
        async { outcome.await.unwrap_or_else(|_| Err(Error::NoQuorum.into())) }
    }

    /// Runs `read` after all that was submitted before it, and before all that is submitted later. That
    /// includes others' commands, so a caller with none under way is quicker with `read`.
    pub fn after_writes(&self, read: impl FnOnce(&View<'_>) + Send + 'static) {
        if let Some(read) = self.member.local.proposals.push_read(self.spell.generation, Box::new(read)) {
            self.read(read);
        }
    }

    /// Reads what this member has applied so far.
    pub fn read<T>(&self, read: impl FnOnce(&View<'_>) -> T) -> T {
        self.member.local.read(read)
    }

    /// Where clients reach the members, now and after each change.
    pub fn client_addresses(&self) -> watch::Receiver<Vec<String>> {
        self.member.local.client_addresses.subscribe()
    }

    /// Safe to call with or without a view.
    pub fn unwatch(&self, topic: &Topic, watcher: &dyn Watcher) {
        self.member.local.watches.lock().remove(topic, watcher);
    }

    /// Returns once this member has applied every write acknowledged before the call.
    pub async fn barrier(&self) -> Result<(), Error> {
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
    /// from the call. It is also a barrier.
    pub async fn heartbeat(&self, by: Attachment) -> Result<Duration, Error> {
        let round = self.unless_broken(self.member.round(Some(by.session))).await?;
        if round.doomed.contains(&by.session) {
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
        self.spell.ended.cancelled().await;
    }

    pub fn is_broken(&self) -> bool {
        self.spell.ended.is_cancelled()
    }

    async fn unless_broken<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let lost = || Err(Error::NotReady("it has lost touch with a quorum".into()));
        self.spell.ended.run_until_cancelled(work).await.unwrap_or_else(lost)
    }

    fn push(&self, command: &Logged, may_be_long: bool, callback: Callback) {
        self.member.local.proposals.push(self.spell.generation, command, may_be_long, callback);
    }

    /// Whether applying it may take far longer than its size suggests.
    fn may_be_long(&self, command: &Command) -> bool {
        match command {
            Command::Write(write) => write.steps.iter().any(|step| matches!(step, Step::DeleteTree { .. })),
            Command::CloseSession(by) => self.read(|view| view.state().estate_size(by.session)) > FEW_NODES,
            Command::Release { by, hold, .. } => self.read(|view| {
                view.state().hold(by.session, *hold).is_ok_and(|hold| hold.nodes().nth(FEW_NODES).is_some())
            }),
            _ => false,
        }
    }

    /// What frees space gets through. A long transaction takes room in the queue, whatever its steps.
    fn admit(&self, command: &mut Command) -> Result<(), Error> {
        let steps = command.write().map_or(0, |write| write.steps.len());
        if steps > FEW_STEPS {
            let bytes =
                postcard::experimental::serialized_size(&Logged::of(command)).map_err(Error::malformed)?;
            Error::check_size("the write, as it would be logged,", bytes, COMMAND_BYTES)?;
        }
        let (grows, is_long) = (command.grows(), steps > 1);
        if grows && !self.member.log.has_room() {
            Err(Error::DiskFull)
        } else if (grows || is_long) && self.member.local.proposals.bytes() > PENDING_BYTES {
            Err(Error::Overloaded)
        } else if grows && let Err(full) = self.room_in_tree() {
            // So a queue that has filled the tree can be drained, though nobody can wait for it.
            if let Some(write) = command.write_mut() {
                write.steps.iter_mut().for_each(|step| step.bar_growing_branches(&full));
            }
            if command.grows() { Err(full) } else { Ok(()) }
        } else {
            Ok(())
        }
    }
}

/// Makes a link when a round succeeds, and breaks it when rounds keep failing.
pub(crate) async fn supervise(member: Arc<Member>) {
    let mut generation = 0;
    loop {
        let in_touch = tokio::select! {
            round = member.round(None) => round.is_ok(),
            () = patience(member.config.election_timeout) => false,
        };
        let linked = member.is_linked();
        if linked && !in_touch {
            tracing::warn!("lost touch with a quorum: refusing clients until it is back");
            member.local.proposals.abandon();
        } else if in_touch && may_serve(&member).await && !linked {
            let logged = member.local.machine.read().image.cluster.generation_of(member.config.id);
            generation = (generation.max(logged) + 1).max(member.config.host.wall_clock_ms() as u64);
            establish(&member, generation);
        }
        match member.present_spell() {
            Some(spell) => tokio::select! {
                () = sleep(member.config.election_timeout) => {}
                () = member.rounds.touches_gathered() => {}
                () = spell.ended.cancelled() => {}
            },
            None => sleep(member.config.election_timeout / 40).await,
        }
    }
}

/// It counts short sleeps, so that a pause of this process does not use it up.
async fn patience(election_timeout: Duration) {
    for _ in 0..PATIENCE * 2 {
        sleep(election_timeout / 2).await;
    }
}

/// It also records the cluster's version, so that an older latchd refuses the directory.
async fn may_serve(member: &Member) -> bool {
    let cluster = member.local.machine.read().image.cluster.clone();
    let Some(id) = cluster.id else { return false };
    // A lone node raises its version in a moment, and its first clients should have the new rules too.
    let is_upgrading = member.local.is_alone() && cluster.version < CLUSTER_VERSION;
    member.peers.admission.caught_up(id, cluster.version).await.is_ok()
        && cluster.quarantine.is_none()
        && !is_upgrading
}

fn establish(member: &Arc<Member>, generation: u64) {
    let spell = Spell { generation, ended: member.local.proposals.begin(generation) };
    let client_address = member.config.client_address.clone();
    let advertise = Decision::Advertise { member: member.config.id, client_address };
    Link { member: member.clone(), spell: spell.clone() }.push(
        &Logged::Cluster(advertise),
        false,
        Callback::Ignore,
    );
    member.spell.send_replace(Some(spell));
}
