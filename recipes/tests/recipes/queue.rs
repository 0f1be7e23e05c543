use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use latchd_core::{Acl, Data, Error, TakenItems};
use latchd_recipes::queue::{self, Counts, Put, Queue, Take};
use rand::RngExt;

use crate::world::{STEPS, World, claim, data, for_seeds, path};

const BOUND: usize = 8;

/// In the order in which items go out: the priority, the place, and the item's number.
type Entry = (Reverse<u32>, u64, u64);

#[derive(Default)]
struct Model {
    ready: BTreeSet<Entry>,
    /// By when they are due.
    delayed: BTreeSet<(i64, Entry)>,
    taken: BTreeMap<u64, Entry>,
    waiting: BTreeSet<u64>,
    places: u64,
}

impl Model {
    fn add(&mut self, (priority, _, number): Entry) {
        self.places += 1;
        self.ready.insert((priority, self.places, number));
    }

    fn end(&mut self, request: u64) {
        self.waiting.remove(&request);
        self.ready.extend(self.taken.remove(&request));
    }

    fn settle(&mut self) {
        while !self.ready.is_empty()
            && let Some(consumer) = self.waiting.pop_first()
        {
            self.taken.insert(consumer, self.ready.pop_first().unwrap());
        }
    }
}

fn put(world: &mut World<Data>, model: &mut Model, queue: &Queue) {
    let (session, number, priority) = (world.any_session(), world.next_id(), world.random.random_range(0..3));
    // No two are due at once.
    let delay_ms = if world.random.random_bool(0.3) { 1000 + number } else { 0 };
    let is_full = model.ready.len() + model.delayed.len() + model.taken.len() >= BOUND;
    let put = Put { data: data(number), priority, delay_ms, bound: Some(BOUND as u32), acl: Acl::OPEN };
    match world.write(session, queue.put(put)) {
        Ok(_) if !is_full && delay_ms == 0 => model.add((Reverse(priority), 0, number)),
        Ok(_) if !is_full => {
            assert!(model.delayed.insert((world.time + delay_ms as i64, (Reverse(priority), 0, number))))
        }
        refusal => assert!(is_full && matches!(refusal, Err(Error::Full { .. }))),
    }
}

#[test]
fn each_item_is_with_one_consumer_at_a_time_in_order_and_none_is_lost() {
    let queue = Queue::at(path("/q")).unwrap();
    for_seeds(|world| {
        let mut model = Model::default();
        for _ in 0..2 * STEPS {
            let session = world.any_session();
            match (world.random.random_range(0..12), world.granted().first()) {
                (0..4, _) => put(world, &mut model, &queue),
                (4..7, _) => {
                    let take = Take { queue: queue.clone(), consumer: claim(world.next_id().into()) };
                    model.waiting.insert(world.request(session, take, |item| item.data).unwrap());
                }
                (7, Some(&id)) => {
                    world.release(world.live[&id].session, id, TakenItems::Delete).unwrap();
                    model.taken.remove(&id);
                }
                (8, _) => {
                    let popped = queue::popped(&world.write(session, queue.pop()).unwrap().effects)
                        .map(|item| item.data);
                    assert_eq!(popped, model.ready.pop_first().map(|(_, _, number)| data(number)));
                }
                (9, _) => {
                    world.pass(600);
                    while let Some(&(due, entry)) = model.delayed.first().filter(|(due, _)| *due < world.time)
                    {
                        model.delayed.remove(&(due, entry));
                        model.add(entry);
                    }
                }
                _ => world.disturb().into_iter().for_each(|ended| model.end(ended)),
            }
            model.settle();
            let given: Vec<_> =
                world.granted().into_iter().map(|id| (id, world.grant(id).unwrap().clone())).collect();
            assert_eq!(
                given,
                model.taken.iter().map(|(id, (_, _, number))| (*id, data(number))).collect::<Vec<_>>()
            );
            let Counts { ready, delayed, taken, consumers_waiting } = queue.counts(world.view()).unwrap();
            assert_eq!(
                [ready, delayed, taken, consumers_waiting],
                [model.ready.len(), model.delayed.len(), model.taken.len(), model.waiting.len()]
            );
        }
    });
}
