//! Counters, groups, the balancer and config.

use std::collections::BTreeMap;

use latchd_core::{Acl, Arithmetic, Data, Error, Version};
use latchd_recipes::balancer::{self, Pick};
use latchd_recipes::counter::{self, Counted};
use latchd_recipes::gray::{self, Audience, Subscriber};
use latchd_recipes::registry::{self, Instance, Metadata, Registration};
use latchd_recipes::{config, group};
use rand::RngExt;

use crate::world::{STEPS, World, data, for_seeds, path};

#[test]
fn a_counter_takes_each_change_once_and_ids_never_repeat() {
    for_seeds(|world: &mut World<()>| {
        let (mut value, mut last_id) = (0_i64, 0);
        for _ in 0..STEPS {
            let (session, number) =
                (world.any_session(), [-2, 0, 1, 3, i64::MAX][world.random.random_range(0..5)]);
            let (arithmetic, after) = match world.random.random_range(0..3) {
                0 => (
                    Arithmetic::Set { value: 1, expected: Some(number) },
                    Some(if value == number { 1 } else { value }),
                ),
                1 => (Arithmetic::Set { value: number, expected: None }, Some(number)),
                _ => (Arithmetic::Add(number), value.checked_add(number)),
            };
            let change = world.write(session, counter::change(path("/c/c"), arithmetic, Acl::OPEN));
            assert_eq!(
                change.ok().map(|done| counter::counted(&done)),
                after.map(|after| Counted { before: value, after })
            );
            value = after.unwrap_or(value);

            let count = world.random.random_range(1..100);
            let block = counter::counted(
                &world.write(session, counter::reserve_ids(path("/ids"), count, Acl::OPEN)).unwrap(),
            );
            assert_eq!(block, Counted { before: last_id, after: last_id + i64::from(count) });
            last_id = block.after;
            world.disturb();
            assert_eq!(counter::value(world.view(), &path("/c/c")), Ok(value));
        }
    });
}

#[test]
fn a_group_has_the_latest_live_member_of_each_id() {
    for_seeds(|world| {
        let mut model = BTreeMap::new();
        for _ in 0..STEPS {
            let (session, id, status) =
                (world.any_session(), world.random.random_range(0..5).to_string(), data(world.next_id()));
            let member = group::member_path(&path("/g"), &id).unwrap();
            match world.random.random_range(0..4) {
                0 | 1 => {
                    let request =
                        world.request(session, group::join(member, status.clone(), Acl::OPEN), drop).unwrap();
                    model.insert(id, (request, status));
                }
                2 => {
                    assert_eq!(
                        world.write(session, group::update(member, status.clone())).is_ok(),
                        model.contains_key(&id)
                    );
                    model.entry(id).and_modify(|member| member.1 = status);
                }
                _ => {
                    world.disturb().iter().for_each(|ended| model.retain(|_, (request, _)| request != ended))
                }
            }
            let listed = group::members(world.view(), &path("/g"), "")
                .unwrap()
                .map(|(id, node)| (id.to_string(), node.data.clone()));
            assert!(listed.eq(model.iter().map(|(id, (_, status))| (id.clone(), status.clone()))));
            assert_eq!(world.granted().len(), model.len());
        }
        world.assert_nothing_is_left();
    });
}

fn zone(index: usize) -> Metadata {
    [("zone".to_owned(), format!("\"{}\"", index % 2))].into()
}

#[test]
fn a_pick_is_the_least_loaded_instance_that_matches_and_does_not_drain() {
    const WEIGHTS: [u32; 4] = [1, 1, 2, 3];
    let service = registry::service_path("s").unwrap();
    for_seeds(|world| {
        for (index, weight) in WEIGHTS.into_iter().enumerate() {
            let instance = Instance {
                id: index.to_string(),
                address: "h:1".parse().unwrap(),
                metadata: zone(index),
                weight,
                draining: false,
                unhealthy: None,
            };
            world
                .write(
                    0,
                    Registration { service: service.clone(), instance, acl: Acl::OPEN, now_ms: 0 }
                        .for_good()
                        .unwrap(),
                )
                .unwrap();
        }
        let (mut reported, mut draining) = ([0; 4], [false; 4]);
        for _ in 0..STEPS {
            let (session, index) = (world.any_session(), world.random.random_range(0..4));
            let picks_of = |index| {
                world.granted().into_iter().filter(|id| world.grant(*id) == Some(&index)).count() as u32
            };
            let loads: Vec<_> = (0..4).map(|index| picks_of(index) + reported[index]).collect();
            let listed =
                registry::instances(world.view(), &service, const { &registry::Metadata::new() }, "")
                    .unwrap()
                    .map(|(found, load)| (found.instance.draining, load));
            assert!(listed.eq(draining.into_iter().zip(loads.clone())));
            let instance = service.child(&index.to_string());
            match world.random.random_range(0..8) {
                0..4 => {
                    let matching = if world.random.random() { zone(index) } else { Metadata::new() };
                    let fit: Vec<_> = (0..4)
                        .filter(|other| {
                            !draining[*other] && (matching.is_empty() || zone(*other) == matching)
                        })
                        .collect();
                    match world.request(
                        session,
                        Pick { service: service.clone(), matching, zone: String::new() },
                        |found| found.instance.id.parse::<usize>().unwrap(),
                    ) {
                        Ok(id) => {
                            let picked = *world.grant(id).unwrap();
                            assert!(fit.contains(&picked));
                            assert!(fit.iter().all(
                                |&other| loads[picked] * WEIGHTS[other] <= loads[other] * WEIGHTS[picked]
                            ));
                        }
                        Err(error) => assert_eq!((error, fit.len()), (Error::NoInstance(service.clone()), 0)),
                    }
                }
                4 => {
                    draining[index] ^= true;
                    let plan = if draining[index] {
                        registry::drain(instance, latchd_core::DrainScope::Id)
                    } else {
                        registry::undrain(instance)
                    };
                    world.write(session, plan).unwrap();
                }
                5 => {
                    reported[index] = world.random.random_range(0..4);
                    world.write(session, balancer::report(instance, reported[index])).unwrap();
                }
                _ => drop(world.disturb()),
            }
        }
    });
}

#[test]
fn a_config_has_each_revision_once_and_a_gray_value_only_until_the_next() {
    let (name, everyone) = (config::path("a/b").unwrap(), Audience { labels: BTreeMap::new(), percent: 100 });
    for_seeds(|world: &mut World<()>| {
        let (mut revisions, mut in_gray) = (Vec::<Data>::new(), None);
        for _ in 0..STEPS / 2 {
            let (session, value, earlier) =
                (world.any_session(), data(world.next_id()), world.random.random_range(0..6));
            // Each plan, with the revision that it adds and the value that it leaves in a gray release, if it is to work.
            let (plan, expected) = match world.random.random_range(0..5) {
                0 => {
                    (config::publish(name.clone(), value.clone(), None, Acl::OPEN), Some((Some(value), None)))
                }
                1 => (
                    config::rollback(name.clone(), Version(earlier as i32 + 1), None),
                    revisions.get(earlier).map(|old| (Some(old.clone()), None)),
                ),
                2 => (
                    gray::start(name.clone(), value.clone(), &everyone).unwrap(),
                    revisions.first().map(|_| (None, Some(value))),
                ),
                3 => (gray::promote(name.clone()), in_gray.clone().map(|value| (Some(value), None))),
                _ => (gray::abort(name.clone()), in_gray.as_ref().map(|_| (None, None))),
            };
            assert_eq!(world.write(session, plan).is_ok(), expected.is_some());
            if let Some((added, left)) = expected {
                revisions.extend(added);
                in_gray = left;
            }
            world.disturb();
            let kept = config::history(world.view(), &name).unwrap_or_default();
            assert!(
                kept.into_iter()
                    .map(|revision| (revision.version.0, revision.data))
                    .eq((1..).zip(revisions.clone()))
            );
            assert_eq!(
                gray::release_for(world.view(), &name, &Subscriber::default()).unwrap().map(|gray| gray.data),
                in_gray
            );
        }
    });
}

#[test]
fn a_wider_gray_release_keeps_all_who_had_it() {
    let chosen = |percent| -> Vec<_> {
        let audience = Audience { labels: zone(0), percent };
        (0..4000)
            .filter(|index| {
                audience.includes(
                    &path("/config/a"),
                    &Subscriber { id: format!("host-{index}"), labels: zone(*index) },
                )
            })
            .collect()
    };
    let (tenth, half) = (chosen(10), chosen(50));
    assert!((160..240).contains(&tenth.len()) && (900..1100).contains(&half.len()));
    assert!(tenth.iter().all(|index| half.contains(index)));
    assert_eq!(chosen(100), (0..4000).step_by(2).collect::<Vec<_>>());
}

/// Parsing the instance again for each key would take hours.
#[test]
fn a_pick_can_ask_for_all_the_metadata_that_fits_in_an_instance() {
    let (world, service) = (&mut World::new(0), registry::service_path("s").unwrap());
    let metadata: Metadata = (0..80_000).map(|key| (key.to_string(), String::new())).collect();
    let (address, mut matching) = ("h:1".parse().unwrap(), metadata.clone());
    let instance =
        Instance { id: "i".into(), address, metadata, weight: 1, draining: false, unhealthy: None };
    let registration = Registration { service: service.clone(), instance, acl: Acl::OPEN, now_ms: 0 };
    world.write(0, registration.for_good().unwrap()).unwrap();

    let mut pick =
        |matching| world.request(0, Pick { service: service.clone(), matching, zone: String::new() }, drop);
    assert!(pick(matching.clone()).is_ok());
    matching.insert("zone".into(), String::new());
    assert_eq!(pick(matching), Err(Error::NoInstance(service.clone())));
}
