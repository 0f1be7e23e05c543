//! One bound on the memory that all of a member's clients hold: requests that are half read, open
//! calls, watches and unsent replies.
//!
//! Each connection has limits of its own, but there can be many connections. When the sum is too much,
//! the one that holds most is dropped, so that those who flood or never read pay, and others do not.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use dashmap::DashMap;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// Changes smaller than this are not passed on, which keeps most requests off the shared counter.
const STEP: usize = 4096;

pub(crate) struct Budget {
    pub limit: usize,
    used: AtomicUsize,
    /// By address.
    accounts: DashMap<usize, Arc<Account>>,
    /// Held while accounts are closed, so that one excess costs one connection. Locked before any account.
    evicting: Mutex<()>,
}

/// What one connection holds.
pub(crate) struct Account {
    budget: Arc<Budget>,
    /// `None` once it is closed.
    bytes: Mutex<Option<usize>>,
    evicted: CancellationToken,
}

/// Closes the account when it is dropped.
pub(crate) struct OpenAccount(pub Arc<Account>);

/// The share of one buffer or table in an account, given back on drop.
#[derive(Default)]
pub(crate) struct Charge {
    account: Option<Arc<Account>>,
    bytes: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            limit,
            used: AtomicUsize::new(0),
            accounts: DashMap::new(),
            evicting: Mutex::default(),
        })
    }

    pub fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    pub fn open(self: &Arc<Self>) -> OpenAccount {
        let budget = self.clone();
        let bytes = Mutex::new(Some(0));
        let account = Arc::new(Account { budget, bytes, evicted: CancellationToken::new() });
        self.accounts.insert(Arc::as_ptr(&account).addr(), account.clone());
        OpenAccount(account)
    }

    fn evict_largest(&self) {
        let _alone = self.evicting.lock();
        while self.used() > self.limit
            && let Some(largest) = self
                .accounts
                .iter()
                .map(|account| account.clone())
                .max_by_key(|account| *account.bytes.lock())
            && largest.close()
        {
            largest.evicted.cancel();
        }
    }
}

impl Account {
    pub async fn evicted(&self) {
        self.evicted.cancelled().await;
    }

    pub fn charge(self: &Arc<Self>) -> Charge {
        Charge { account: Some(self.clone()), bytes: 0 }
    }

    /// The same bytes, which count until whoever sends them has let go of them.
    pub fn attach(self: &Arc<Self>, bytes: Bytes) -> Bytes {
        struct Charged {
            bytes: Bytes,
            _charge: Charge,
        }
        impl AsRef<[u8]> for Charged {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }
        let mut charge = self.charge();
        charge.set(bytes.len());
        Bytes::from_owner(Charged { bytes, _charge: charge })
    }

    fn close(&self) -> bool {
        self.bytes.lock().take().map(|held| self.budget.used.fetch_sub(held, Ordering::Relaxed)).is_some()
    }

    fn change(&self, from: usize, to: usize) {
        if let Some(held) = &mut *self.bytes.lock() {
            *held = *held - from + to;
            self.budget.used.fetch_add(to.wrapping_sub(from), Ordering::Relaxed);
        }
        if to > from && self.budget.used() > self.budget.limit {
            self.budget.evict_largest();
        }
    }
}

impl Drop for OpenAccount {
    fn drop(&mut self) {
        self.0.close();
        self.0.budget.accounts.remove(&Arc::as_ptr(&self.0).addr());
    }
}

impl Charge {
    /// False if the connection is being dropped, so that nothing more should be kept for it.
    pub fn set(&mut self, bytes: usize) -> bool {
        let Some(account) = &self.account else { return true };
        if self.bytes != 0 && bytes.abs_diff(self.bytes) < STEP {
            return true;
        }
        account.change(std::mem::replace(&mut self.bytes, bytes), bytes);
        !account.evicted.is_cancelled()
    }

    /// What the watches of one connection or stream may take. Past it they get an error, well before
    /// the connection would be dropped.
    pub fn watch_limit(&self) -> usize {
        self.account.as_ref().map_or(usize::MAX, |account| account.budget.limit / 8)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.account.iter().for_each(|account| account.change(self.bytes, 0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_pays_whoever_crosses_the_limit() {
        let budget = Budget::new(100_000);
        let large = budget.open();
        let small = budget.open();
        let mut hoard = large.0.charge();
        let mut reply = small.0.charge();
        assert!(hoard.set(90_000) && reply.set(20_000));
        assert!(!hoard.set(200_000));
        assert_eq!(budget.used(), 20_000);
        let sent = small.0.attach(vec![0; 500].into());
        drop((hoard, reply));
        assert_eq!(budget.used(), 500);
        drop((large, small, sent));
        assert_eq!((budget.used(), budget.accounts.len()), (0, 0));
    }
}
