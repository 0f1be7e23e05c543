//! The indexes of a large service give what a look at each instance would.

use std::collections::{BTreeMap, BTreeSet};

use latchd_core::{Acl, AddressKind, DrainScope, Error};
use latchd_recipes::balancer::Pick;
use latchd_recipes::registry::{self, Health, Instance, Metadata, Registration};
use rand::RngExt;

use crate::world::World;

const INSTANCES: u32 = 100;

fn labels(world: &mut World<String>, share: f64) -> Metadata {
    let mut label = |key: &str| {
        world.random.random_bool(share).then(|| (key.into(), world.random.random_range(0..2).to_string()))
    };
    ["zone", "version", "tier", "rack"].into_iter().filter_map(&mut label).collect()
}

#[test]
fn picks_lists_and_addresses_follow_every_change() {
    let service = registry::service_path("s").unwrap();
    let world = &mut World::new(1);
    let mut model = BTreeMap::<String, Instance>::new();
    for turn in 0..600 {
        let id = world.random.random_range(0..INSTANCES).to_string();
        let path = service.child(&id);
        match world.random.random_range(0..10) {
            _ if turn < INSTANCES || !model.contains_key(&id) || turn % 10 == 0 => {
                let address = format!("10.0.0.{}:80", world.random.random_range(0..75)).parse().unwrap();
                let mut metadata = labels(world, 0.9);
                // More than are indexed.
                metadata
                    .extend((0..70).filter(|_| turn % 9 == 0).map(|key| (key.to_string(), String::new())));
                let instance = Instance {
                    id: id.clone(),
                    address,
                    metadata,
                    weight: 1,
                    draining: false,
                    unhealthy: None,
                };
                let draining = model.get(&id).is_some_and(|old| old.draining);
                model.insert(id, Instance { draining, ..instance.clone() });
                let registration =
                    Registration { service: service.clone(), instance, acl: Acl::OPEN, now_ms: 0 };
                world.write(0, registration.for_good().unwrap()).unwrap();
            }
            0 => {
                model.remove(&id);
                world.write(0, registry::deregister(path)).unwrap();
            }
            1 => {
                let draining = &mut model.get_mut(&id).unwrap().draining;
                *draining ^= true;
                let plan =
                    if *draining { registry::drain(path, DrainScope::Id) } else { registry::undrain(path) };
                world.write(0, plan).unwrap();
            }
            3 | 4 => {
                let unhealthy = &mut model.get_mut(&id).unwrap().unhealthy;
                *unhealthy = unhealthy.is_none().then(|| format!("\"down\" at {turn}"));
                world.write(0, registry::set_health(path, unhealthy.clone())).unwrap();
            }
            2 if turn % 7 == 0 => drop(world.disturb()),
            _ => {
                let matching = labels(world, 0.4);
                let zone = ["", "0", "1", "none"][world.random.random_range(0..4)].to_owned();
                let in_zone = registry::preferring_zone(world.view(), &service, &matching, &zone);
                let wanted = in_zone.as_ref().unwrap_or(&matching);
                let listed: Vec<_> =
                    registry::instances(world.view(), &service, wanted, "").unwrap().collect();
                let healthy =
                    || model.values().filter(|one| one.matches(&matching) && one.unhealthy.is_none());
                let is_near = |instance: &Instance| instance.metadata.get("zone") == Some(&zone);
                let stays_near = healthy().any(|instance| is_near(instance) && !instance.draining);
                let expected = healthy().filter(|instance| !stays_near || is_near(instance));
                assert!(listed.iter().map(|(found, _)| &found.instance).eq(expected));

                let fit = listed.into_iter().filter(|(found, _)| !found.instance.draining);
                let loads: BTreeMap<_, _> = fit.map(|(found, load)| (found.instance.id, load)).collect();
                match world
                    .request(1, Pick { service: service.clone(), matching, zone }, |found| found.instance.id)
                {
                    Ok(hold) => assert_eq!(Some(&loads[world.grant(hold).unwrap()]), loads.values().min()),
                    Err(error) => assert_eq!((error, loads.len()), (Error::NoInstance(service.clone()), 0)),
                }
            }
        }
        if turn % 50 == 0 {
            let all = registry::instances_by_health(
                world.view(),
                &service,
                const { &Metadata::new() },
                Health::Any,
                "",
            );
            assert!(all.unwrap().map(|(found, _)| found.instance).eq(model.values().cloned()));
            let unhealthy = model.values().filter(|instance| instance.unhealthy.is_some()).count();
            assert_eq!(registry::counts(world.view()).unhealthy, unhealthy);
            let start = world.random.random();
            let found = world.view().read(&service).unwrap().public_instances(None, AddressKind::V4, start);
            let mut hosts: Vec<_> = found.map(|instance| instance.address().unwrap().0.to_string()).collect();
            hosts.sort();
            let expected = model
                .values()
                .filter(|instance| !instance.draining && instance.unhealthy.is_none())
                .map(|instance| &instance.address.host);
            assert!(hosts.iter().eq(expected.collect::<BTreeSet<_>>()));
        }
    }
}
