//! One running member: its parts.

use std::sync::Arc;

use openraft::RaftMetrics;
use openraft::async_runtime::WatchReceiver;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::last_heard::LastHeard;
use super::leader_contact::Election;
use super::questions::Questions;
use super::read_queue::Rounds;
use super::session_clocks::SessionClocks;
use crate::config::{Config, MemberId};
use crate::peer::Peers;
use crate::raft_types::{Types, term_of};
use crate::state_machine::{Committed, Local};
use crate::storage::{LogStore, Snapshots};

pub(crate) type Raft = openraft::Raft<Types, Committed>;

/// One stretch of time in which the member has a quorum. Each `Link` belongs to one.
#[derive(Clone)]
pub(crate) struct Generation {
    pub number: u64,
    pub ended: CancellationToken,
}

pub(crate) struct Member {
    pub config: Config,
    pub raft: Raft,
    pub local: Arc<Local>,
    pub log: LogStore,
    pub snapshots: Snapshots,
    pub peers: Arc<Peers>,
    pub rounds: Rounds,
    pub questions: Questions,
    pub election: Election,
    pub clocks: SessionClocks,
    pub last_heard: LastHeard,
    /// The term and the id of the leader that this member last heard of.
    pub leader: watch::Sender<Option<(u64, MemberId)>>,
    pub generation: watch::Sender<Option<Generation>>,
    pub raft_ended: CancellationToken,
    /// Where Raft, the peers' connections and the sessions' clocks run, and nothing that a client can make long.
    pub consensus: Handle,
    /// Where the clients' tasks and the apply loop run.
    pub serving: Handle,
}

impl Member {
    pub fn current_generation(&self) -> Option<Generation> {
        self.generation.borrow().clone().filter(|generation| !generation.ended.is_cancelled())
    }

    pub fn is_linked(&self) -> bool {
        self.current_generation().is_some()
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
}
