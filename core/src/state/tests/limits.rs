//! The limits that are checked while a command is applied.

use std::time::Duration;

use crate::types::limits::*;
use crate::*;

fn apply(state: &mut State, command: Command) -> Result<Committed, Error> {
    Ok(state.apply(command, 0, &mut Changes::default())?)
}

fn open(state: &mut State) -> Result<Attachment, Error> {
    let open = Command::OpenSession { password: Password([0; 16]), timeout: Duration::ZERO, address: None };
    Ok(Attachment { session: SessionId(apply(state, open)?.zxid.0), epoch: 0 })
}

fn join(state: &mut State, by: Attachment, request: u64) -> Result<Committed, Error> {
    let prefix = "owner-".into();
    let kind = NodeKind::Ordinary;
    let step =
        LockStep::Join(Join { parent: Path::ROOT, prefix, data: Data::NULL, acl: Acl::OPEN, kind }).into();
    let caller = Caller::default().into();
    let request = Some(RequestId(request));
    let steps = [step].into();
    apply(state, Command::Write(Write { caller, by: Some(by), request, answered_below: RequestId(0), steps }))
}

#[test]
fn a_session_with_all_the_holds_that_it_may_have_can_expire() {
    let state = &mut State::default();
    let by = open(state).unwrap();
    let nodes = state.node_count();
    (1..=HOLDS_PER_SESSION as u64).for_each(|request| drop(join(state, by, request).unwrap()));
    assert!(matches!(join(state, by, 1 << 40), Err(Error::Limit(_))));
    apply(state, Command::ExpireSession(by.session)).unwrap();
    assert_eq!(state.node_count(), nodes);
}

#[test]
fn the_descendants_of_all_of_a_transactions_recursive_deletes_count_together() {
    let state = &mut State::default();
    let mut run = |steps: Vec<Step>| {
        let caller = Caller::default().into();
        let steps = steps.into();
        let write = Write { caller, by: None, request: None, answered_below: RequestId(0), steps };
        apply(state, Command::Write(write)).map(|_| state.node_count())
    };
    let [a, b] = ["/a", "/b"].map(|path| Path::parse(path).unwrap());
    let create = |target| {
        Step::Create(Create { target, data: Data::NULL, acl: Acl::OPEN, lifetime: Lifetime::Persistent })
    };
    let child_of = |parent: &Path| create(Target::Sequential { parent: parent.clone(), prefix: "".into() });
    let delete = |path: &Path| Step::DeleteTree { path: path.clone(), version: None };
    let few = run(vec![create(Target::Exact(b.clone())), child_of(&b)]).unwrap();
    run(vec![create(Target::Exact(a.clone()))]).unwrap();
    for _ in 0..TRANSACTION_DESCENDANTS / TRANSACTION_STEPS {
        run(vec![child_of(&a); TRANSACTION_STEPS]).unwrap();
    }
    assert!(matches!(run(vec![delete(&b), delete(&a)]), Err(Error::Limit(_))));
    assert_eq!(run(vec![delete(&a)]), Ok(few));
}

#[test]
fn sessions_past_the_limit_are_refused_until_one_ends() {
    let state = &mut State::default();
    let first = open(state).unwrap();
    (1..SESSIONS).for_each(|_| _ = open(state).unwrap());
    assert!(matches!(open(state), Err(Error::Limit(_))));
    apply(state, Command::CloseSession(first)).unwrap();
    open(state).unwrap();
}

#[test]
fn zxids_and_request_ids_keep_their_order_past_32_bits() {
    let state = &mut State { zxid: Zxid(Zxid::start_of(8).0 - 3), ..State::default() };
    let by = open(state).unwrap();
    let requests = [u64::from(u32::MAX), 1 << 32, (1 << 32) + 1];
    let zxids = requests.map(|request| join(state, by, request).unwrap().zxid);
    assert!(zxids.is_sorted_by(|a, b| a < b) && zxids.map(Zxid::epoch) == [7, 8, 8]);
    assert_eq!(requests.map(|request| join(state, by, request).unwrap().zxid), zxids);
    state.begin_term();
    assert!(open(state).unwrap().session.0 > zxids[2].0);
}
