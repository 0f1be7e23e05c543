use std::collections::{BTreeMap, BTreeSet};

use latchd_core::Error;
use latchd_recipes::claim::{ClaimOptions, GrantedClaim};
use latchd_recipes::latch::{self, Latch};
use latchd_recipes::lock::Lock;
use latchd_recipes::multi_lock::MultiLock;
use latchd_recipes::read_write::{Access, ReadWriteLock};
use latchd_recipes::semaphore::Semaphore;
use rand::RngExt;

use crate::world::{STEPS, World, claim, data, for_seeds, path};

/// A claim in the model: its owner, what it asks, its number, and the requests that share it.
struct Place {
    owner: (usize, u128),
    access: Access,
    number: u64,
    requests: BTreeSet<u64>,
}

#[derive(Default)]
struct Model(Vec<Place>);

impl Model {
    fn own(&mut self, owner: (usize, u128), access: Access) -> Option<&mut Place> {
        self.0.iter_mut().find(|place| place.owner == owner && place.access == access)
    }

    fn join(&mut self, id: u64, owner: (usize, u128), access: Access) {
        let number = self.own(owner, Access::Write).map_or(id, |writer| writer.number);
        match self.own(owner, access) {
            Some(place) => drop(place.requests.insert(id)),
            None => self.0.push(Place { owner, access, number, requests: [id].into() }),
        }
    }

    fn end(&mut self, requests: &[u64]) {
        self.0.iter_mut().for_each(|place| place.requests.retain(|id| !requests.contains(id)));
        self.0.retain(|place| !place.requests.is_empty());
    }

    fn granted(&self) -> Vec<u64> {
        let blocks = |ahead: &Place, place: &Place| {
            ahead.number < place.number && [ahead.access, place.access] != [Access::Read; 2]
        };
        let free = self.0.iter().filter(|place| !self.0.iter().any(|ahead| blocks(ahead, place)));
        free.flat_map(|place| place.requests.clone()).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

fn token(granted: GrantedClaim) -> u64 {
    granted.token.0
}

fn owner(world: &mut World<u64>) -> (usize, u128) {
    (world.any_session(), world.random.random_range(0..3))
}

#[test]
fn a_lock_goes_to_one_owner_at_a_time_in_order_with_rising_tokens() {
    for_seeds(|world| {
        let (mut model, mut highest) = (Model::default(), 0);
        for _ in 0..STEPS {
            if world.random.random_bool(0.45) {
                let owner = owner(world);
                let id = world
                    .request(owner.0, Lock { path: path("/a/l"), claim: claim(owner.1) }, token)
                    .unwrap();
                model.join(id, owner, Access::Write);
            } else {
                model.end(&world.disturb());
            }
            assert_eq!(world.granted(), model.granted());
            for id in world.granted() {
                assert!(std::mem::replace(&mut highest, *world.grant(id).unwrap()) <= highest);
            }
        }
        world.assert_nothing_is_left();
    });
}

#[test]
fn readers_share_and_a_writer_is_alone_but_for_its_own_reads() {
    for_seeds(|world| {
        let mut model = Model::default();
        for _ in 0..STEPS {
            if world.random.random_bool(0.5) {
                let (owner, access) =
                    (owner(world), if world.random.random_bool(0.6) { Access::Read } else { Access::Write });
                let is_upgrade = access == Access::Write
                    && model.own(owner, Access::Write).is_none()
                    && model.own(owner, Access::Read).is_some();
                match world.request(
                    owner.0,
                    ReadWriteLock { path: path("/rw"), access, claim: claim(owner.1) },
                    token,
                ) {
                    Ok(id) if !is_upgrade => model.join(id, owner, access),
                    refusal => assert_eq!((is_upgrade, refusal), (true, Err(Error::Upgrade(path("/rw"))))),
                }
            } else {
                model.end(&world.disturb());
            }
            assert_eq!(world.granted(), model.granted());
        }
        world.assert_nothing_is_left();
    });
}

#[test]
fn multi_locks_never_overlap_and_never_deadlock() {
    for_seeds(|world| {
        let mut model = BTreeMap::<u64, BTreeSet<_>>::new();
        for _ in 0..STEPS {
            if world.random.random_bool(0.45) {
                let paths: BTreeSet<_> =
                    (0..3).map(|_| path(&format!("/m/{}", world.random.random_range(0..6)))).collect();
                let (session, recipe) = (
                    world.any_session(),
                    MultiLock::new(paths.clone(), claim(world.next_id().into())).unwrap(),
                );
                model.insert(world.request(session, recipe, |granted| granted.len()).unwrap(), paths);
            } else {
                world.disturb().iter().for_each(|id| drop(model.remove(id)));
            }
            let is_free = |id: &u64| model.range(..id).all(|(_, earlier)| earlier.is_disjoint(&model[id]));
            assert_eq!(world.granted(), model.keys().copied().filter(is_free).collect::<Vec<_>>());
            assert_eq!(world.granted().is_empty(), model.is_empty());
        }
        world.assert_nothing_is_left();
    });
}

#[test]
fn a_semaphore_gives_out_its_permits_in_order_and_never_more() {
    const SIZE: u32 = 5;
    for_seeds(|world| {
        let mut model = BTreeMap::new();
        for _ in 0..STEPS {
            if world.random.random_bool(0.45) {
                let (session, permits) = (world.any_session(), world.random.random_range(1..=3));
                let ask =
                    |size| Semaphore::new(path("/s"), size, permits, claim(world.next_id().into())).unwrap();
                let (other_size, right_size) = (ask(SIZE + 1), ask(SIZE));
                if !model.is_empty() {
                    assert!(matches!(
                        world.request(session, other_size, token),
                        Err(Error::WrongSize { .. })
                    ));
                }
                model.insert(world.request(session, right_size, token).unwrap(), permits);
            } else {
                world.disturb().iter().for_each(|id| _ = model.remove(id));
            }
            let mut taken = 0;
            let fits = model.iter().take_while(|(_, permits)| {
                taken += *permits;
                taken <= SIZE
            });
            assert_eq!(world.granted(), fits.map(|(id, _)| *id).collect::<Vec<_>>());
        }
        world.assert_nothing_is_left();
    });
}

#[test]
fn a_latch_has_one_leader_whose_token_rises_also_when_it_is_handed_over() {
    for_seeds(|world| {
        let (mut model, mut term) = (Vec::new(), (0, 0));
        for _ in 0..STEPS {
            match (world.random.random_range(0..10), world.any_request()) {
                (0..5, _) => {
                    let (session, id) = (world.any_session(), world.next_id());
                    let candidate = ClaimOptions { label: data(id), ..claim(id.into()) };
                    model.push(world.request(session, Latch { path: path("/e"), candidate }, token).unwrap());
                }
                (5, Some(successor)) if successor != model[0] => {
                    world
                        .write(
                            0,
                            latch::hand_over(world.view(), &path("/e"), &successor.to_string()).unwrap(),
                        )
                        .unwrap();
                    let mut passed: Vec<_> =
                        model.drain(1..model.iter().position(|id| *id == successor).unwrap()).collect();
                    passed.sort_unstable();
                    model.append(&mut passed);
                }
                _ => world.disturb().iter().for_each(|ended| model.retain(|id| id != ended)),
            }
            assert_eq!(world.granted(), Vec::from_iter(model.first().copied()));
            if let Some(&leader) = model.first().filter(|leader| **leader != term.0) {
                assert!(*world.grant(leader).unwrap() > term.1);
                term = (leader, *world.grant(leader).unwrap());
            }
        }
        world.assert_nothing_is_left();
    });
}

#[test]
fn a_label_is_not_multiplied_without_bound_by_the_permits() {
    let labelled = |bytes| ClaimOptions { label: data("a".repeat(bytes)), ..claim(1) };
    assert!(Semaphore::new(path("/s"), 10_000, 10_000, labelled(1000)).is_ok());
    assert!(Semaphore::new(path("/s"), 10_000, 1, labelled(1 << 20)).is_ok());
    assert!(matches!(Semaphore::new(path("/s"), 10_000, 10_000, labelled(50_000)), Err(Error::TooLarge(_))));
}
