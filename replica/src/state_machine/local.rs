//! What the apply loop shares with the rest of the member.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use latchd_core::{ClusterVersion, Zxid};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};

use super::digests::Digester;
use super::machine::{Image, Machine};
use super::proposals::Proposals;
use super::subscriptions::Subscriptions;
use super::view::{StateView, Watcher};
use super::watches::WatchTable;
use crate::config::{Config, MemberId};

/// Locks are taken in the order of these fields.
pub(crate) struct Local {
    pub id: MemberId,
    pub machine: RwLock<Machine>,
    pub watches: Mutex<WatchTable<dyn Watcher>>,
    pub subscriptions: Mutex<Subscriptions>,
    pub proposals: Proposals,
    pub digester: Digester,
    /// Some watchers are overdue.
    pub(super) herd_woken: Notify,
    /// The index of the last entry applied.
    pub applied: watch::Sender<u64>,
    /// Committed entries wait long for the apply loop.
    pub is_behind: watch::Sender<bool>,
    /// Where clients reach the members.
    pub client_addresses: watch::Sender<Vec<String>>,
    /// Copies of what the machine knows, for paths too hot to lock it.
    pub tree_bytes: AtomicU64,
    zxid: AtomicU64,
    alone: AtomicBool,
    version: AtomicU32,
}

impl Local {
    pub fn new(config: &Config, machine: Machine) -> Self {
        let local = Self {
            id: config.id,
            subscriptions: Mutex::new(Subscriptions::new(config.unsent_event_bytes_limit)),
            herd_woken: Notify::new(),
            zxid: AtomicU64::new(0),
            machine: RwLock::new(machine),
            watches: Mutex::default(),
            proposals: Proposals::new(config.id, config.pending_bytes_limit()),
            digester: Digester::default(),
            applied: watch::Sender::new(0),
            is_behind: watch::Sender::new(false),
            client_addresses: watch::Sender::default(),
            tree_bytes: AtomicU64::new(0),
            alone: AtomicBool::new(false),
            version: AtomicU32::new(0),
        };
        local.publish(&local.machine.read());
        local
    }

    pub fn read<T>(&self, read: impl FnOnce(&StateView<'_>) -> T) -> T {
        read(&self.view(&self.machine.read()))
    }

    pub(super) fn view<'a>(&'a self, machine: &'a Machine) -> StateView<'a> {
        StateView { machine, watches: &self.watches }
    }

    /// How consensus reads the state, since its thread must not wait for the apply loop.
    pub async fn copy(&self) -> Image {
        self.when_unlocked(|machine| machine.image.clone()).await
    }

    pub(super) async fn when_unlocked<T>(&self, read: impl Fn(&Machine) -> T) -> T {
        loop {
            if let Some(result) = self.machine.try_read().map(|machine| read(&machine)) {
                return result;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// The last write applied.
    pub fn zxid(&self) -> Zxid {
        Zxid(self.zxid.load(Ordering::Acquire))
    }

    pub(super) fn publish_state(&self, machine: &Machine) {
        self.zxid.store(machine.image.state.zxid().0, Ordering::Release);
        self.tree_bytes.store(machine.image.state.tree_bytes(), Ordering::Relaxed);
    }

    pub fn publish(&self, machine: &Machine) {
        self.publish_state(machine);
        self.version.store(machine.image.state.version().0, Ordering::Relaxed);
        self.alone.store(machine.meta.last_membership.nodes().count() == 1, Ordering::Release);
        self.client_addresses.send_if_modified(|known| {
            let view = self.view(machine);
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
