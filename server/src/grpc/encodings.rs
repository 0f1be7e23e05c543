//! Messages that are encoded once for many streams: the pages of a large state, and those for one write.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use latchd_core::{Caller, State, Verdicts, Zxid};
use parking_lot::Mutex;

use super::feed::{Start, Variant};
use super::payload::Encoded;

/// For one write, or of one state.
const MOST_KEPT: usize = 16;
/// A copy of the state keeps all that has been deleted since.
const COPY_LIFETIME: Duration = Duration::from_secs(1);

/// Values, each good for one key and for any caller with the same verdicts.
pub(super) struct Memo<K, V>(Mutex<Vec<(K, Verdicts, V)>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq + Clone, V: Clone> Memo<K, V> {
    pub fn get(&self, key: &K, caller: &Caller) -> Option<V> {
        let all = self.0.lock();
        all.iter()
            .find(|(known, verdicts, _)| known == key && verdicts.hold_for(caller))
            .map(|(.., value)| value.clone())
    }

    pub fn keep(&self, key: &K, verdicts: Verdicts, value: impl FnOnce() -> V) {
        let mut all = self.0.lock();
        if all.len() < MOST_KEPT {
            all.push((key.clone(), verdicts, value()));
        }
    }
}

/// The messages for one write, and the zxid up to which they complete a stream.
pub(super) type WriteMemo = Memo<Variant, (Arc<[Encoded]>, Zxid)>;

/// The state at one moment, and the pages that have been made of it, each with where the next begins.
pub(super) struct StateCopy {
    pub state: State,
    pub pages: Memo<Start, (Encoded, Option<String>)>,
}

impl StateCopy {
    pub fn of(state: &State) -> Arc<Self> {
        Arc::new(Self { state: state.clone(), pages: Memo::default() })
    }
}

/// Those from which one method has lately sent a large state.
#[derive(Default)]
pub(super) struct RecentCopies {
    copies: Mutex<HashMap<Variant, Arc<StateCopy>>>,
    /// Each stream that is still being sent a state has a clone.
    pub readers: Arc<()>,
}

impl RecentCopies {
    pub fn get(&self, variant: &Variant) -> Option<Arc<StateCopy>> {
        self.copies.lock().get(variant).cloned()
    }

    pub fn keep(self: &Arc<Self>, variant: Variant, copy: &Arc<StateCopy>) {
        let _replaced = self.copies.lock().insert(variant.clone(), copy.clone());
        let recent = self.clone();
        let copy = Arc::downgrade(copy);
        tokio::spawn(async move {
            tokio::time::sleep(COPY_LIFETIME).await;
            let mut all = recent.copies.lock();
            if all.get(&variant).is_some_and(|latest| Arc::as_ptr(latest) == copy.as_ptr()) {
                all.remove(&variant);
            }
        });
    }
}
