//! Logs the new peer address of a member that was moved by editing the settings.

use futures_util::future::join_all;
use openraft::{BasicNode, ChangeMembers};
use tokio::time::sleep;

use crate::config::MemberId;
use crate::member::Member;
use crate::peer::is_dialable;

pub(super) async fn follow_moves(member: &Member) {
    loop {
        let members = member.raft_state(|raft| raft.membership_config.clone());
        let looks: Vec<_> = members.nodes().map(|(id, node)| new_address(member, *id, &node.addr)).collect();
        let moved: std::collections::BTreeMap<_, _> = join_all(looks).await.into_iter().flatten().collect();
        // Another change of members may have come between, and a removed member must not come back.
        let is_current = member.raft_state(|raft| raft.membership_config.log_id() == members.log_id());
        if !moved.is_empty()
            && is_current
            && member.edit(ChangeMembers::SetNodes(moved.clone())).await.is_ok()
        {
            for (id, node) in moved {
                tracing::info!(member = id, address = node.addr, "a member has moved");
            }
        }
        sleep(member.config.election_timeout * 2).await;
    }
}

/// The settings may be out of date too, so the member must be gone from the one address and answer at the other.
async fn new_address(member: &Member, id: MemberId, logged: &str) -> Option<(MemberId, BasicNode)> {
    let configured = &member.config.members.get(&id)?.peer_address;
    let has_moved = configured != logged
        && is_dialable(configured)
        && !logged.is_empty()
        && member.peers.dial_at(id, configured).await.is_ok()
        && member.peers.dial_at(id, logged).await.is_err();
    has_moved.then(|| (id, BasicNode::new(configured)))
}
