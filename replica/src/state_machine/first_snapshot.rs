//! A member's first snapshot, which names the founding members.

use std::collections::BTreeMap;
use std::io;

use openraft::BasicNode;
use openraft::type_config::alias::CommittedLeaderIdOf;

use super::identity::has_identity;
use super::machine::Image;
use crate::config::Config;
use crate::raft_types::{LogId, Membership, SnapshotMeta, StoredMembership, Types};
use crate::storage::{SnapshotFile, Storage};

pub(crate) const RESTORED_INDEX: u64 = 1;

/// It stands in term 0, before any leader. A restored image stands one entry further on than an empty
/// one, so its member wins the first election and sends it to the others.
pub(crate) fn write_first_snapshot(
    config: &Config,
    storage: &Storage,
    image: &Image,
) -> io::Result<SnapshotFile> {
    let directory = config.data_dir.display();
    if storage.snapshots.latest()?.is_some() {
        return Err(io::Error::other(format!("{directory} already holds data: use an empty directory")));
    }
    if storage.log.appended_bytes() > 0 || has_identity(&storage.dir)? {
        return Err(io::Error::other(format!("{directory} has been used, but its snapshots are missing")));
    }
    let mut nodes: BTreeMap<_, _> =
        config.members.iter().map(|(id, member)| (*id, BasicNode::new(&member.peer_address))).collect();
    // A lone node has no peer address until it grows.
    nodes.entry(config.id).or_insert_with(|| BasicNode::new(""));
    let membership = Membership::new(vec![config.founding_voters()], nodes).map_err(io::Error::other)?;
    let index = if image.cluster.id.is_some() { RESTORED_INDEX } else { 0 };
    let id = Some(LogId::new(CommittedLeaderIdOf::<Types>::new(0), index));
    let meta = SnapshotMeta { last_log_id: id, last_membership: StoredMembership::new(id, membership) };
    Ok(storage.snapshots.write(&meta, image.format(), |records| image.write(records))?)
}
