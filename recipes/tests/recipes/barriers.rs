use std::collections::BTreeSet;

use latchd_core::{Acl, Zxid};
use latchd_recipes::barrier;
use latchd_recipes::double_barrier::{self, DoubleBarrier};
use rand::RngExt;

use crate::world::{STEPS, World, claim, for_seeds, path};

#[test]
fn a_barrier_holds_a_waiter_until_its_first_removal() {
    for_seeds(|world: &mut World<()>| {
        // When each waiter came, and whether the barrier has been down since.
        let (mut is_up, mut waiters) = (false, Vec::new());
        for _ in 0..STEPS {
            let (session, step) = (world.any_session(), world.random.random_range(0..4));
            match step {
                0 => drop(world.write(session, barrier::set(path("/b/b"), Acl::OPEN)).unwrap()),
                1 => drop(world.write(session, barrier::remove(path("/b/b"))).unwrap()),
                2 => waiters.push((world.state.zxid(), false)),
                _ => drop(world.disturb()),
            }
            is_up = step == 0 || (is_up && step != 1);
            for (came, has_passed) in &mut waiters {
                *has_passed |= !is_up;
                assert_eq!(barrier::is_up_since(world.view(), &path("/b/b"), *came), Ok(!*has_passed));
            }
        }
    });
}

#[test]
fn a_round_starts_only_with_enough_live_members_and_ends_with_the_last() {
    const SIZE: usize = 3;
    for_seeds(|world| {
        let (mut members, mut has_started, mut rounds) = (BTreeSet::new(), false, BTreeSet::<Zxid>::new());
        for _ in 0..STEPS {
            if world.random.random_bool(0.35) {
                let (session, member) = (world.any_session(), claim(world.next_id().into()));
                members.insert(
                    world
                        .request(
                            session,
                            DoubleBarrier::new(path("/d"), SIZE as u32, member).unwrap(),
                            |round| round,
                        )
                        .unwrap(),
                );
            } else {
                world.disturb().iter().for_each(|ended| _ = members.remove(ended));
            }
            has_started = members.len() >= SIZE || (has_started && !members.is_empty());
            assert_eq!(world.granted(), members.iter().copied().filter(|_| has_started).collect::<Vec<_>>());
            let present: BTreeSet<_> =
                world.granted().into_iter().map(|id| *world.grant(id).unwrap()).collect();
            assert!(present.len() <= 1);
            rounds.extend(&present);
            for round in &rounds {
                assert_eq!(
                    double_barrier::is_over(world.view(), &path("/d"), *round),
                    Ok(!present.contains(round))
                );
            }
        }
        world.assert_nothing_is_left();
    });
}
