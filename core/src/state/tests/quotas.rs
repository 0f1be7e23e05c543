//! ZooKeeper's quotas, and its own nodes.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::tree::Child;
use crate::*;

fn create(path: &str, data: &str) -> Step {
    let target = Target::Exact(Path::parse(path).unwrap());
    let data = Data::new(Some(data.as_bytes())).unwrap();
    Step::Create(Create { target, data, acl: Acl::OPEN, lifetime: Lifetime::Persistent })
}

fn run(state: &mut State, steps: impl IntoIterator<Item = Step>) -> Result<(), Error> {
    let caller = Caller::default().into();
    let steps = steps.into_iter().collect();
    let write = Write { caller, by: None, request: None, answered_below: RequestId(0), steps };
    Ok(state.apply(Command::Write(write), 0, &mut Changes::default()).map(drop)?)
}

#[test]
fn usage_is_counted_and_hard_limits_hold() {
    let state = &mut State::default();
    let usage =
        |state: &State| state.tree.get("/zookeeper/quota/a/zookeeper_stats").unwrap().data.bytes().to_vec();
    let set = |text: &str| Step::SetData {
        path: Path::parse("/a/b").unwrap(),
        data: Data::new(Some(text.as_bytes())).unwrap(),
        version: None,
    };
    let limits =
        create("/zookeeper/quota/a/zookeeper_limits", "count=1,bytes=-1=;byteHardLimit=5;countHardLimit=3");
    run(state, [create("/a", "1"), create("/a/b", "22"), create("/zookeeper/quota/a", ""), limits]).unwrap();
    run(state, [create("/zookeeper/quota/a/zookeeper_stats", ""), create("/ab", "elsewhere")]).unwrap();
    assert_eq!(usage(state), b"count=2,bytes=3");

    assert!(matches!(run(state, [create("/a/c", ""), create("/a/d", "")]), Err(Error::Limit(_))));
    assert!(matches!(run(state, [set("55555")]), Err(Error::Limit(_))));
    run(state, [create("/a/c", ""), set("4444")]).unwrap();
    assert_eq!(usage(state), b"count=3,bytes=5");
    run(state, [Step::Delete { path: Path::parse("/a/b").unwrap(), version: None }]).unwrap();
    assert_eq!(usage(state), b"count=2,bytes=1");
}

#[test]
fn one_transaction_cannot_have_a_subtree_checked_again_and_again() {
    let state = &mut State::default();
    let usage = "/zookeeper/quota/a/zookeeper_stats";
    run(state, [create("/zookeeper/quota/a", "")]).unwrap();
    let pair = || [create(usage, ""), Step::Delete { path: Path::parse(usage).unwrap(), version: None }];
    run(state, (0..16).flat_map(|_| pair())).unwrap();
    assert!(matches!(run(state, (0..17).flat_map(|_| pair())), Err(Error::Limit(_))));
}

/// Lets in all that the tests' caller needs, and still is not the open ACL.
fn protect(path: &str) -> Step {
    let entries = [("world", "anyone", Permissions::ALL), ("ip", "10.0.0.1", Permissions::READ)];
    let acl = Acl::parse(entries, &Caller::default()).unwrap();
    Step::SetAcl { path: Path::parse(path).unwrap(), acl, version: None }
}

#[test]
fn only_a_large_protected_subtree_needs_the_admin_for_its_quota() {
    let state = &mut State::default();
    run(state, [create("/a", ""), create("/zookeeper/quota/a", "")]).unwrap();
    for part in 0..10 {
        run(state, (0..10_000).map(|n| create(&format!("/a/{part}-{n}"), "12"))).unwrap();
    }
    let limits = || create("/zookeeper/quota/a/zookeeper_limits", "");
    let usage = "/zookeeper/quota/a/zookeeper_stats";
    run(state, [create(usage, "")]).unwrap();
    assert_eq!(state.tree.get(usage).unwrap().data.bytes(), b"count=100001,bytes=200000");

    run(state, [protect("/a/0-0")]).unwrap();
    assert!(matches!(run(state, [limits()]), Err(Error::Limit(_))));
    run(state, [Step::Delete { path: Path::parse("/a/0-1").unwrap(), version: None }, limits()]).unwrap();
}

/// The nodes, bytes and protected nodes of a subtree, by a walk that checks the totals at each node.
fn count(node: &Node) -> [i64; 3] {
    let own = [1, node.data.bytes().len() as i64, (!node.acl.is_open()).into()];
    let below = node.children().map(|(_, child)| count(child));
    let sums = below.fold(own, |sums, more| std::array::from_fn(|i| sums[i] + more[i]));
    let totals = node.totals();
    assert_eq!([totals.nodes, totals.bytes, totals.protected], sums);
    sums
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 32, ..Default::default() })]

    #[test]
    fn totals_equal_a_count_after_any_changes(
        changes in prop::collection::vec((0..8, "(/[abc]){1,3}", "x{0,9}"), 200),
    ) {
        let state = &mut State::default();
        let quota = ["", "/zookeeper_limits", "/zookeeper_stats"];
        run(state, quota.map(|name| create(&format!("/zookeeper/quota/a{name}"), ""))).unwrap();
        for (kind, text, data) in changes {
            let path = Path::parse(&text).unwrap();
            let step = match kind {
                0 => Step::DeleteTree { path, version: None },
                1 => Step::SetData { path, data: Data::new(Some(data.as_bytes())).unwrap(), version: None },
                2 => protect(&text),
                _ => create(&text, &data),
            };
            // Many fail, on a path that is missing or taken.
            drop(run(state, [step]));
            prop_assert_eq!(count(&state.tree.root)[0], state.tree.nodes as i64);
        }
    }
}

#[test]
fn zookeepers_own_nodes_stay() {
    let state = &mut State::default();
    for path in [Path::ROOT, Path::ZOOKEEPER, Path::CONFIG, Path::QUOTAS] {
        assert!(matches!(run(state, [Step::DeleteTree { path, version: None }]), Err(Error::BadArgument(_))));
    }
    let overwrite = Step::SetData { path: Path::CONFIG, data: Data::NULL, version: None };
    assert!(matches!(run(state, [overwrite]), Err(Error::NoAuth { .. })));
}
