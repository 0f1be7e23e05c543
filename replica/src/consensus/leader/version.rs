//! Raises the cluster's version once every member, observers included, can apply the next.

use futures_util::future::join_all;
use latchd_core::ClusterVersion;
use tokio::time::sleep;

use crate::member::Member;
use crate::state_machine::{CLUSTER_VERSION, Decision, Logged};

/// The newest version that each other member knows, or `None` for one that does not answer.
async fn ask_all(member: &Member) -> Vec<Option<u32>> {
    let members = member.raft_state(|raft| raft.membership_config.clone());
    let others = members.nodes().map(|(id, _)| *id).filter(|id| *id != member.config.id);
    join_all(others.map(|id| member.peers.newest_version_of(id)).collect::<Vec<_>>()).await
}

/// A founder that does not answer at this moment is taken to be as new as this one.
pub(super) async fn for_founding(member: &Member) -> u32 {
    ask_all(member).await.into_iter().flatten().fold(CLUSTER_VERSION, u32::min)
}

pub(super) async fn raise(member: &Member, term: u64) {
    while member.local.version() < ClusterVersion::NEWEST {
        let answers = ask_all(member).await.into_iter();
        let common = answers.map(Option::unwrap_or_default).fold(CLUSTER_VERSION, u32::min);
        if common > member.local.version().0
            && member.decide(term, [Logged::Cluster(Decision::RaiseVersion(common))]).await.is_some()
        {
            tracing::info!(version = common, "the cluster's version was raised");
        } else {
            sleep(member.config.election_timeout).await;
        }
    }
}
