//! Plans that are made from one state, and applied to a later one.

use latchd_core::{Error, Path, TakenItems, TreeView};
use latchd_recipes::claim::{ClaimOptions, GrantedClaim};
use latchd_recipes::latch::{self, Latch};
use latchd_recipes::lock::Lock;
use latchd_recipes::read_write::{Access, ReadWriteLock};
use latchd_recipes::{Plan, lock_admin};

use crate::world::{World, claim, data, path};

type Planner = fn(TreeView<'_>, &Path) -> Result<(Vec<Path>, Plan), Error>;

const PLANNERS: [Planner; 2] = [lock_admin::ask, lock_admin::force_release];

fn is_untouched(world: &World<GrantedClaim>, id: u64) -> bool {
    world.grant(id).is_some_and(|granted| !lock_admin::is_asked(world.view().read(&granted.node).unwrap()))
}

/// Plans for the claim of `first`, which `renew` then gives up and takes again.
fn assert_spares_the_next(
    world: &mut World<GrantedClaim>,
    planner: Planner,
    first: u64,
    renew: impl FnOnce(&mut World<GrantedClaim>) -> u64,
) {
    let node = world.grant(first).unwrap().node.clone();
    let (_, stale) = planner(world.view(), &node).unwrap();
    world.release(0, first, TakenItems::Return).unwrap();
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
    let lock = |world: &mut World<GrantedClaim>| {
        world.request(0, Lock { path: path("/l"), claim: claim(1) }, |granted| granted).unwrap()
    };
    for planner in PLANNERS {
        let world = &mut World::new(0);
        let first = lock(world);
        assert_spares_the_next(world, planner, first, lock);
    }
}

#[test]
fn a_writers_later_read_with_the_same_name_and_token_is_neither_asked_nor_forced() {
    let take = |world: &mut World<GrantedClaim>, access| {
        world
            .request(0, ReadWriteLock { path: path("/l"), access, claim: claim(1) }, |granted| granted)
            .unwrap()
    };
    for planner in PLANNERS {
        let world = &mut World::new(0);
        take(world, Access::Write);
        let first = take(world, Access::Read);
        assert_spares_the_next(world, planner, first, |world| take(world, Access::Read));
    }
}

fn stand(world: &mut World<GrantedClaim>) -> [u64; 3] {
    [0, 1, 2].map(|number| {
        let candidate = ClaimOptions { label: data(number), ..claim(number) };
        world.request(0, Latch { path: path("/e"), candidate }, |granted| granted).unwrap()
    })
}

#[test]
fn a_hand_over_fails_once_its_leader_or_its_successor_has_left() {
    for leaving in [0, 2] {
        let world = &mut World::new(0);
        let ids = stand(world);
        let stale = latch::hand_over(world.view(), &path("/e"), "2").unwrap();
        world.release(0, ids[leaving], TakenItems::Return).unwrap();
        assert!(world.write(1, stale).is_err());
        assert!(is_untouched(world, world.granted()[0]));
    }
}

#[test]
fn a_hand_over_spares_later_candidates_with_the_same_names() {
    let world = &mut World::new(0);
    let ids = stand(world);
    let stale = latch::hand_over(world.view(), &path("/e"), "2").unwrap();
    ids.into_iter().for_each(|id| world.release(0, id, TakenItems::Return).unwrap());
    world.pass(0);
    let [leader, ..] = stand(world);
    assert!(world.write(1, stale).is_err());
    assert!(is_untouched(world, leader));
}
