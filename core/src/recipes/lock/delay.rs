//! Lock delays: a claim outlives its session for a while, and a restored cluster allows for the old one's.

use crate::transaction::{Create, Target, Transaction, guard};
use crate::tree::{ClaimKind, Event, EventKind, Lifetime, NodeKind, Tree};
use crate::types::{Acl, Data, Error, Path, SessionId};

/// A claim's name up to its marker, with an owner that no request has. Other libraries see it as they see ours.
const STAND_IN: &str = "_c_00000000-0000-0000-0000-000000000000-";
const LABEL: &[u8] = b"a holder from before the restore";

/// Keeps in their wait queues, for their delay, the claims that hold for a session that is expiring.
pub(crate) fn start_lock_delays(tree: &mut Tree, session: SessionId, time: i64, events: &mut Vec<Event>) {
    let ephemerals = tree.resources.get(&session).into_iter().flat_map(|owned| owned.ephemerals.keys());
    let with_delay = |path: &Path| {
        let (lock, name) = path.split()?;
        let lock = tree.get(lock)?;
        let NodeKind::LockDelay(delay_ms) = lock.child(name)?.kind() else { return None };
        lock.wait_queue().admits(name).then(|| (path.clone(), delay_ms))
    };
    for (path, delay_ms) in ephemerals.filter_map(with_delay).collect::<Vec<_>>() {
        tree.change_resources(session, |owned| owned.remove_ephemeral(&path));
        tree.update(&path, EventKind::RecipeStateChanged, events, |claim| {
            claim.lifetime = Lifetime::Ttl(delay_ms).into();
            claim.mtime = time;
        });
    }
}

/// Comes before a claim with a delay joins a wait queue. The backup knows nothing of a delay that came into use
/// after it, so an old holder is taken to have had this one, and to have expired.
pub(super) fn stand_in_for_old_holder(
    tx: &mut Transaction<'_>,
    lock: &Path,
    claims_prefix: &str,
    delay_ms: u64,
    acl: &Acl,
) -> Result<(), Error> {
    let restore = &tx.tree.restore;
    let now = tx.time;
    let Some(expired) = restore.old_sessions_end.filter(|_| !restore.released.contains(lock)) else {
        return Ok(());
    };
    let due = expired.saturating_add_unsigned(delay_ms);
    let Ok(left_ms @ 1..) = u64::try_from(due.saturating_sub(now)) else { return Ok(()) };
    let lifetime = Lifetime::Ttl(left_ms);
    let present = tx.view().read(lock)?.children_with(STAND_IN).find_map(|(name, node)| {
        matches!(node.kind(), NodeKind::LockDelay(_)).then(|| (lock.child(name), node.due()))
    });
    tx.expect_many_changes();
    match present {
        Some((_, lasts_until)) if lasts_until >= Some(due) => {}
        Some((path, _)) => {
            tx.prepare_change();
            tx.tree.update(&path, EventKind::RecipeStateChanged, tx.events, |claim| {
                (claim.lifetime, claim.mtime) = (lifetime.into(), now)
            });
        }
        None => {
            let marker = match ClaimKind::of(claims_prefix) {
                ClaimKind::Read => ClaimKind::Write.marker(),
                _ => claims_prefix.get(STAND_IN.len()..).unwrap_or_default(),
            };
            let target =
                Target::Sequential { parent: lock.clone(), prefix: [STAND_IN, marker].concat().into() };
            let guard = tx.guard_for(acl, guard::OWNERS);
            tx.create(
                Create { target, data: Data::new(Some(LABEL))?, acl: acl.clone(), lifetime },
                |claim| {
                    claim.set_kind(NodeKind::LockDelay(delay_ms));
                    claim.set_guard(guard);
                },
            )?;
        }
    }
    Ok(())
}

/// Notes the stand-ins that the admin has just deleted, so that the next claim does not bring them back.
pub(crate) fn note_released_stand_ins(tx: &mut Transaction<'_>, first_event: usize) {
    if tx.caller.is_super && tx.tree.restore.old_sessions_end.is_some() {
        let is_release =
            |event: &&Event| event.kind == EventKind::Deleted && event.path.name().starts_with(STAND_IN);
        let locks: Vec<_> = tx.own_events()[first_event..]
            .iter()
            .filter(is_release)
            .filter_map(|event| event.path.parent())
            .collect();
        tx.tree.restore.released.extend(locks);
    }
}
