//! ZooKeeper's quotas, and its own nodes.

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
fn one_transaction_cannot_have_a_subtree_counted_again_and_again() {
    let state = &mut State::default();
    let usage = "/zookeeper/quota/a/zookeeper_stats";
    run(state, [create("/zookeeper/quota/a", "")]).unwrap();
    let pair = || [create(usage, ""), Step::Delete { path: Path::parse(usage).unwrap(), version: None }];
    run(state, (0..16).flat_map(|_| pair())).unwrap();
    assert!(matches!(run(state, (0..17).flat_map(|_| pair())), Err(Error::Limit(_))));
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
