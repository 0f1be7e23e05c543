//! Several members: how they form a cluster, change it, and outlive each other.

mod backup;
mod failover;
mod forming;
mod linearizability;
mod load;
mod members;
mod network;
mod partition;
mod stub;
mod trust;
mod unary_waits;
mod upgrade;
mod zookeeper;

use crate::harness::{Cluster, Member};

impl Cluster {
    /// Makes the next member, whose settings name all the others and itself. It is not started.
    fn enlist(&mut self) -> &mut Member {
        let id = self.members.len() as u64 + 1;
        self.members.push(Member::new(id, self.folder.path().join(id.to_string())));
        let lines: String = self.members.iter().map(|member| member.line("")).collect();
        self.member(id).configure(&lines);
        self.member(id)
    }
}
