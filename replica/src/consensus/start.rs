//! Opens a member, and starts its tasks.

use std::io;
use std::sync::Arc;

use futures_util::TryFutureExt;
use openraft::async_runtime::WatchReceiver;
use openraft::{ServerState, SnapshotPolicy};
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{compaction, digest, election, forward, leader, peer_server, quorum, read_index};
use crate::config::Config;
use crate::host::Listener;
use crate::member::{Election, LastHeard, Member, Raft, Rounds, SessionClocks};
use crate::peer::{Eligibility, Network, Peers};
use crate::state_machine::{Committed, Image, Local, Machine, wake_herds, write_first_snapshot};
use crate::storage::{Disk, Storage};

/// The caller's runtime serves the clients. `end` stops the thread of consensus.
pub(crate) async fn start(
    config: Config,
    disk: Arc<dyn Disk>,
    end: CancellationToken,
) -> io::Result<(Arc<Member>, JoinSet<()>)> {
    let consensus = config.host.spawn_runtime("consensus", end)?;
    consensus.spawn(start_consensus(config, disk, Handle::current())).await?
}

async fn start_consensus(
    config: Config,
    disk: Arc<dyn Disk>,
    serving: Handle,
) -> io::Result<(Arc<Member>, JoinSet<()>)> {
    let opening = config.clone();
    let (storage, eligibility, machine) = config.host.blocking(move || open(&opening, disk)).await??;
    let listener = listen(&config, &machine).await?;
    let local = Arc::new(Local::new(&config, machine));
    let peers = Arc::new(Peers::new(config.clone(), eligibility));
    let mut tasks = JoinSet::new();
    let (committed, applying) = Committed::new(local.clone(), storage.snapshots.clone(), config.host.clone());
    let log = storage.log.clone();
    // Raft applies what the log has as it starts.
    tasks.spawn_on(applying.unwrap_or_else(move |error| log.fail(&error)), &serving);
    let raft_config = Arc::new(raft_config(&config).validate().map_err(io::Error::other)?);
    let raft = Raft::new(config.id, raft_config, Network(peers.clone()), storage.log.clone(), committed);
    let member = Arc::new(Member {
        raft: raft.await.map_err(io::Error::other)?,
        log: storage.log,
        snapshots: storage.snapshots,
        rounds: Rounds::default(),
        questions: Default::default(),
        election: Election::default(),
        clocks: SessionClocks::default(),
        last_heard: LastHeard::default(),
        leader: watch::Sender::new(None),
        generation: watch::Sender::new(None),
        raft_ended: CancellationToken::new(),
        consensus: Handle::current(),
        serving,
        config,
        local,
        peers,
    });

    let replayed = member.raft.with_raft_state(|raft| raft.local_committed().map_or(0, |id| id.index));
    let replayed = replayed.await.map_err(io::Error::other)?;
    tokio::select! {
        biased;
        () = member.local.wait_applied(replayed) => {}
        failure = member.log.failed() => return Err(failure),
    }
    // Before the first peer is let in, so that a duplicate of a member is known for one.
    member.peers.learn_addresses(member.local.machine.read().meta.last_membership.membership());
    tasks.spawn(follow_raft(member.clone()));
    tasks.spawn(election::run(member.clone()));
    tasks.spawn(read_index::run(member.clone()));
    tasks.spawn(forward::run(member.clone()));
    tasks.spawn(quorum::run(member.clone()));
    tasks.spawn(leader::run(member.clone()));
    tasks.spawn(compaction::run(member.clone()));
    tasks.spawn(stop_with_log(member.clone()));
    tasks.spawn(digest::run(member.clone()));
    tasks.spawn_on(read_index::answer_waiters(member.clone()), &member.serving);
    tasks.spawn_on(wake_consensus(member.clone()), &member.serving);
    tasks.spawn_on(wake_herds(member.local.clone()), &member.serving);
    if let Some(listener) = listener {
        tasks.spawn(peer_server::serve(member.clone(), listener));
    }
    Ok((member, tasks))
}

/// Runs behind the clients' tasks that are ready, so that what those ask for shares one batch and one round. Woken by
/// the first of them, consensus would send many small ones.
async fn wake_consensus(member: Arc<Member>) {
    let (proposals, rounds) = (&member.local.proposals, &member.rounds);
    let pass_on = async |from: &Notify, to: &Notify| {
        loop {
            from.notified().await;
            to.notify_one();
        }
    };
    tokio::join!(pass_on(&proposals.gathered, &proposals.wake), pass_on(&rounds.gathered, &rounds.wanted));
}

/// Passes on who leads and who the members are, which change far less often than openraft's metrics.
async fn follow_raft(member: Arc<Member>) {
    let mut server = member.raft.server_metrics();
    let mut members = None;
    loop {
        let now = server.borrow_watched().clone();
        if members
            .replace(now.membership_config.clone())
            .is_none_or(|known| !Arc::ptr_eq(&known, &now.membership_config))
        {
            member.peers.learn_addresses(now.membership_config.membership());
            let named = member.config.founding_voters();
            let missing: Vec<_> =
                now.membership_config.voter_ids().filter(|id| !named.contains(id)).collect();
            if !missing.is_empty() && !member.config.members.is_empty() {
                tracing::warn!(?missing, "the settings do not name every voter: add their server.N lines");
            }
        }
        let leader = now.current_leader.map(|id| (now.vote.leader_id.term, id));
        if member.leader.send_if_modified(|known| std::mem::replace(known, leader) != leader)
            && let Some((term, leader)) = leader
        {
            metrics::counter!("latchd_raft_elections_total").increment(1);
            tracing::info!(term, leader, "a leader was elected");
        }
        if now.state == ServerState::Shutdown || server.changed().await.is_err() {
            break;
        }
    }
    member.leader.send_replace(None);
    member.local.proposals.abandon();
    member.raft_ended.cancel();
}

/// Raft would notice only at its next write.
async fn stop_with_log(member: Arc<Member>) {
    member.log.failed().await;
    member.local.proposals.abandon();
    member.raft_ended.cancel();
}

fn open(config: &Config, disk: Arc<dyn Disk>) -> io::Result<(Storage, Eligibility, Machine)> {
    let storage = Storage::open(disk, config)?;
    let snapshot = match storage.snapshots.latest()? {
        Some(snapshot) => snapshot,
        None => write_first_snapshot(config, &storage, &Image::default())?,
    };
    let machine = Machine::load(&snapshot)?;
    let eligibility = Eligibility::open(config, storage.dir.clone(), &machine.image.cluster)?;
    Ok((storage, eligibility, machine))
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
        // `eligibility` keeps a member that lost its disk from voting until it has caught up.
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
