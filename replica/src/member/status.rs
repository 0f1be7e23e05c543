//! How this member and the others are doing.

use std::sync::atomic::Ordering;

use metrics::{describe_counter, describe_gauge, describe_histogram, gauge};
use openraft::ServerState;
use uuid::Uuid;

use super::parts::Member;
use crate::config::{MemberConfig, MemberId, Suffrage};
use crate::peer::{Report, Role};

#[derive(Clone, Debug)]
pub struct MemberInfo {
    pub id: MemberId,
    pub config: MemberConfig,
    /// Empty until it has served once.
    pub client_address: String,
}

#[derive(Clone, Debug)]
pub struct Status {
    pub id: MemberId,
    pub cluster: Option<Uuid>,
    pub cluster_version: u32,
    /// `None` while this member is looking.
    pub leader: Option<MemberId>,
    pub own: Report,
    pub members: Vec<MemberInfo>,
    /// Changes whenever the members do.
    pub members_version: u64,
    pub watches: usize,
}

impl Member {
    pub fn report(&self) -> Report {
        let serving = self.is_linked();
        let (state, term) = self.raft_state(|raft| (raft.state, raft.current_term));
        let role = match state {
            _ if !serving => Role::Looking,
            ServerState::Leader => Role::Leader,
            ServerState::Learner => Role::Observer,
            _ => Role::Follower,
        };
        let (applied, zxid) = (*self.local.applied.borrow(), self.local.zxid());
        let members = self.raft_state(|raft| raft.membership_config.clone());
        let voters = members.voter_ids().filter_map(|id| Some((id, members.get_node(&id)?.addr.clone())));
        Report {
            role,
            term,
            applied,
            zxid,
            version: env!("CARGO_PKG_VERSION").into(),
            formed: self.newest_term_in_log() > 0,
            serving,
            unfit_to_lead: self.peers.stopping.load(Ordering::Relaxed) || !self.log.has_room(),
            voters: voters.collect(),
            digests: self.local.digester.digests.lock().clone(),
        }
    }

    pub fn status(&self) -> Status {
        let own = self.report();
        let membership = self.raft_state(|raft| raft.membership_config.clone());
        let addresses = self.local.machine.read().image.cluster.client_addresses.clone();
        let members = membership.nodes().map(|(id, node)| {
            let suffrage = if membership.voter_ids().any(|voter| voter == *id) {
                Suffrage::Voter
            } else {
                Suffrage::Observer
            };
            let config = MemberConfig { peer_address: node.addr.clone(), suffrage };
            MemberInfo { id: *id, config, client_address: addresses.get(id).cloned().unwrap_or_default() }
        });
        let subscriptions = self.local.subscriptions.lock().count;
        Status {
            id: self.config.id,
            cluster: self.peers.eligibility.cluster().0,
            cluster_version: self.local.version().0,
            leader: self.leader_id().filter(|_| own.serving),
            members: members.collect(),
            members_version: membership.log_id().map_or(0, |id| id.index),
            watches: self.local.watches.lock().count + subscriptions,
            own,
        }
    }

    pub fn why_not_ready(&self) -> String {
        if let Some(failure) = self.log.failure() {
            return format!("its log has failed: {failure}");
        }
        let quarantine = self.local.machine.read().image.cluster.quarantine;
        match (self.peers.recent_refusal(), quarantine, self.leader_id()) {
            (_, Some(wait), Some(_)) => {
                format!("it was restored from a backup, and waits {wait:?} for old holders to stop")
            }
            (Some(refusal), ..) => refusal,
            _ => self
                .peers
                .eligibility
                .obstacle()
                .unwrap_or_else(|| "it is recovering, or has no quorum".into()),
        }
    }

    /// Gauges are read when they are scraped, so that keeping them costs nothing.
    pub fn publish_gauges(&self) {
        let set = |name: &'static str, help: &'static str, value: u64| {
            describe_gauge!(name, help);
            gauge!(name).set(value as f64);
        };
        let status = self.status();
        let (znodes, bytes, sessions, journal) = self.local.read(|view| {
            let state = view.state();
            (state.node_count(), state.tree_bytes(), state.sessions().len(), view.machine.journal.bytes())
        });
        set("latchd_znodes", "Znodes in the tree.", znodes);
        set("latchd_tree_bytes", "Memory taken by znodes, indexes, sessions, holds and results.", bytes);
        set(
            "latchd_tree_limit_bytes",
            "The tree size past which writes are refused.",
            self.config.tree_bytes_limit,
        );
        set("latchd_sessions", "Live sessions in the cluster.", sessions as u64);
        set(
            "latchd_watches",
            "Watches on this member, those that serve sessions and holds included.",
            status.watches as u64,
        );
        set("latchd_watch_journal_bytes", "Recent changes kept so that watches can resume.", journal as u64);
        let unsent = self.local.subscriptions.lock().bytes();
        set("latchd_unsent_event_bytes", "Changes that some watch has yet to be sent.", unsent as u64);
        set(
            "latchd_pending_write_bytes",
            "Writes taken by this member and not yet applied.",
            self.local.proposals.bytes() as u64,
        );
        set("latchd_ready", "1 while this member has a quorum and serves.", status.own.serving.into());
        set("latchd_disk_full", "1 while the log has no room to grow.", (!self.log.has_room()).into());
        set("latchd_cluster_version", "The version whose rules are in force.", status.cluster_version.into());
        set("latchd_raft_term", "The Raft term.", status.own.term);
        set(
            "latchd_raft_members",
            "Members of the cluster, observers included.",
            status.members.len() as u64,
        );
        set("latchd_raft_applied_index", "The last log entry applied.", status.own.applied);
        let lag = self.raft_state(|raft| {
            let slowest =
                raft.replication.iter().flatten().map(|(_, matched)| matched.map_or(0, |id| id.index)).min();
            let newest = raft.last_log_index.max(raft.cluster_committed.map(|id| id.index)).unwrap_or(0);
            newest.saturating_sub(slowest.unwrap_or(status.own.applied))
        });
        set(
            "latchd_raft_lag_entries",
            "Entries that this member, or on a leader the slowest member, is behind.",
            lag,
        );
        describe_gauge!("latchd_raft_role", "1 for the role that this member has.");
        for role in [Role::Looking, Role::Leader, Role::Follower, Role::Observer] {
            gauge!("latchd_raft_role", "role" => role.name()).set(u8::from(role == status.own.role));
        }
        describe_counter!("latchd_raft_elections_total", "Leaders that this member has seen elected.");
        describe_counter!("latchd_session_expiries_total", "Sessions that this member expired as leader.");
        metrics::counter!("latchd_session_expiries_total").increment(0);
        describe_counter!("latchd_lease_expiries_total", "Leases that ran out while this member led.");
        metrics::counter!("latchd_lease_expiries_total").increment(0);
        describe_histogram!(
            "latchd_raft_commit_duration_seconds",
            "From sending a batch of writes until it is applied."
        );
        describe_histogram!("latchd_snapshot_duration_seconds", "How long writing a snapshot takes.");
    }
}
