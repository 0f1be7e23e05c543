//! How long a drain lasts, and whom it binds.

use latchd_core::*;
use latchd_recipes::balancer::Pick;
use latchd_recipes::registry::{self, Health, Instance, Metadata, Registration};
use latchd_recipes::{Plan, Recipe};

use crate::world::{World, data, path, write};

const PROVIDER: usize = 0;
const OPERATOR: usize = 1;
const DAY: i64 = limits::DRAIN_ABSENCE_MS;

fn registration(id: &str, zone: &str, acl: Acl) -> Registration {
    let (address, metadata) = ("h:1".parse().unwrap(), [("zone".into(), zone.into())].into());
    let instance = Instance { id: id.into(), address, metadata, weight: 1, draining: false, unhealthy: None };
    Registration { service: path("/services/s"), instance, acl, now_ms: 0 }
}

fn a() -> Path {
    path("/services/s/a")
}

/// Registers `a`, and gives whether it drains.
fn comes_up_drained(world: &mut World<String>, session: usize, acl: Acl) -> bool {
    world.write(session, registration("a", "", acl).for_session().unwrap().plan()).unwrap();
    is_draining(world)
}

fn is_draining(world: &World<String>) -> bool {
    let all = const { &Metadata::new() };
    let mut found =
        registry::instances_by_health(world.view(), &path("/services/s"), all, Health::Any, "").unwrap();
    found.next().unwrap().0.instance.draining
}

fn remembered(world: &World<String>) -> usize {
    registry::counts(world.view()).lasting_drains
}

fn drained(session: usize, scope: DrainScope) -> World<String> {
    let mut world = World::new(0);
    assert!(!comes_up_drained(&mut world, PROVIDER, Acl::OPEN));
    world.write(session, registry::drain(a(), scope)).unwrap();
    assert!(is_draining(&world));
    world
}

#[test]
fn an_operators_drain_outlasts_the_session_and_a_providers_own_does_not() {
    for (session, scope, lasts) in [
        (OPERATOR, DrainScope::Id, true),
        (OPERATOR, DrainScope::ByCaller, true),
        (PROVIDER, DrainScope::Id, true),
        (PROVIDER, DrainScope::ByCaller, false),
        (PROVIDER, DrainScope::Registration, false),
    ] {
        let world = &mut drained(session, scope);
        world.pass(3 * DAY);
        world.expire(PROVIDER);
        world.pass(DAY);
        world.restart();
        assert_eq!(comes_up_drained(world, PROVIDER, Acl::OPEN), lasts, "{session} {scope:?}");
        assert_eq!(remembered(world), usize::from(lasts));
    }
}

#[test]
fn a_drain_ends_when_it_is_undone_or_its_instance_is_removed_or_stays_away() {
    let ends: [fn(&mut World<String>); 4] = [
        |world| drop(world.write(OPERATOR, registry::undrain(a())).unwrap()),
        |world| drop(world.write(OPERATOR, registry::deregister(a())).unwrap()),
        |world| {
            world.expire(PROVIDER);
            world.write(OPERATOR, registry::undrain(a())).unwrap();
        },
        |world| {
            world.expire(PROVIDER);
            world.pass(DAY + 1);
            world.write(OPERATOR, registration("b", "", Acl::OPEN).for_good().unwrap()).unwrap();
        },
    ];
    for end in ends {
        let world = &mut drained(OPERATOR, DrainScope::Id);
        end(world);
        assert_eq!(remembered(world), 0);
        assert!(!comes_up_drained(world, PROVIDER, Acl::OPEN));
    }
}

#[test]
fn a_drain_binds_plain_writes_and_not_an_instance_that_its_author_may_not_change() {
    let world = &mut drained(OPERATOR, DrainScope::Id);
    let json = data(r#"{"address": "h", "port": 1, "enabled": true}"#);
    world.write(PROVIDER, Plan::from([Step::SetData { path: a(), data: json, version: None }])).unwrap();
    assert!(is_draining(world));

    let read_only = Acl::parse([("world", "anyone", Permissions::READ)], &Caller::default()).unwrap();
    world.write(PROVIDER, registration("b", "", Acl::OPEN).for_good().unwrap()).unwrap();
    assert!(!comes_up_drained(world, PROVIDER, read_only));
    assert_eq!(remembered(world), 0);
}

fn plain(text: &str, json: &str) -> Create {
    let target = Target::Exact(path(text));
    Create { target, data: data(json), acl: Acl::OPEN, lifetime: Lifetime::Persistent }
}

#[test]
fn a_drain_binds_an_instance_however_it_comes_back() {
    let json = r#"{"address": "h", "port": 1}"#;
    let set = Step::SetData { path: a(), data: data(json), version: None };
    let kept = Step::CreateHeldWhenAbsent(plain("/services/s/a", json));
    for steps in [vec![kept], vec![Step::Create(plain("/services/s/a", "")), set]] {
        let world = &mut drained(OPERATOR, DrainScope::Id);
        world.write(OPERATOR, registration("b", "", Acl::OPEN).for_good().unwrap()).unwrap();
        world.expire(PROVIDER);
        for step in steps {
            world.write(PROVIDER, Plan::from([step])).unwrap();
        }
        assert!(is_draining(world));
    }
}

#[test]
fn a_quota_keeps_no_instance_in_service() {
    let world = &mut World::new(0);
    comes_up_drained(world, PROVIDER, Acl::OPEN);
    let quota = [("", ""), ("/zookeeper_limits", "byteHardLimit=1"), ("/zookeeper_stats", "")];
    for (name, text) in quota {
        let create = plain(&format!("/zookeeper/quota/services{name}"), text);
        world.write(OPERATOR, Plan::from([Step::Create(create)])).unwrap();
    }
    world.write(PROVIDER, registry::set_health(a(), Some("down".into()))).unwrap();
    world.write(OPERATOR, registry::drain(a(), DrainScope::Id)).unwrap();
    let another = registration("b", "", Acl::OPEN).for_good().unwrap();
    assert!(matches!(world.write(OPERATOR, another), Err(Error::Limit(_))));
}

#[test]
fn a_provider_that_was_replaced_cannot_speak_for_its_successor() {
    let world = &mut World::new(0);
    comes_up_drained(world, PROVIDER, Acl::OPEN);
    comes_up_drained(world, OPERATOR, Acl::OPEN);
    for late in
        [registry::drain(a(), DrainScope::Registration), registry::set_health(a(), Some("down".into()))]
    {
        assert_eq!(world.write(PROVIDER, late), Err(Error::Lost(a())));
    }
}

#[test]
fn only_a_change_of_health_changes_the_node_and_a_long_reason_is_cut() {
    let world = &mut World::new(0);
    comes_up_drained(world, PROVIDER, Acl::OPEN);
    for _ in 0..2 {
        world.write(PROVIDER, registry::set_health(a(), Some("é".repeat(1000)))).unwrap();
    }
    let node = world.view().read(&a()).unwrap();
    let json: serde_json::Value = serde_json::from_slice(node.data.bytes()).unwrap();
    assert_eq!((node.stat().version, &json["enabled"]), (Version(1), &false.into()));
    assert_eq!(json["unhealthy"], "é".repeat(128));
}

#[test]
fn a_newcomer_to_a_busy_zone_takes_turns_with_its_neighbours() {
    let world = &mut World::new(0);
    let register = |world: &mut World<String>, id, zone| {
        world.write(0, registration(id, zone, Acl::OPEN).for_good().unwrap()).unwrap();
    };
    let pick = |world: &mut World<String>| {
        let pick = Pick { service: path("/services/s"), matching: Metadata::new(), zone: "busy".into() };
        let hold = world.request(0, pick, |found| found.instance.id).unwrap();
        let picked = world.grant(hold).unwrap().clone();
        world.release(0, hold, TakenItems::Return).unwrap();
        picked
    };
    register(world, "idle", "quiet");
    register(world, "old", "busy");
    (0..10).for_each(|_| assert_eq!(pick(world), "old"));
    register(world, "new", "busy");
    assert_eq!([(); 4].map(|()| pick(world)), ["new", "old", "new", "old"]);
}

#[test]
fn a_cluster_of_version_1_drains_and_refuses_checks() {
    let by = Attachment { session: SessionId(1), epoch: 0 };
    let as_of_version_1 = |plan| Command::Write(write(by, None, plan)).as_of(ClusterVersion::V1);
    let fields = data(r#"{"enabled":false}"#);
    let old = Plan::from([RegistryStep::SetFields { path: a(), fields }.into()]);
    assert_eq!(as_of_version_1(registry::drain(a(), DrainScope::Id)), as_of_version_1(old));

    let mut checked = registration("a", "", Acl::OPEN);
    checked.instance.unhealthy = Some("starting".into());
    assert!(matches!(as_of_version_1(checked.for_session().unwrap().plan()), Err(Error::Limit(_))));
}
