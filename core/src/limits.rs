//! Bounds on what callers may ask for. None applies to the server's own clean-up.
//!
//! Those checked while a command is applied decide its outcome, so changing one needs a new
//! cluster version.

use crate::{Create, Error, Step};

pub const DATA_BYTES: usize = 1 << 20;
pub const PATH_BYTES: usize = 4096;
pub const PATH_DEPTH: usize = 256;
pub const ACL_ENTRIES: usize = 256;
pub const IDENTITY_BYTES: usize = 1024;
pub const TRANSACTION_STEPS: usize = 20_000;
/// A transaction's ACLs once `auth` is expanded, which can be far more than was sent.
pub const TRANSACTION_ACL_BYTES: usize = 16 << 20;
/// After so many changed nodes a transaction may add nothing more. A step can create many parents.
pub const TRANSACTION_CHANGES: usize = 2 * TRANSACTION_STEPS;
/// Making a quota's node counts the whole subtree that it is for.
pub const TRANSACTION_QUOTA_NODES: usize = 16;
/// The nodes below those that a transaction deletes recursively. Nothing else is served meanwhile.
pub const TRANSACTION_DESCENDANTS: usize = 100_000;
pub const SESSIONS: usize = 1_000_000;
pub const EPHEMERALS_PER_SESSION: usize = 200_000;
pub const HOLDS_PER_SESSION: usize = 200_000;
/// The most that fits in the field where ZooKeeper keeps a TTL. It bounds delays too.
pub const TTL_MS: u64 = (1 << 40) - 1;
/// The last ten-digit suffix.
pub const LAST_SEQUENCE: u64 = 9_999_999_999;
/// Results kept for a session's retries, and the steps and bytes that they may have in all.
pub const RESULTS_PER_SESSION: usize = 4096;
pub const RESULT_STEPS_PER_SESSION: usize = 65_536;
pub const RESULT_BYTES_PER_SESSION: usize = 64 << 20;
/// Earlier values kept by a node with a history, and their size in all.
pub const HISTORY_REVISIONS: usize = 64;
pub const HISTORY_BYTES: usize = 8 << 20;

/// Stops a transaction that is too large while it is being decoded, before it has taken the memory.
#[derive(Default)]
pub struct TransactionSize {
    steps: usize,
    acl_bytes: usize,
}

impl TransactionSize {
    pub fn add(&mut self, step: &Step) -> Result<(), Error> {
        Error::check_room("steps in a transaction", self.steps, TRANSACTION_STEPS)?;
        self.steps += 1;
        if let Step::Create(Create { acl, .. })
        | Step::CreateFated(Create { acl, .. }, _)
        | Step::Ensure { acl, .. }
        | Step::SetAcl { acl, .. } = step
        {
            self.acl_bytes += acl.size();
        }
        Error::check_size("the sum of the transaction's ACLs", self.acl_bytes, TRANSACTION_ACL_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::*;

    fn apply(state: &mut State, command: Command) -> Result<Committed, Error> {
        Ok(state.apply(command, 0, &mut Changes::default())?)
    }

    fn open(state: &mut State) -> Result<Attachment, Error> {
        let open =
            Command::OpenSession { password: Password([0; 16]), timeout: Duration::ZERO, address: None };
        Ok(Attachment { session: SessionId(apply(state, open)?.zxid.0), epoch: 0 })
    }

    fn join(state: &mut State, by: Attachment, request: u64) -> Result<Committed, Error> {
        let (prefix, fate) = ("owner-".into(), Fate::Ordinary);
        let step = Step::Join(Join { parent: Path::ROOT, prefix, data: Data::NULL, acl: Acl::OPEN, fate });
        let (caller, request, steps) = (Caller::default().into(), Some(RequestId(request)), [step].into());
        apply(
            state,
            Command::Write(Write { caller, by: Some(by), request, answered_below: RequestId(0), steps }),
        )
    }

    #[test]
    fn a_session_with_all_the_holds_that_it_may_have_can_expire() {
        let state = &mut State::default();
        let (by, nodes) = (open(state).unwrap(), state.node_count());
        (1..=HOLDS_PER_SESSION as u64).for_each(|request| drop(join(state, by, request).unwrap()));
        assert!(matches!(join(state, by, 1 << 40), Err(Error::Limit(_))));
        apply(state, Command::ExpireSession(by.session)).unwrap();
        assert_eq!(state.node_count(), nodes);
    }

    #[test]
    fn the_descendants_of_all_of_a_transactions_recursive_deletes_count_together() {
        let state = &mut State::default();
        let mut run = |steps: Vec<Step>| {
            let (caller, steps) = (Caller::default().into(), steps.into());
            let write = Write { caller, by: None, request: None, answered_below: RequestId(0), steps };
            apply(state, Command::Write(write)).map(|_| state.node_count())
        };
        let [a, b] = ["/a", "/b"].map(|path| Path::parse(path).unwrap());
        let create = |target| {
            Step::Create(Create { target, data: Data::NULL, acl: Acl::OPEN, lifetime: Lifetime::Persistent })
        };
        let child_of =
            |parent: &Path| create(Target::Sequential { parent: parent.clone(), prefix: "".into() });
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
}
