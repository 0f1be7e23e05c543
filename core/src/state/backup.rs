//! The state that a backup holds, and how a new cluster starts from it.

use std::time::Duration;

use imbl::OrdSet;

use super::release::free_resources;
use super::state_machine::State;
use crate::recipes::follow_all_drained_instances;
use crate::tree::Restore;
use crate::types::Zxid;

impl State {
    /// What a backup holds: no session, and nothing that one owned.
    pub fn without_sessions(&self) -> Self {
        let mut state = self.clone();
        for &session in self.sessions.keys() {
            free_resources(&mut state.tree, session, self.zxid, &mut Vec::new());
        }
        state.sessions.clear();
        state.result_bytes = 0;
        state.staged = None;
        state
    }

    pub fn longest_lock_delay(&self) -> Duration {
        Duration::from_millis(self.tree.restore.longest_delay_ms)
    }

    /// Where this cluster began, or zero if it was not restored. The old one may have gone on after the backup.
    pub fn restored_at(&self) -> Zxid {
        self.tree.restore.zxid
    }

    /// Makes a backup's state that of a new cluster, whose writes come after `zxid`.
    pub fn restore(&mut self, zxid: Zxid, time: i64, longest_delay: Duration, old_sessions_end: Option<i64>) {
        self.skip_to(zxid);
        follow_all_drained_instances(&mut self.tree, time);
        let longest_delay_ms = longest_delay.as_millis().try_into().unwrap_or(u64::MAX);
        self.tree.restore =
            Restore { longest_delay_ms, zxid, time, old_sessions_end, released: OrdSet::new() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::*;

    /// A restored cluster whose old sessions have ended at time 1000, with one new session.
    fn restored() -> (State, Attachment) {
        let mut state = State::default();
        state.restore(Zxid(1 << 32), 0, Duration::ZERO, Some(1000));
        let open =
            Command::OpenSession { password: Password([0; 16]), timeout: Duration::ZERO, address: None };
        let opened = state.apply(open, 0, &mut Changes::default()).unwrap();
        (state, Attachment { session: SessionId(opened.zxid.0), epoch: 0 })
    }

    fn join(owner: u64, delay_ms: u64) -> Step {
        Step::Lock(LockStep::Join(Join {
            parent: Path::parse("/l").unwrap(),
            prefix: format!("_c_{owner:08}-1111-1111-1111-111111111111-lock-").into(),
            data: Data::NULL,
            acl: Acl::OPEN,
            kind: NodeKind::LockDelay(delay_ms),
        }))
    }

    fn write(state: &mut State, by: Attachment, caller: Caller, steps: Vec<Step>) {
        let write = Write {
            caller: caller.into(),
            by: Some(by),
            request: None,
            answered_below: RequestId(0),
            steps: steps.into(),
        };
        state.apply(Command::Write(write), 2000, &mut Changes::default()).unwrap();
    }

    #[test]
    fn a_stand_in_lasts_for_the_longest_delay_in_its_wait_queue() {
        let (mut state, by) = restored();
        for (owner, delay_ms, due) in [(1, 5000, 6000), (2, 9000, 10_000), (3, 7000, 10_000)] {
            write(&mut state, by, Caller::default(), vec![join(owner, delay_ms)]);
            let (_, first) = state.tree.get("/l").unwrap().wait_queue().first().unwrap();
            assert_eq!(first.due(), Some(due));
        }
    }

    #[test]
    fn a_released_stand_in_stays_away_for_a_claim_in_the_same_transaction() {
        let (mut state, by) = restored();
        write(&mut state, by, Caller::default(), vec![join(1, 5000)]);
        let (stand_in, _) = state.tree.get("/l").unwrap().wait_queue().first().unwrap();
        let release = Step::Discard { path: Path::parse(&format!("/l/{stand_in}")).unwrap() };
        write(&mut state, by, Caller::SERVER, vec![release, join(2, 5000)]);
        assert_eq!(state.tree.get("/l").unwrap().child_count(), 2);
    }
}
