//! Giving back what a hold or a session has. It needs no permission, so a changed ACL never keeps a lock held.

use crate::recipes::{end_pick, make_ready};
use crate::tree::{Event, Hold, PartKind, TakenItems, Tree};
use crate::types::{Error, HoldId, SessionId, Zxid};

/// Gives back all that is left of a hold. It fails if a part was lost, but still gives back the others.
pub(super) fn release(
    tree: &mut Tree,
    session: SessionId,
    id: HoldId,
    taken: TakenItems,
    zxid: Zxid,
    events: &mut Vec<Event>,
) -> Result<(), Error> {
    let hold = tree.remove_hold(session, id);
    give_back(tree, session, &*hold.ok_or(Error::NotHolder)?, taken, zxid, events)
}

pub(super) fn give_back(
    tree: &mut Tree,
    session: SessionId,
    hold: &Hold,
    taken: TakenItems,
    zxid: Zxid,
    events: &mut Vec<Event>,
) -> Result<(), Error> {
    let mut result = Ok(());
    for part in hold.parts.iter().rev() {
        let path = &part.path;
        match (part.kind, tree.has_part(part)) {
            (PartKind::Ephemeral, true) => {
                match tree.resources.get_mut(&session).and_then(|owned| owned.ephemerals.get_mut(path)) {
                    Some(shares @ 2..) => *shares -= 1,
                    _ => tree.remove(path, zxid, events),
                }
            }
            (PartKind::Item, true) if taken == TakenItems::Return => make_ready(tree, path, zxid, events),
            (PartKind::Item, true) => tree.remove(path, zxid, events),
            (PartKind::Ephemeral | PartKind::Item, false) => result = Err(Error::Lost(path.clone())),
            (PartKind::Pick, true) => end_pick(tree, path),
            (PartKind::Pick, false) | (PartKind::Awaited, _) => {}
        }
    }
    result
}

/// For a session that has ended.
pub(super) fn free_resources(tree: &mut Tree, session: SessionId, zxid: Zxid, events: &mut Vec<Event>) {
    let Some(resources) = tree.take_resources(session) else { return };
    for part in resources.holds.iter().flat_map(|(_, hold)| &hold.parts) {
        match part.kind {
            PartKind::Pick if tree.has_part(part) => end_pick(tree, &part.path),
            PartKind::Item if tree.has_part(part) => make_ready(tree, &part.path, zxid, events),
            _ => {}
        }
    }
    resources.ephemerals.keys().for_each(|path| tree.remove(path, zxid, events));
}
