//! What a restored cluster allows for: the old one went on after the backup, granting locks and giving out ids.

use std::time::Duration;

use imbl::OrdSet;

use crate::execute::Execution;
use crate::{
    Acl, Create, Data, Error, EventKind, Fate, Lifetime, Mode, Node, Path, State, Target, Zxid, guard,
};

/// A claim's name up to its marker, with an owner that no request has. Other libraries see it as they see ours.
const STAND_IN: &str = "_c_00000000-0000-0000-0000-000000000000-";
const LABEL: &[u8] = b"a holder from before the restore";
/// More than a cluster gives out from one counter, on average.
const IDS_PER_MS: i64 = 100_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Restore {
    /// The longest delay that any claim has had. The next restore waits it out before it serves.
    pub longest_delay_ms: u64,
    /// Where and when this cluster began, or zeros if it was not restored.
    pub zxid: Zxid,
    pub time: i64,
    /// By when every session of the old cluster had expired, if one may have had a longer delay.
    pub old_sessions_end: Option<i64>,
    /// The locks whose stand-in the admin has released.
    pub released: OrdSet<Path>,
}

impl Restore {
    /// How many ids the old cluster may have given out from this counter since its last write.
    pub fn ids_to_skip(&self, counter: &Node) -> i64 {
        let unseen_ms = if counter.mzxid < self.zxid { self.time.saturating_sub(counter.mtime) } else { 0 };
        unseen_ms.max(0).saturating_mul(IDS_PER_MS)
    }
}

impl State {
    pub fn longest_lock_delay(&self) -> Duration {
        Duration::from_millis(self.tree.restore.longest_delay_ms)
    }

    /// Makes a backup's state that of a new cluster, whose writes come after `zxid`.
    pub fn restore(&mut self, zxid: Zxid, time: i64, longest_delay: Duration, old_sessions_end: Option<i64>) {
        self.skip_to(zxid);
        let longest_delay_ms = longest_delay.as_millis().try_into().unwrap_or(u64::MAX);
        self.tree.restore =
            Restore { longest_delay_ms, zxid, time, old_sessions_end, released: OrdSet::new() };
    }
}

impl Execution<'_> {
    /// Comes before a claim with a delay joins a line. The backup knows nothing of a delay that came into use
    /// after it, so an old holder is taken to have had this one, and to have expired.
    pub fn stand_in_for_old_holder(
        &mut self,
        lock: &Path,
        claims_prefix: &str,
        delay_ms: u64,
        acl: &Acl,
    ) -> Result<(), Error> {
        let (restore, now) = (&self.tree.restore, self.time);
        let Some(expired) = restore.old_sessions_end.filter(|_| !restore.released.contains(lock)) else {
            return Ok(());
        };
        let due = expired.saturating_add_unsigned(delay_ms);
        let Ok(left_ms @ 1..) = u64::try_from(due.saturating_sub(now)) else { return Ok(()) };
        let lifetime = Lifetime::Ttl(left_ms);
        let present = self.view().read(lock)?.children_with(STAND_IN).find_map(|(name, node)| {
            matches!(node.marks().fate, Fate::Lingers(_)).then(|| (lock.child(name), node.due()))
        });
        self.expect_many_changes();
        match present {
            Some((_, lasts_until)) if lasts_until >= Some(due) => {}
            Some((path, _)) => {
                self.prepare_change();
                self.tree.update(&path, EventKind::Marked, self.events, |claim| {
                    (claim.lifetime, claim.mtime) = (lifetime, now)
                });
            }
            None => {
                let marker = match Mode::of(claims_prefix) {
                    Mode::Read => Mode::Write.marker(),
                    _ => claims_prefix.get(STAND_IN.len()..).unwrap_or_default(),
                };
                let target =
                    Target::Sequential { parent: lock.clone(), prefix: [STAND_IN, marker].concat().into() };
                let guard = self.guard_for(acl, guard::OWNERS);
                self.create(
                    Create { target, data: Data::new(Some(LABEL))?, acl: acl.clone(), lifetime },
                    |claim| {
                        claim.set_fate(Fate::Lingers(delay_ms));
                        claim.set_guard(guard);
                    },
                )?;
            }
        }
        Ok(())
    }

    /// Comes with each delete, so that the next claim does not bring back a stand-in that was released.
    pub fn note_release_of_stand_in(&mut self, path: &Path) {
        if self.caller.is_super
            && self.tree.restore.old_sessions_end.is_some()
            && path.name().starts_with(STAND_IN)
        {
            self.tree.restore.released.extend(path.parent());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::*;

    #[test]
    fn a_stand_in_lasts_for_the_longest_delay_in_its_line() {
        let (mut state, changes) = (State::default(), &mut Changes::default());
        state.restore(Zxid(1 << 32), 0, Duration::ZERO, Some(1000));
        let open =
            Command::OpenSession { password: Password([0; 16]), timeout: Duration::ZERO, address: None };
        let by =
            Some(Attachment { session: SessionId(state.apply(open, 0, changes).unwrap().zxid.0), epoch: 0 });
        for (owner, delay_ms, due) in [(1, 5000, 6000), (2, 9000, 10_000), (3, 7000, 10_000)] {
            let join = Step::Join(Join {
                parent: Path::parse("/l").unwrap(),
                prefix: format!("_c_{owner:08}-1111-1111-1111-111111111111-lock-").into(),
                data: Data::NULL,
                acl: Acl::OPEN,
                fate: Fate::Lingers(delay_ms),
            });
            let (caller, request) = (Caller::default().into(), Some(RequestId(owner)));
            let write = Write { caller, by, request, answered_below: RequestId(0), steps: [join].into() };
            state.apply(Command::Write(write), 2000, changes).unwrap();
            let (_, first) = state.tree.get("/l").unwrap().line().first().unwrap();
            assert_eq!(first.due(), Some(due));
        }
    }
}
