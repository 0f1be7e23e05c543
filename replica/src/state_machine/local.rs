//! What the apply loop shares with the rest of the member.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use latchd_core::ClusterVersion;
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use super::digests::Digester;
use super::machine::Machine;
use super::proposals::Proposals;
use super::view::{StateView, Watcher};
use super::watches::WatchTable;
use crate::config::MemberId;

/// Locks are taken in the order of these fields.
pub(crate) struct Local {
    pub id: MemberId,
    pub machine: RwLock<Machine>,
    pub watches: Mutex<WatchTable<dyn Watcher>>,
    pub proposals: Proposals,
    pub digester: Digester,
    /// The index of the last entry applied.
    pub applied: watch::Sender<u64>,
    /// Where clients reach the members.
    pub client_addresses: watch::Sender<Vec<String>>,
    /// Copies of what the machine knows, for paths too hot to lock it.
    pub tree_bytes: AtomicU64,
    alone: AtomicBool,
    version: AtomicU32,
}

impl Local {
    pub fn new(id: MemberId, machine: Machine) -> Self {
        let local = Self {
            id,
            machine: RwLock::new(machine),
            watches: Mutex::default(),
            proposals: Proposals::new(id),
            digester: Digester::default(),
            applied: watch::Sender::new(0),
            client_addresses: watch::Sender::default(),
            tree_bytes: AtomicU64::new(0),
            alone: AtomicBool::new(false),
            version: AtomicU32::new(0),
        };
        local.publish(&local.machine.read());
        local
    }

    pub fn read<T>(&self, read: impl FnOnce(&StateView<'_>) -> T) -> T {
        read(&StateView { machine: &self.machine.read(), watches: &self.watches })
    }

    pub fn publish(&self, machine: &Machine) {
        self.tree_bytes.store(machine.image.state.tree_bytes(), Ordering::Relaxed);
        self.version.store(machine.image.state.version().0, Ordering::Relaxed);
        self.alone.store(machine.meta.last_membership.nodes().count() == 1, Ordering::Release);
        self.client_addresses.send_if_modified(|known| {
            let view = StateView { machine, watches: &self.watches };
            let present = || view.client_addresses().map(|(_, address)| address);
            let has_changed = !present().eq(known.iter());
            if has_changed {
                *known = present().map(str::to_owned).collect();
            }
            has_changed
        });
        self.applied.send_replace(machine.applied_index());
    }

    pub fn version(&self) -> ClusterVersion {
        ClusterVersion(self.version.load(Ordering::Relaxed))
    }

    pub fn is_alone(&self) -> bool {
        self.alone.load(Ordering::Acquire)
    }

    pub async fn wait_applied(&self, index: u64) {
        // The sender lives in `self`, so the wait cannot fail.
        let _ = self.applied.subscribe().wait_for(|applied| *applied >= index).await;
    }
}
