//! Who this member is, and whether it may vote yet.
//!
//! A member with an empty directory may have lost its disk, and with it its vote and the entries that it
//! acknowledged. So a newcomer votes only to found a cluster, once every other voter has said that it has
//! none. In one that exists, it first learns the newest term that it can have promised, then catches up,
//! and only then votes.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use uuid::Uuid;

use super::messages::Report;
use crate::config::{Config, MemberId};
use crate::host::Host;
use crate::raft_types::{LogId, term_of};
use crate::state_machine::{CLUSTER_VERSION, Cluster, IDENTITY_FILE, Identity, RESTORED_INDEX};
use crate::storage::DataDir;

struct Known {
    identity: Identity,
    /// The cluster that a peer belongs to, while this member belongs to none.
    peers_cluster: Option<Uuid>,
    /// The latest answer of each peer, once all have been asked.
    survey: Option<BTreeMap<MemberId, Report>>,
    /// Since this process began, every other voter has been seen without a cluster.
    is_founder: bool,
}

impl Known {
    /// As the peer that is furthest on has them. The settings may be ahead of the cluster, or behind.
    fn voters(&self) -> Option<&BTreeMap<MemberId, String>> {
        let newest = self.survey.as_ref()?.values().max_by_key(|peer| (peer.formed, peer.term, peer.applied));
        Some(&newest?.voters)
    }

    /// Whether this member cannot have promised anything in a term after this one.
    fn is_witnessed(&self, term: u64) -> bool {
        let Some((answers, voters)) = self.survey.as_ref().zip(self.voters()) else { return false };
        // So many of the other voters share a member with any quorum that this one was part of.
        let enough = voters.len().div_ceil(2);
        // A peer with an empty log may have lost its disk too, and its term with it.
        let heard = voters.keys().filter_map(|id| answers.get(id)).filter(|peer| peer.formed);
        self.is_founder
            || !voters.contains_key(&self.identity.member)
            || heard.filter(|peer| peer.term <= term).count() >= enough
    }
}

pub(crate) struct Eligibility {
    dir: DataDir,
    host: Arc<dyn Host>,
    join_only: bool,
    founding_voters: BTreeSet<MemberId>,
    known: Mutex<Known>,
    /// Held while the identity is written, so that no change overwrites another. Locked before `known`.
    saving: tokio::sync::Mutex<()>,
}

impl Eligibility {
    pub fn open(config: &Config, dir: DataDir, cluster: &Cluster) -> io::Result<Self> {
        let identity = match dir.read(IDENTITY_FILE)? {
            Some(identity) => identity,
            None => {
                let identity = Identity {
                    member: config.id,
                    cluster: cluster.id,
                    cluster_version: cluster.version,
                    newcomer: true,
                };
                dir.write(IDENTITY_FILE, &identity)?;
                identity
            }
        };
        let directory = config.data_dir.display();
        let Identity { member, cluster_version, .. } = &identity;
        if *member != config.id {
            return Err(io::Error::other(format!(
                "{directory} belongs to member {member}, not {}",
                config.id
            )));
        }
        if *cluster_version > CLUSTER_VERSION {
            return Err(io::Error::other(format!(
                "{directory} needs a newer latchd: its cluster version is {cluster_version}"
            )));
        }

        let known = Mutex::new(Known { identity, peers_cluster: None, survey: None, is_founder: false });
        Ok(Self {
            dir,
            host: config.host.clone(),
            join_only: config.join_only,
            founding_voters: config.founding_voters(),
            known,
            saving: tokio::sync::Mutex::default(),
        })
    }

    pub fn is_newcomer(&self) -> bool {
        self.known.lock().identity.newcomer
    }

    /// Whether its directory is empty, and its settings name no other voter.
    pub fn would_found_alone(&self) -> bool {
        let Identity { member, cluster, newcomer, .. } = self.known.lock().identity;
        newcomer && cluster.is_none() && self.founding_voters.iter().eq([&member])
    }

    pub fn cluster(&self) -> (Option<Uuid>, u32) {
        let known = self.known.lock();
        (known.identity.cluster.or(known.peers_cluster), known.identity.cluster_version)
    }

    /// A member with no cluster takes the first that it meets, and from then on refuses others.
    pub fn meet(&self, cluster: Option<Uuid>) {
        let mut known = self.known.lock();
        known.peers_cluster = known.peers_cluster.or(cluster);
    }

    pub fn surveyed(&self, answers: impl IntoIterator<Item = (MemberId, Report)>) {
        let mut known = self.known.lock();
        known.survey.get_or_insert_default().extend(answers);
        known.is_founder |= known.peers_cluster.is_none() && !self.join_only && self.may_found(&known, false);
    }

    /// The voters that a newcomer's peers have named, with their addresses. Its settings may lack some.
    pub fn reported_voters(&self) -> BTreeMap<MemberId, String> {
        let known = self.known.lock();
        known.voters().filter(|_| known.identity.newcomer).cloned().unwrap_or_default()
    }

    fn knows_of_no_cluster(known: &Known) -> bool {
        known.survey.as_ref().is_some_and(|answers| answers.values().all(|peer| !peer.formed))
    }

    /// The voters that have not answered. Any of them may have the data that the others have lost.
    fn silent_voters<'a>(&'a self, known: &'a Known) -> impl Iterator<Item = MemberId> {
        let has_answered =
            |id: &MemberId| known.survey.as_ref().is_some_and(|answers| answers.contains_key(id));
        self.founding_voters
            .iter()
            .copied()
            .filter(move |id| *id != known.identity.member && !has_answered(id))
    }

    /// A restored member brings the data along, so for it a majority is enough.
    fn may_found(&self, known: &Known, is_restored: bool) -> bool {
        Self::knows_of_no_cluster(known) && (is_restored || self.silent_voters(known).next().is_none())
    }

    pub fn may_campaign(&self, newest_term_in_log: u64) -> bool {
        let known = self.known.lock();
        // A peer with a cluster and no leader yet was restored from a backup, and is the one to lead.
        let is_awaited = self.join_only || known.peers_cluster.is_some();
        let defers = known.identity.cluster.is_none() && is_awaited && newest_term_in_log == 0;
        !defers && (!known.identity.newcomer || self.may_found(&known, known.identity.cluster.is_some()))
    }

    pub fn may_vote_for(&self, candidate_log: Option<&LogId>) -> bool {
        let known = self.known.lock();
        let is_restored = candidate_log.is_some_and(|id| id.index == RESTORED_INDEX);
        !known.identity.newcomer
            || (self.may_found(&known, is_restored) && candidate_log.is_none_or(|id| term_of(id) == 0))
    }

    pub fn may_follow(&self, term: u64) -> bool {
        let known = self.known.lock();
        !known.identity.newcomer || known.is_witnessed(term)
    }

    /// What a newcomer is waiting for.
    pub fn obstacle(&self) -> Option<String> {
        let would_found_alone = self.would_found_alone();
        let known = self.known.lock();
        if would_found_alone && known.peers_cluster.is_some() && known.voters().is_none() {
            return Some(
                "a running cluster calls it, and its settings must name that cluster's voters".into(),
            );
        }
        let voters = known.voters().map(|voters| voters.contains_key(&known.identity.member));
        let silent: Vec<_> = self.silent_voters(&known).collect();
        Some(match (known.identity.newcomer, Self::knows_of_no_cluster(&known)) {
            (true, true) if self.join_only => {
                "it was told to join a cluster, and no peer that answers has formed one".into()
            }
            (true, true)
                if !silent.is_empty() && known.identity.cluster.or(known.peers_cluster).is_none() =>
            {
                format!(
                    "it has no quorum: founding a cluster needs every voter, and members {silent:?} do not answer"
                )
            }
            (false, _) | (true, true) => return None,
            (true, false) if voters? => {
                "its directory was empty, so it joins only once the other voters have a quorum without it"
                    .into()
            }
            (true, false) => "it is catching up, or waits to be added with `latchd cluster add`".into(),
        })
    }

    /// Comes before a founding vote is cast.
    pub async fn join_founding(&self) -> io::Result<()> {
        self.update(|identity| identity.newcomer = false).await
    }

    pub async fn caught_up(&self, cluster: Uuid, cluster_version: u32) -> io::Result<()> {
        self.update(|known| {
            *known = Identity { cluster: Some(cluster), cluster_version, newcomer: false, ..*known }
        })
        .await
        .inspect_err(|error| tracing::error!(%error, "cannot record this member's identity"))
    }

    async fn update(&self, change: impl FnOnce(&mut Identity)) -> io::Result<()> {
        let _saving = self.saving.lock().await;
        let before = self.known.lock().identity.clone();
        let mut identity = before.clone();
        change(&mut identity);
        if identity != before {
            let dir = self.dir.clone();
            let saved = identity.clone();
            self.host.blocking(move || dir.write(IDENTITY_FILE, &saved)).await??;
            self.known.lock().identity = identity;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use latchd_core::Zxid;

    use super::*;
    use crate::peer::Role;

    /// A member that has lost its disk reports term 0 and an empty log.
    fn report(term: u64) -> Report {
        Report {
            role: Role::Looking,
            term,
            applied: term,
            zxid: Zxid(0),
            version: String::new(),
            formed: term > 0,
            serving: false,
            unfit_to_lead: false,
            voters: (1..=3).map(|id| (id, String::new())).collect(),
            digests: Default::default(),
        }
    }

    #[test]
    fn only_peers_that_kept_their_disks_vouch_for_a_leader() {
        let may_follow_term_1 = |terms: [u64; 2]| {
            let identity = Identity { member: 1, cluster: None, cluster_version: 1, newcomer: true };
            let survey = Some((2..).zip(terms.map(report)).collect());
            Known { identity, peers_cluster: None, survey, is_founder: false }.is_witnessed(1)
        };
        assert_eq!([[1, 1], [1, 2], [1, 0]].map(may_follow_term_1), [true, false, false]);
    }
}
