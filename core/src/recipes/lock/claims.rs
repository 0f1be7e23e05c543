//! Joining a wait queue, checking a fencing token, and asking a holder to release.

use super::delay::stand_in_for_old_holder;
use super::mixing::check_may_join;
use crate::transaction::{Create, Target, Transaction, guard};
use crate::tree::{ClaimKind, Effect, EventKind, Extension, Lifetime, Node, NodeKind, split_sequence};
use crate::types::{
    Acl, ClusterVersion, Data, Error, FencingToken, HoldId, LockKind, Name, Path, Permissions, SessionId,
};

/// Adds to this request's hold the session's claim whose name has this prefix, first putting one at the
/// end of the wait queue if there is none. A claim goes with its last hold. Missing parents become containers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Join {
    pub parent: Path,
    pub prefix: Name,
    pub data: Data,
    pub acl: Acl,
    pub kind: NodeKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ClaimState {
    pub is_release_requested: bool,
    /// Set for a reader that its owner's writer let in, which keeps that writer's token.
    pub token: Option<FencingToken>,
}

impl Extension for ClaimState {}

impl Node {
    /// A claim's fencing token.
    pub fn token(&self) -> FencingToken {
        self.extension::<ClaimState>().and_then(|claim| claim.token).unwrap_or(self.czxid)
    }

    pub fn is_release_requested(&self) -> bool {
        self.extension::<ClaimState>().is_some_and(|claim| claim.is_release_requested)
    }
}

fn own_claim<'a>(lock: &'a Node, session: SessionId, prefix: &str) -> Option<(&'a str, &'a Node)> {
    lock.children_with(prefix).find(|(_, claim)| claim.owner() == Some(session))
}

pub(super) fn join(
    tx: &mut Transaction<'_>,
    Join { parent, prefix, data, acl, kind }: Join,
) -> Result<Effect, Error> {
    let session = tx.holder()?;
    let claim_kind = ClaimKind::of(&prefix);
    tx.ensure(&parent, Lifetime::Container, &acl)?;
    let lock = tx.view().read(&parent)?;
    check_may_join(tx, &parent, lock, LockKind::of_claim(claim_kind))?;
    // An owner that asks again re-enters.
    if let Some((name, claim)) = own_claim(lock, session, &prefix) {
        let path = parent.child(name);
        let stat = claim.stat();
        return Ok(tx.hold_ephemeral(Effect::Created { path, stat }));
    }
    let own_as = |other: ClaimKind| {
        let owner = prefix.strip_suffix(claim_kind.marker())?;
        let (name, claim) = own_claim(lock, session, &[owner, other.marker()].concat())?;
        Some((split_sequence(name)?.1, claim.token()))
    };
    let (target, token) = match claim_kind {
        ClaimKind::Write if own_as(ClaimKind::Read).is_some() => return Err(Error::Upgrade(parent)),
        // Beside its own writer, a reader stays ahead of the writers that wait for that one.
        ClaimKind::Read if let Some((digits, token)) = own_as(ClaimKind::Write) => {
            (Target::Exact(parent.join(&[&prefix, digits].concat())?), Some(token))
        }
        _ => {
            if let NodeKind::LockDelay(delay_ms) = kind {
                stand_in_for_old_holder(tx, &parent, &prefix, delay_ms, &acl)?;
            }
            (Target::Sequential { parent, prefix }, None)
        }
    };
    let guard = tx.guard_for(&acl, guard::OWNERS);
    let create = Create { target, data, acl, lifetime: Lifetime::Ephemeral(session) };
    let created = tx.create(create, |claim| {
        claim.set_kind(kind);
        claim.set_guard(guard);
        if token.is_some() {
            claim.extension_mut::<ClaimState>().token = token;
        }
    })?;
    if let (NodeKind::LockDelay(delay_ms), true) = (kind, tx.is_at_least(ClusterVersion::V2)) {
        tx.tree.restore.longest_delay_ms = tx.tree.restore.longest_delay_ms.max(delay_ms);
    }
    Ok(tx.hold_ephemeral(created))
}

/// The reader has the writer's owner, label, ACL and delay.
pub(super) fn downgrade(tx: &mut Transaction<'_>, id: HoldId) -> Result<Effect, Error> {
    let session = tx.session.ok_or(Error::NoSession)?;
    let hold = tx.tree.hold(session, id).ok_or(Error::NotHolder)?;
    if let Some(lost) = tx.tree.lost_part(hold) {
        return Err(Error::Lost(lost.clone()));
    }
    let reader_beside = |writer: &Path| {
        let (parent, name) = (writer.parent()?, writer.name());
        let owner = split_sequence(name)?.0.strip_suffix(ClaimKind::Write.marker())?;
        let lock = tx.tree.get(parent.as_str()).filter(|lock| lock.wait_queue().admits(name))?;
        let claim = lock.child(name)?;
        let prefix = [owner, ClaimKind::Read.marker()].concat().into();
        Some(Join { parent, prefix, data: claim.data.clone(), acl: claim.acl.clone(), kind: claim.kind() })
    };
    let reader = hold.nodes().next().and_then(reader_beside);
    let reader = reader
        .ok_or_else(|| Error::BadArgument("only a write lock that is held can be downgraded".into()))?;
    tx.traded_hold = Some(id);
    join(tx, reader)
}

/// A lock's path stands for its exclusive holder, and a claim's own path for that claim.
pub(super) fn check_token(tx: &Transaction<'_>, path: Path, token: FencingToken) -> Result<(), Error> {
    let holder = tx.view().find(&path)?.and_then(|node| match node.owner() {
        Some(_) => {
            let (lock, name) = path.split()?;
            tx.tree.get(lock)?.wait_queue().admits(name).then_some(node)
        }
        None => node
            .wait_queue()
            .first()
            .filter(|(name, _)| ClaimKind::of(name) != ClaimKind::Read)
            .map(|(_, claim)| claim),
    });
    match holder {
        Some(claim) if claim.token() == token && claim.owner().is_some() => Ok(()),
        _ => Err(Error::Fenced { path, token: token.0 }),
    }
}

pub(super) fn request_release(tx: &mut Transaction<'_>, path: &Path, note: Data) -> Result<(), Error> {
    if tx.tree.get(path.as_str()).is_none() {
        return Ok(());
    }
    let owner = tx.view().access(path, Permissions::WRITE)?.owner();
    if !note.is_null() && owner.is_some_and(|owner| !tx.tree.is_in_a_hold(owner, path)) {
        return tx.set_data(path, note, None, |_| ()).map(drop);
    }
    tx.prepare_change();
    tx.tree.update(path, EventKind::RecipeStateChanged, tx.events, |claim| {
        claim.extension_mut::<ClaimState>().is_release_requested = true
    });
    Ok(())
}
