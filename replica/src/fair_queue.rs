//! A queue that shares a resource evenly among clients, however much each asks for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;

/// Virtual time has fractions of a cost, since it passes more slowly the more clients wait.
const SCALE: u128 = 1 << 20;

/// Whose work something is. Each connection has its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(u64);

impl ClientId {
    /// The default stands for the server itself.
    pub fn fresh() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self(LAST.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

#[derive(Default)]
struct Backlog {
    last_finish: u128,
    items: usize,
}

/// Weighted fair queueing: items leave in the order in which they would finish if all clients were served at once. So a
/// cheap item passes others' dear ones, no item starves, and each client's keep their order.
pub struct FairQueue<T> {
    /// By finish time, and then by arrival.
    items: BTreeMap<(u128, u64), (ClientId, u128, T)>,
    /// Of each client that has items, or is unfinished.
    backlogs: HashMap<ClientId, Backlog>,
    /// The clients whose last finish time is still to come, though the item may have left.
    unfinished: BTreeSet<(u128, ClientId)>,
    now: u128,
    arrivals: u64,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        let (items, backlogs, unfinished) = Default::default();
        Self { items, backlogs, unfinished, now: 0, arrivals: 0 }
    }
}

impl<T> FairQueue<T> {
    pub fn push(&mut self, client: ClientId, cost: usize, item: T) {
        let cost = cost as u128 * SCALE;
        let backlog = self.backlogs.entry(client).or_default();
        self.unfinished.remove(&(backlog.last_finish, client));
        backlog.last_finish = backlog.last_finish.max(self.now) + cost;
        backlog.items += 1;
        self.unfinished.insert((backlog.last_finish, client));
        self.arrivals += 1;
        self.items.insert((backlog.last_finish, self.arrivals), (client, cost, item));
    }

    pub fn pop(&mut self) -> Option<T> {
        self.pop_if(|_| true)
    }

    pub fn pop_if(&mut self, may_leave: impl FnOnce(&T) -> bool) -> Option<T> {
        let (client, cost, item) =
            self.items.first_entry().filter(|first| may_leave(&first.get().2))?.remove();
        self.backlogs.entry(client).and_modify(|backlog| backlog.items -= 1);
        self.forget_if_done(client);
        // The last item makes up for what was rounded away.
        self.serve_all(if self.items.is_empty() { u128::MAX } else { cost });
        Some(item)
    }

    /// Advances virtual time by so much work, which the unfinished clients share evenly.
    fn serve_all(&mut self, mut work: u128) {
        while let Some(&(finish, client)) = self.unfinished.first() {
            let clients = self.unfinished.len() as u128;
            let Some(left) = work.checked_sub((finish - self.now) * clients) else {
                self.now += work / clients;
                return;
            };
            (work, self.now) = (left, finish);
            self.unfinished.pop_first();
            self.forget_if_done(client);
        }
    }

    fn forget_if_done(&mut self, client: ClientId) {
        if self
            .backlogs
            .get(&client)
            .is_some_and(|backlog| backlog.items == 0 && backlog.last_finish <= self.now)
        {
            self.backlogs.remove(&client);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// How many clients share it now.
    pub fn clients(&self) -> usize {
        self.backlogs.len()
    }

    /// How many items of this client's wait.
    pub fn items_of(&self, client: ClientId) -> usize {
        self.backlogs.get(&client).map_or(0, |backlog| backlog.items)
    }

    /// About what they cost together.
    pub fn cost_of(&self, client: ClientId) -> usize {
        let waiting = self.backlogs.get(&client).filter(|backlog| backlog.items > 0);
        waiting.map_or(0, |backlog| (backlog.last_finish.saturating_sub(self.now) / SCALE) as usize)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_cheap_item_passes_a_thousand_dear_ones_whenever_it_comes() {
        let mut queue = FairQueue::default();
        (1..=1000).for_each(|client| queue.push(ClientId(client), 8000, "dear"));
        for _ in 0..990 {
            assert_eq!(queue.pop(), Some("dear"));
            queue.push(ClientId(0), 1, "cheap");
            assert_eq!(queue.pop(), Some("cheap"));
        }
        queue.push(ClientId(0), 30, "cheap");
        assert_eq!((queue.pop(), queue.cost_of(ClientId(0))), (Some("cheap"), 0));
    }

    #[test]
    fn a_cheap_item_passes_dear_ones_that_have_cheap_ones_behind_them() {
        let mut queue = FairQueue::default();
        queue.push(ClientId(1), 7990, "dear");
        queue.push(ClientId(1), 20, "behind");
        (2..=1000).for_each(|client| queue.push(ClientId(client), 8010, "dear"));
        assert_eq!([queue.pop(), queue.pop()], [Some("dear"), Some("behind")]);
        queue.push(ClientId(0), 30, "cheap");
        assert_eq!(queue.pop(), Some("cheap"));
    }

    #[test]
    fn a_dear_item_gets_its_share_beside_a_stream_of_cheap_ones() {
        let mut queue = FairQueue::default();
        queue.push(ClientId(1), 100, "dear");
        let mut cheap = 0;
        queue.push(ClientId(2), 1, "cheap");
        while queue.pop() == Some("cheap") {
            cheap += 1;
            queue.push(ClientId(2), 1, "cheap");
        }
        assert!((99..=200).contains(&cheap), "{cheap}");
    }

    #[test]
    fn a_crowd_that_has_left_takes_no_share_from_a_dear_item() {
        let mut queue = FairQueue::default();
        queue.push(ClientId(0), 100, "dear");
        (1..=1000).for_each(|client| queue.push(ClientId(client), 1, "cheap"));
        let mut cheap = 0;
        while queue.pop() == Some("cheap") {
            cheap += 1;
            queue.push(ClientId(1), 1, "cheap");
            assert!(cheap <= 1100);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_item_leaves_in_its_clients_order(turns in prop::collection::vec((0..4u64, 0..50usize, any::<bool>()), 100)) {
            let (mut queue, mut left) = (FairQueue::default(), Vec::new());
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
