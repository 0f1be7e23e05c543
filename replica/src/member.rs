//! One running member: its parts, and how they are started.

use std::io;
use std::sync::Arc;

use openraft::async_runtime::WatchReceiver;
use openraft::{RaftMetrics, ServerState, SnapshotPolicy};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::admission::Admission;
use crate::apply::Applier;
use crate::config::{Config, MemberId};
use crate::election::Election;
use crate::host::Listener;
use crate::link::Spell;
use crate::local::Local;
use crate::machine::{Image, Machine};
use crate::peer::{Network, Peers};
use crate::raft_types::{Types, term_of};
use crate::rounds::Rounds;
use crate::storage::{Disk, LogStore, Snapshots, Storage};
use crate::{compaction, digest, election, forward, leader, link, peer, rounds, seed};

pub(crate) type Raft = openraft::Raft<Types, Applier>;

pub(crate) struct Member {
    pub config: Config,
    pub raft: Raft,
    pub local: Arc<Local>,
    pub log: LogStore,
    pub snapshots: Snapshots,
    pub peers: Arc<Peers>,
    pub rounds: Rounds,
    pub election: Election,
    pub clocks: leader::Clocks,
    pub presence: leader::Presence,
    /// The term and the id of the leader that this member last heard of.
    pub leader: watch::Sender<Option<(u64, MemberId)>>,
    pub spell: watch::Sender<Option<Spell>>,
    pub raft_ended: CancellationToken,
}

impl Member {
    pub async fn start(config: Config, disk: Arc<dyn Disk>) -> io::Result<(Arc<Self>, JoinSet<()>)> {
        let opening = config.clone();
        let (storage, admission, machine) = config.host.blocking(move || open(&opening, disk)).await??;
        let listener = listen(&config, &machine).await?;
        let local = Arc::new(Local::new(config.id, machine));
        let peers = Arc::new(Peers::new(config.clone(), admission));
        let applier =
            Applier { local: local.clone(), snapshots: storage.snapshots.clone(), host: config.host.clone() };
        let raft_config = Arc::new(raft_config(&config).validate().map_err(io::Error::other)?);
        let raft = Raft::new(config.id, raft_config, Network(peers.clone()), storage.log.clone(), applier);
        let member = Arc::new(Self {
            raft: raft.await.map_err(io::Error::other)?,
            log: storage.log,
            snapshots: storage.snapshots,
            rounds: Rounds::default(),
            election: Election::default(),
            clocks: leader::Clocks::default(),
            presence: leader::Presence::default(),
            leader: watch::Sender::new(None),
            spell: watch::Sender::new(None),
            raft_ended: CancellationToken::new(),
            config,
            local,
            peers,
        });

        // Before the first peer is let in, so that a duplicate of a member is known for one.
        member.peers.learn_addresses(member.local.machine.read().meta.last_membership.membership());
        let mut tasks = JoinSet::new();
        tasks.spawn(member.clone().follow_raft());
        tasks.spawn(election::run(member.clone()));
        tasks.spawn(rounds::run(member.clone()));
        tasks.spawn(forward::run(member.clone()));
        tasks.spawn(link::supervise(member.clone()));
        tasks.spawn(leader::run(member.clone()));
        tasks.spawn(compaction::run(member.clone()));
        tasks.spawn(digest::run(member.clone()));
        if let Some(listener) = listener {
            tasks.spawn(peer::serve(member.clone(), listener));
        }
        Ok((member, tasks))
    }

    pub fn present_spell(&self) -> Option<Spell> {
        self.spell.borrow().clone().filter(|spell| !spell.ended.is_cancelled())
    }

    pub fn is_linked(&self) -> bool {
        self.present_spell().is_some()
    }

    /// 0 until this member has an entry of some leader's.
    pub fn newest_term_in_log(&self) -> u64 {
        self.raft.data_metrics().borrow_watched().last_log.as_ref().map_or(0, term_of)
    }

    pub fn raft_state<T>(&self, read: impl FnOnce(&RaftMetrics<Types>) -> T) -> T {
        read(&self.raft.metrics().borrow_watched())
    }

    pub fn leader_id(&self) -> Option<MemberId> {
        self.leader.borrow().map(|(_, id)| id)
    }

    /// Passes on who leads and who the members are, which change far less often than openraft's metrics.
    async fn follow_raft(self: Arc<Self>) {
        let (mut server, mut members) = (self.raft.server_metrics(), None);
        loop {
            let now = server.borrow_watched().clone();
            if members
                .replace(now.membership_config.clone())
                .is_none_or(|known| !Arc::ptr_eq(&known, &now.membership_config))
            {
                self.peers.learn_addresses(now.membership_config.membership());
                let named = self.config.founding_voters();
                let missing: Vec<_> =
                    now.membership_config.voter_ids().filter(|id| !named.contains(id)).collect();
                if !missing.is_empty() && !self.config.members.is_empty() {
                    tracing::warn!(
                        ?missing,
                        "the settings do not name every voter: add their server.N lines"
                    );
                }
            }
            let leader = now.current_leader.map(|id| (now.vote.leader_id.term, id));
            if self.leader.send_if_modified(|known| std::mem::replace(known, leader) != leader)
                && let Some((term, leader)) = leader
            {
                metrics::counter!("latchd_raft_elections_total").increment(1);
                tracing::info!(term, leader, "a leader was elected");
            }
            if now.state == ServerState::Shutdown || server.changed().await.is_err() {
                break;
            }
        }
        self.leader.send_replace(None);
        self.local.proposals.abandon();
        self.raft_ended.cancel();
    }
}

fn open(config: &Config, disk: Arc<dyn Disk>) -> io::Result<(Storage, Admission, Machine)> {
    let storage = Storage::open(disk, config)?;
    let snapshot = match storage.snapshots.latest()? {
        Some(snapshot) => snapshot,
        None => seed::plant(config, &storage, &Image::default())?,
    };
    let machine = Machine::load(&snapshot)?;
    let admission = Admission::open(config, storage.dir.clone(), &machine.image.cluster)?;
    Ok((storage, admission, machine))
}

async fn listen(config: &Config, machine: &Machine) -> io::Result<Option<Listener>> {
    let own = config.members.get(&config.id).map(|own| &own.peer_address);
    let Some(address) = config.peer_listen.as_ref().or(own) else {
        if machine.meta.last_membership.nodes().count() > 1 {
            let directory = config.data_dir.display();
            return Err(io::Error::other(format!(
                "{directory} belongs to a cluster: name its members in the settings"
            )));
        }
        return Ok(None);
    };
    let listener = config.host.listen(address).await;
    listener
        .map(Some)
        .map_err(|error| io::Error::other(format!("cannot listen for peers on {address}: {error}")))
}

fn raft_config(config: &Config) -> openraft::Config {
    let timeout = config.election_timeout.as_millis() as u64;
    openraft::Config {
        heartbeat_interval: (timeout / 4).max(1),
        heartbeat_min_interval: Some(timeout / 8),
        // The maximum is also how long a follower refuses other candidates. `election` has its own timer.
        election_timeout_min: timeout * 3 / 4,
        election_timeout_max: timeout,
        enable_elect: false,
        enable_pre_vote: Some(true),
        // A leader that returns must not unseat its successor.
        enable_leader_restore: Some(false),
        quorum_loss_probe_interval: Some(timeout * 2),
        // `admission` keeps a member that lost its disk from voting until it has caught up.
        allow_log_reversion: Some(true),
        // `compaction` decides both by bytes.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX / 2,
        install_snapshot_timeout: 3_600_000,
        broadcast_submitted_on_append: Some(true),
        backoff: Some("10ms 20ms ...100ms".into()),
        ..openraft::Config::default()
    }
}
