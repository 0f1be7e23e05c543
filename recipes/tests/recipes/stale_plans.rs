//! Plans that are made from one state, and applied to a later one.

use latchd_core::{Error, Loans, Path, View};
use latchd_recipes::latch::{self, Latch};
use latchd_recipes::line::{Claim, Turn};
use latchd_recipes::lock::Lock;
use latchd_recipes::read_write::{Access, ReadWriteLock};
use latchd_recipes::{Plan, oversight};

use crate::world::{World, claim, data, path};

type Planner = fn(View<'_>, &Path) -> Result<(Vec<Path>, Plan), Error>;

const PLANNERS: [Planner; 2] = [oversight::ask, oversight::force_release];

fn is_untouched(world: &World<Turn>, id: u64) -> bool {
    world.grant(id).is_some_and(|turn| !oversight::is_asked(world.view().read(&turn.node).unwrap()))
}

/// Plans for the claim of `first`, which `renew` then gives up and takes again.
fn assert_spares_the_next(
    world: &mut World<Turn>,
    planner: Planner,
    first: u64,
    renew: impl FnOnce(&mut World<Turn>) -> u64,
) {
    let node = world.grant(first).unwrap().node.clone();
    let (_, stale) = planner(world.view(), &node).unwrap();
    world.release(0, first, Loans::Return).unwrap();
    world.pass(0);
    let next = renew(world);
    assert_eq!(world.grant(next).unwrap().node, node);

    world.write(1, stale).unwrap();
    assert!(is_untouched(world, next));
    world.write(1, planner(world.view(), &node).unwrap().1).unwrap();
    assert!(!is_untouched(world, next));
}

#[test]
fn a_later_holder_with_the_same_name_is_neither_asked_nor_forced() {
    let lock = |world: &mut World<Turn>| {
        world.request(0, Lock { path: path("/l"), claim: claim(1) }, |turn| turn).unwrap()
    };
    for planner in PLANNERS {
        let world = &mut World::new(0);
        let first = lock(world);
        assert_spares_the_next(world, planner, first, lock);
    }
}

#[test]
fn a_writers_later_read_with_the_same_name_and_token_is_neither_asked_nor_forced() {
    let take = |world: &mut World<Turn>, access| {
        world.request(0, ReadWriteLock { path: path("/l"), access, claim: claim(1) }, |turn| turn).unwrap()
    };
    for planner in PLANNERS {
        let world = &mut World::new(0);
        take(world, Access::Write);
        let first = take(world, Access::Read);
        assert_spares_the_next(world, planner, first, |world| take(world, Access::Read));
    }
}

fn stand(world: &mut World<Turn>) -> [u64; 3] {
    [0, 1, 2].map(|number| {
        let candidate = Claim { label: data(number), ..claim(number) };
        world.request(0, Latch { path: path("/e"), candidate }, |turn| turn).unwrap()
    })
}

#[test]
fn a_hand_over_fails_once_its_leader_or_its_successor_has_left() {
    for leaving in [0, 2] {
        let world = &mut World::new(0);
        let ids = stand(world);
        let stale = latch::hand_over(world.view(), &path("/e"), "2").unwrap();
        world.release(0, ids[leaving], Loans::Return).unwrap();
        assert!(world.write(1, stale).is_err());
        assert!(is_untouched(world, world.granted()[0]));
    }
}

#[test]
fn a_hand_over_spares_later_candidates_with_the_same_names() {
    let world = &mut World::new(0);
    let ids = stand(world);
    let stale = latch::hand_over(world.view(), &path("/e"), "2").unwrap();
    ids.into_iter().for_each(|id| world.release(0, id, Loans::Return).unwrap());
    world.pass(0);
    let [leader, ..] = stand(world);
    assert!(world.write(1, stale).is_err());
    assert!(is_untouched(world, leader));
}
