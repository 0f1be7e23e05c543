//! One bound on the memory that all of a member's clients hold: requests that are half read, open
//! calls, watches and unsent replies.
//!
//! Each connection has limits of its own, but there can be many connections. When the sum is too much,
//! the one that holds most is dropped, so that those who flood or never read pay, and others do not.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use dashmap::DashMap;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// Changes smaller than this are not passed on, which keeps most requests off the shared counter.
const STEP: usize = 4096;
/// Several connections may be sent one buffer of more bytes than this, which then counts once in the sum.
pub(crate) const SHAREABLE_BYTES: usize = 32 << 10;

pub(crate) struct Budget {
    pub limit: usize,
    used: AtomicUsize,
    /// How many hold each shareable buffer, by its address and length.
    shared: Mutex<HashMap<(usize, usize), usize>>,
    /// What closed accounts still hold of those, and are about to let go.
    leaving: AtomicUsize,
    /// By address.
    accounts: DashMap<usize, Arc<Account>>,
    /// Held while accounts are closed, so that one excess costs one connection. Locked before any account.
    evicting: Mutex<()>,
}

/// What one connection holds.
pub(crate) struct Account {
    budget: Arc<Budget>,
    held: Mutex<Held>,
    evicted: CancellationToken,
}

#[derive(Default)]
struct Held {
    own: usize,
    shared: usize,
    is_closed: bool,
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
            shared: Mutex::default(),
            leaving: AtomicUsize::new(0),
            accounts: DashMap::new(),
            evicting: Mutex::default(),
        })
    }

    pub fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    pub fn open(self: &Arc<Self>) -> OpenAccount {
        let budget = self.clone();
        let account = Arc::new(Account { budget, held: Mutex::default(), evicted: CancellationToken::new() });
        self.accounts.insert(Arc::as_ptr(&account).addr(), account.clone());
        OpenAccount(account)
    }

    fn is_exceeded(&self) -> bool {
        self.used().saturating_sub(self.leaving.load(Ordering::Relaxed)) > self.limit
    }

    fn evict_largest(&self) {
        let _alone = self.evicting.lock();
        while self.is_exceeded()
            && let Some(largest) =
                self.accounts.iter().map(|account| account.clone()).max_by_key(|account| account.size())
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
        let attached = Attached { bytes, account: self.clone() };
        attached.count(true);
        Bytes::from_owner(attached)
    }

    fn size(&self) -> Option<usize> {
        let held = self.held.lock();
        (!held.is_closed).then_some(held.own + held.shared)
    }

    fn close(&self) -> bool {
        let mut held = self.held.lock();
        let was_open = !std::mem::replace(&mut held.is_closed, true);
        if was_open {
            self.budget.used.fetch_sub(held.own, Ordering::Relaxed);
            self.budget.leaving.fetch_add(held.shared, Ordering::Relaxed);
        }
        was_open
    }

    fn change(&self, from: usize, to: usize) {
        let mut held = self.held.lock();
        if !held.is_closed {
            held.own = held.own - from + to;
            self.budget.used.fetch_add(to.wrapping_sub(from), Ordering::Relaxed);
        }
        drop(held);
        self.enforce_limit(from, to);
    }

    /// `from` and `to` are 0 and the buffer's length, in either order.
    fn change_shared(&self, buffer: &[u8], from: usize, to: usize) {
        let budget = &self.budget;
        let change = to.wrapping_sub(from);
        let mut held = self.held.lock();
        held.shared = held.shared.wrapping_add(change);
        if held.is_closed {
            budget.leaving.fetch_add(change, Ordering::Relaxed);
        }
        drop(held);

        let key = (buffer.as_ptr().addr(), buffer.len());
        let mut shared = budget.shared.lock();
        let others = shared.remove(&key).unwrap_or(0) - usize::from(from > 0);
        if others == 0 {
            budget.used.fetch_add(change, Ordering::Relaxed);
        }
        shared.extend(Some((key, others + usize::from(to > 0))).filter(|(_, holders)| *holders > 0));
        drop(shared);
        self.enforce_limit(from, to);
    }

    fn enforce_limit(&self, from: usize, to: usize) {
        if to > from && self.budget.is_exceeded() {
            self.budget.evict_largest();
        }
    }
}

struct Attached {
    bytes: Bytes,
    account: Arc<Account>,
}

impl Attached {
    fn count(&self, is_held: bool) {
        let (from, to) = if is_held { (0, self.bytes.len()) } else { (self.bytes.len(), 0) };
        if self.bytes.len() > SHAREABLE_BYTES {
            self.account.change_shared(&self.bytes, from, to);
        } else {
            self.account.change(from, to);
        }
    }
}

impl AsRef<[u8]> for Attached {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.count(false);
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

    pub fn another(&self) -> Self {
        Self { account: self.account.clone(), bytes: 0 }
    }

    /// `Account::attach`, in the same account.
    pub fn attach(&self, bytes: Bytes) -> Bytes {
        match &self.account {
            Some(account) => account.attach(bytes),
            None => bytes,
        }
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

    #[test]
    fn a_buffer_that_many_are_sent_counts_once_and_only_its_holders_pay() {
        let budget = Budget::new(100_000);
        let [first, second, hoarder, bystander] = [(); 4].map(|()| budget.open());
        let buffer = || Bytes::from(vec![0; 40_000]);
        let shared = buffer();
        let sent = [&first, &second].map(|account| account.0.attach(shared.clone()));
        assert_eq!(budget.used(), 40_000);
        let hoard = [hoarder.0.attach(buffer()), hoarder.0.attach(buffer())];
        assert!(bystander.0.charge().set(5000));
        let evicted = [&first, &second, &hoarder, &bystander].map(|account| account.0.evicted.is_cancelled());
        assert_eq!(evicted, [false, false, true, false]);
        drop((sent, hoard));
        assert_eq!((budget.used(), budget.leaving.load(Ordering::Relaxed)), (0, 0));
    }
}
