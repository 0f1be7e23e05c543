//! The tasks that wait for a turn, and which of them are next.
//!
//! In one fair queue, each of ten thousand busy clients would leave a quiet one a ten-thousandth of the time. So those
//! that ask little have a queue of their own, and the queues take turns to go first.

use std::collections::VecDeque;
use std::time::Duration;

use latchd_replica::{ClientId, FairQueue};

use super::demand::Demand;

/// How many tasks may pass the other light ones.
const NEWEST: usize = 16;

pub(super) struct RunQueue<T> {
    /// The last light tasks to come. A turn's cost is a guess, and when a crowd wakes together it is wrong for all of
    /// them alike. Whoever comes after that crowd need not wait for it.
    newest: VecDeque<(ClientId, Duration, T)>,
    light: FairQueue<T>,
    heavy: FairQueue<T>,
    rounds: usize,
    /// A moving average of the heavy tasks.
    pub usual_cost: Duration,
}

impl<T> Default for RunQueue<T> {
    fn default() -> Self {
        let (newest, light, heavy) = Default::default();
        Self { newest, light, heavy, rounds: 0, usual_cost: Duration::ZERO }
    }
}

impl<T> RunQueue<T> {
    /// A task that costs nothing has waited already, and keeps its place.
    pub fn push(&mut self, client: ClientId, demand: Demand, cost: Duration, task: T) {
        let nanos = |cost: Duration| cost.as_nanos() as usize;
        match demand {
            Demand::Heavy => {
                if !cost.is_zero() {
                    self.usual_cost = (self.usual_cost * 63 + cost) / 64;
                }
                self.heavy.push(client, nanos(cost), task);
            }
            Demand::Light if cost.is_zero() => self.light.push(client, 0, task),
            Demand::Light => {
                self.newest.push_back((client, cost, task));
                for (client, cost, task) in self.newest.drain(..self.newest.len().saturating_sub(NEWEST)) {
                    self.light.push(client, nanos(cost), task);
                }
            }
        }
    }

    /// At most `turns` tasks, in the order in which they should run.
    pub fn next_round(&mut self, turns: usize) -> Vec<T> {
        self.rounds += 1;
        let mut tasks = Vec::new();
        for queue in self.rounds..self.rounds + 3 {
            let next = || match queue % 3 {
                0 => self.heavy.pop(),
                1 => self.newest.pop_front().map(|(.., task)| task),
                _ => self.light.pop(),
            };
            tasks.extend(std::iter::from_fn(next).take(turns - tasks.len()));
        }
        tasks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In which round a task leaves that comes among 10,000 others of the same cost, `later` of them after it.
    fn round_of(demand: Demand, others: Demand, later: usize) -> usize {
        let mut queue = RunQueue::default();
        for place in (0..=10_000).rev() {
            let demand = if place == later { demand } else { others };
            queue.push(ClientId::fresh(), demand, Duration::from_micros(5), place == later);
        }
        (1..).find(|_| queue.next_round(64).contains(&true)).unwrap()
    }

    #[test]
    fn a_light_task_waits_for_no_crowd_of_heavy_ones_and_a_heavy_one_for_no_light_crowd() {
        assert!(round_of(Demand::Light, Demand::Heavy, 100) <= 3);
        assert!(round_of(Demand::Heavy, Demand::Light, 100) <= 3);
        assert!(round_of(Demand::Heavy, Demand::Heavy, 100) > 100);
    }

    #[test]
    fn a_light_task_passes_a_light_crowd_that_came_before_it() {
        assert!(round_of(Demand::Light, Demand::Light, 0) <= 3);
        assert!(round_of(Demand::Light, Demand::Light, 100) > 100);
    }
}
