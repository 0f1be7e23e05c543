//! What the grant of a lock or a leadership says.

use latchd_proto::v1::Grant;

use crate::Fence;

/// A claim that reached the head of its wait queue.
#[derive(Clone, Debug)]
pub struct Claim {
    /// What its fence names.
    path: String,
    grant: Grant,
}

impl Claim {
    pub(crate) fn alone(path: String, grant: Grant) -> Self {
        Self { path, grant }
    }

    pub(crate) fn among_others(grant: Grant) -> Self {
        Self { path: grant.node.clone(), grant }
    }

    /// The fencing token: higher than that of every earlier exclusive grant on the path. Give it to
    /// the resource that you protect, and have that refuse any lower one from then on.
    pub fn token(&self) -> u64 {
        self.grant.token
    }

    /// Guards writes to latchd itself, through [`Op::fence`](crate::Op::fence).
    pub fn fence(&self) -> Fence {
        Fence { path: self.path.clone(), token: self.grant.token }
    }

    /// The znode that stands for the claim.
    pub fn node(&self) -> &str {
        &self.grant.node
    }
}
