//! Changes to the members and to who leads.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use openraft::{BasicNode, ChangeMembers};
use tokio::time::{Instant, sleep, timeout};

use crate::config::{MemberConfig, MemberId, Suffrage};
use crate::member::Member;
use crate::peer::{AdminError, Change, Request, Response};
use crate::raft_types::Membership;

/// How long a new member may take to catch up before it is left as an observer.
const CATCH_UP: Duration = Duration::from_secs(300);

fn refuse<T>(why: String) -> Result<T, AdminError> {
    Err(AdminError::Refused(why))
}

impl Member {
    /// Has the leader make the change, wherever that is.
    pub async fn change(&self, change: Change) -> Result<(), AdminError> {
        let deadline = Instant::now() + self.config.election_timeout * 10;
        loop {
            let result = match self.leader_id() {
                Some(leader) if leader == self.config.id => self.lead_change(change.clone()).await,
                Some(leader) => match self.peers.dial(leader).await {
                    Ok(connection) => {
                        let answer = connection.call(Request::Change(change.clone()), CATCH_UP * 2);
                        match connection.while_alive(answer, self.config.election_timeout).await {
                            Ok(Response::Changed(result)) => result,
                            _ => Err(AdminError::Interrupted(format!(
                                "the leader, member {leader}, did not answer"
                            ))),
                        }
                    }
                    Err(_) => Err(AdminError::NoLeader),
                },
                None => Err(AdminError::NoLeader),
            };
            match result {
                Err(AdminError::NoLeader) if Instant::now() < deadline => {
                    sleep(self.config.election_timeout / 8).await
                }
                result => return result,
            }
        }
    }

    pub async fn lead_change(&self, change: Change) -> Result<(), AdminError> {
        self.confirm().await.ok_or(AdminError::NoLeader)?;
        let members = self.raft_state(|raft| raft.membership_config.membership().clone());
        match change {
            Change::Add(id, member) => self.add(&members, id, member).await,
            Change::Expect(id, address) => self.edit(self.addition(&members, id, &address)?).await,
            Change::Remove(id) | Change::Promote(id) | Change::TransferLeader(Some(id))
                if members.get_node(&id).is_none() =>
            {
                refuse(format!("there is no member {id}"))
            }
            Change::Remove(id) => self.remove(&members, id).await,
            Change::Promote(id) => self.promote(id).await,
            Change::TransferLeader(to) => self.transfer(to).await,
        }
    }

    fn addition(
        &self,
        members: &Membership,
        id: MemberId,
        address: &str,
    ) -> Result<ChangeMembers<MemberId, BasicNode>, AdminError> {
        let Some(own) = self.config.members.get(&self.config.id) else {
            return refuse(
                "a lone node has no peer port: restart it with its own server.N line first".into(),
            );
        };
        if let Some(node) = members.get_node(&id) {
            return refuse(format!(
                "member {id} already exists, at {}: remove it first, or take another id",
                node.addr
            ));
        }
        let mut nodes = BTreeMap::from([(id, BasicNode::new(address))]);
        if members.get_node(&self.config.id).is_some_and(|node| node.addr.is_empty()) {
            nodes.insert(self.config.id, BasicNode::new(&own.peer_address));
        }
        Ok(ChangeMembers::SetNodes(nodes))
    }

    async fn add(&self, members: &Membership, id: MemberId, member: MemberConfig) -> Result<(), AdminError> {
        let addition = self.addition(members, id, &member.peer_address)?;
        if let Err(error) = self.peers.dial_at(id, &member.peer_address).await {
            return refuse(format!("cannot add member {id} at {}: {error}", member.peer_address));
        }
        self.edit(addition).await?;
        match member.suffrage {
            Suffrage::Voter => self.promote(id).await,
            Suffrage::Observer => Ok(()),
        }
    }

    async fn promote(&self, id: MemberId) -> Result<(), AdminError> {
        let deadline = Instant::now() + CATCH_UP;
        let mut answered = Instant::now();
        loop {
            match self.peers.survey([id]).await.get(&id) {
                Some(report) if report.serving => break,
                Some(_) => answered = Instant::now(),
                None => {}
            }
            if Instant::now() > deadline || answered.elapsed() > self.config.election_timeout * 10 {
                return refuse(format!(
                    "member {id} is down or has not caught up: it stays an observer until promoted"
                ));
            }
            sleep(self.config.election_timeout / 8).await;
        }
        self.edit(ChangeMembers::AddVoterIds([id].into())).await
    }

    async fn remove(&self, members: &Membership, id: MemberId) -> Result<(), AdminError> {
        let mut voters: BTreeSet<_> = members.voter_ids().collect();
        if !voters.remove(&id) {
            return self.edit(ChangeMembers::RemoveNodes([id].into())).await;
        }
        let reports = self.peers.survey(voters.iter().copied()).await;
        let up = reports.values().filter(|peer| peer.serving).count() + usize::from(id != self.config.id);
        if up <= voters.len() / 2 {
            return refuse(format!(
                "without member {id}, only {up} of {} voters would be up: no quorum",
                voters.len()
            ));
        }
        if id == self.config.id {
            // The next leader removes this one.
            return self.transfer(None).await.and(Err(AdminError::NoLeader));
        }
        self.edit(ChangeMembers::RemoveVoters([id].into())).await
    }

    pub async fn transfer(&self, to: Option<MemberId>) -> Result<(), AdminError> {
        if to == Some(self.config.id) {
            return Ok(());
        }
        // A transfer stops writes, so it is not tried on a member that cannot take over.
        let candidates = self.raft.voter_ids().filter(|id| to.is_none_or(|to| to == *id));
        let reports = self
            .peers
            .survey(candidates)
            .await
            .into_iter()
            .filter(|(_, peer)| peer.serving && !peer.unfit_to_lead);
        let Some((successor, _)) = reports.max_by_key(|(id, peer)| (peer.applied, *id)) else {
            return refuse(to.map_or("no other voter is up".into(), |id| {
                format!("member {id} is not a voter that is up")
            }));
        };
        let mut leader = self.leader.subscribe();
        self.raft.trigger().transfer_leader(successor).await.map_err(|_| AdminError::NoLeader)?;
        let taken_over = leader.wait_for(|leader| {
            leader.is_some_and(|(_, id)| id != self.config.id && to.is_none_or(|to| to == id))
        });
        match timeout(self.config.election_timeout * 5, taken_over).await {
            Ok(_) => Ok(()),
            Err(_) => Err(AdminError::Interrupted(format!("member {successor} did not take over in time"))),
        }
    }

    /// Logs the members as they are. That ends a change that an earlier leader left half made.
    pub(super) async fn log_members(&self) -> Result<(), AdminError> {
        self.edit(ChangeMembers::AddVoterIds(BTreeSet::new())).await
    }

    pub(super) async fn edit(&self, change: ChangeMembers<MemberId, BasicNode>) -> Result<(), AdminError> {
        // A change of voters has two steps, and must not stop between them if its caller goes away.
        let raft = self.raft.clone();
        let both_steps = tokio::spawn(async move { raft.change_membership(change, false).await });
        match timeout(self.config.election_timeout * 25, both_steps).await {
            Ok(Ok(Ok(_))) => Ok(()),
            Ok(Ok(Err(error))) => Err(AdminError::Interrupted(error.to_string())),
            _ => Err(AdminError::Interrupted("no quorum confirmed it in time".into())),
        }
    }
}
