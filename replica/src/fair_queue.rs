//! A queue that shares a resource evenly among clients, however much each asks for.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;

/// Virtual time has fractions of a cost, since it passes more slowly the more clients wait.
const SCALE: u128 = 1 << 20;

/// Whose work something is. Each connection has its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClientId(u64);

impl ClientId {
    /// The default stands for the server itself.
    pub fn fresh() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self(LAST.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

struct Backlog {
    last_finish: u128,
    items: usize,
}

/// Weighted fair queueing: items leave in the order in which they would finish if all clients that wait were served
/// at once. So a cheap item passes others' dear ones, no item starves, and each client's keep their order.
///
/// Virtual time may stay `LAG` behind the items that leave. If none costs more, it cannot catch up with a dear item that
/// still waits. Where cheap items count less than they take, a lag would let them starve the others.
pub struct FairQueue<T, const LAG: usize = 0> {
    /// By finish time, and then by arrival.
    items: BTreeMap<(u128, u64), (ClientId, u128, T)>,
    backlogs: HashMap<ClientId, Backlog>,
    now: u128,
    arrivals: u64,
    /// Since the queue was last empty. A client whose item has left early would still be being served.
    most_clients: usize,
}

impl<T, const LAG: usize> Default for FairQueue<T, LAG> {
    fn default() -> Self {
        let (items, backlogs) = Default::default();
        Self { items, backlogs, now: 0, arrivals: 0, most_clients: 0 }
    }
}

impl<T, const LAG: usize> FairQueue<T, LAG> {
    pub fn push(&mut self, client: ClientId, cost: usize, item: T) {
        let cost = cost as u128 * SCALE;
        let backlog = self.backlogs.entry(client).or_insert(Backlog { last_finish: 0, items: 0 });
        backlog.last_finish = backlog.last_finish.max(self.now) + cost;
        backlog.items += 1;
        self.arrivals += 1;
        self.items.insert((backlog.last_finish, self.arrivals), (client, cost, item));
        self.most_clients = self.most_clients.max(self.backlogs.len());
    }

    pub fn pop(&mut self) -> Option<T> {
        self.pop_if(|_| true)
    }

    pub fn pop_if(&mut self, may_leave: impl FnOnce(&T) -> bool) -> Option<T> {
        let first = self.items.first_entry().filter(|first| may_leave(&first.get().2))?;
        let ((finish, _), (client, cost, item)) = first.remove_entry();
        let earliest = finish.saturating_sub(cost.max(LAG as u128 * SCALE));
        self.now = (self.now + cost / self.most_clients as u128).max(earliest);
        if let Some(backlog) = self.backlogs.get_mut(&client).filter(|backlog| backlog.items > 1) {
            backlog.items -= 1;
        } else {
            self.backlogs.remove(&client);
        }
        if self.items.is_empty() {
            self.most_clients = 0;
        }
        Some(item)
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// How many clients wait.
    pub fn clients(&self) -> usize {
        self.backlogs.len()
    }

    /// How many items of this client's wait.
    pub fn items_of(&self, client: ClientId) -> usize {
        self.backlogs.get(&client).map_or(0, |backlog| backlog.items)
    }

    /// About what they cost together.
    pub fn cost_of(&self, client: ClientId) -> usize {
        self.backlogs
            .get(&client)
            .map_or(0, |backlog| (backlog.last_finish.saturating_sub(self.now) / SCALE) as usize)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_cheap_item_passes_a_thousand_dear_ones_whenever_it_comes() {
        let mut queue = FairQueue::<_>::default();
        (1..=1000).for_each(|client| queue.push(ClientId(client), 8000, "dear"));
        for _ in 0..990 {
            assert_eq!(queue.pop(), Some("dear"));
            queue.push(ClientId(0), 1, "cheap");
            assert_eq!(queue.pop(), Some("cheap"));
        }
    }

    #[test]
    fn a_cheap_item_passes_dear_ones_that_have_cheap_ones_behind_them() {
        let mut queue = FairQueue::<_, 8010>::default();
        queue.push(ClientId(1), 7990, "dear");
        queue.push(ClientId(1), 20, "behind");
        (2..=1000).for_each(|client| queue.push(ClientId(client), 8010, "dear"));
        assert_eq!([queue.pop(), queue.pop()], [Some("dear"), Some("behind")]);
        queue.push(ClientId(0), 30, "cheap");
        assert_eq!(queue.pop(), Some("cheap"));
    }

    #[test]
    fn a_dear_item_gets_its_share_beside_a_stream_of_cheap_ones() {
        let mut queue = FairQueue::<_>::default();
        queue.push(ClientId(1), 100, "dear");
        let mut cheap = 0;
        queue.push(ClientId(2), 1, "cheap");
        while queue.pop() == Some("cheap") {
            cheap += 1;
            queue.push(ClientId(2), 1, "cheap");
        }
        assert!((99..=200).contains(&cheap), "{cheap}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_item_leaves_in_its_clients_order(turns in prop::collection::vec((0..4u64, 0..50usize, any::<bool>()), 100)) {
            let (mut queue, mut left) = (FairQueue::<_>::default(), Vec::new());
            for (number, (client, cost, pops)) in turns.into_iter().enumerate() {
                queue.push(ClientId(client), cost, (client, number));
                left.extend(pops.then(|| queue.pop()).flatten());
            }
            left.extend(std::iter::from_fn(|| queue.pop()));
            left.sort_by_key(|(client, _)| *client);
            prop_assert!(left.len() == 100 && left.is_sorted() && queue.clients() == 0);
        }
    }
}
