//! The one write: a list of steps that all take effect, or none.
//!
//! The generic steps are here. Each recipe's own are in its module, in `recipes`.

use super::condition::Condition;
use crate::recipes::{
    BalancerStep, ConfigStep, CounterStep, Guard, Instance, LockStep, QueueStep, RegistryStep, StatusStep,
    is_service,
};
use crate::transaction::{Create, Target, Validation};
use crate::tree::{Lifetime, NodeKind};
use crate::types::{Acl, Data, Error, Path, Permissions, Version, limits};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Fails unless the node exists, at this version if one is given.
    Check {
        path: Path,
        version: Option<Version>,
    },
    /// Fails if the node exists.
    CheckAbsent {
        path: Path,
    },
    /// Fails if the node exists and has data that is not null.
    CheckBlank {
        path: Path,
    },
    /// Fails if the node exists and does not give the caller one of these permissions.
    CheckAccess {
        path: Path,
        needed: Permissions,
    },
    /// Fails, once the steps before it have run. For a part of a transaction that was found wrong while it was decoded.
    Fail(Error),
    /// Its effect is that of the last step that it runs.
    If {
        all: Vec<Condition>,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },

    Create(Create),
    CreateOfKind(Create, NodeKind),
    /// Creates whichever of the node and its ancestors are missing, with null data.
    Ensure {
        path: Path,
        lifetime: Lifetime,
        acl: Acl,
    },
    /// Makes sure that the node exists and stays until it is deleted, even if it was only a parent so far.
    Keep {
        path: Path,
        acl: Acl,
    },
    /// Gives this ACL to an open container that is only a parent so far, as if the recipe had created it. One
    /// that is in use, itself or in one of its folders, stays as it is.
    Protect {
        path: Path,
        acl: Acl,
    },
    /// Ensures a recipe's folder, which gets the ACL of its parent. `acl` is for missing ancestors.
    EnsureFolder {
        path: Path,
        acl: Acl,
    },
    /// Gives a node what its data and ACL do not carry. After a create, its effect is the same as that one's.
    SetDetails {
        path: Path,
        /// It is never lowered.
        next_sequence: u64,
        /// A config's revision. Only a node that the same transaction created takes it.
        revision: Option<Version>,
        guard: Option<Guard>,
    },
    SetData {
        path: Path,
        data: Data,
        version: Option<Version>,
    },
    SetAcl {
        path: Path,
        acl: Acl,
        version: Option<Version>,
    },
    Delete {
        path: Path,
        version: Option<Version>,
    },
    DeleteTree {
        path: Path,
        version: Option<Version>,
    },
    /// As much of `DeleteTree` as one write may do. If the node is left, its effect has the node's stat.
    DeletePart {
        path: Path,
        version: Option<Version>,
    },
    /// Deletes the node if it exists.
    Discard {
        path: Path,
    },

    /// Creates an ephemeral node that goes when this request's hold is released.
    CreateHeld(Create),
    /// The same, unless the node exists. The hold then has no node yet, and waits for that one to go.
    CreateHeldWhenAbsent(Create),

    Lock(LockStep),
    /// Fails if the users of a semaphore or a double barrier have agreed on another size, unless it is idle.
    AgreeOnSize {
        path: Path,
        size: u32,
        idle: Vec<Condition>,
    },
    Queue(QueueStep),
    Counter(CounterStep),
    Config(ConfigStep),
    Registry(RegistryStep),
    Status(StatusStep),
    Balancer(BalancerStep),
    /// A step that writes an instance, with what its JSON says. So no member parses that while it applies the log.
    WithInstance(Box<Instance>, Box<Step>),
    /// A step that writes a value to a node with a schema, and whether the value fits that.
    Validated(Validation, Box<Step>),
}

macro_rules! steps_of_recipes {
    ($($recipe:ident($steps:ident)),*) => {$(
        impl From<$steps> for Step {
            fn from(step: $steps) -> Self {
                Self::$recipe(step)
            }
        }
    )*};
}

steps_of_recipes!(
    Lock(LockStep),
    Queue(QueueStep),
    Counter(CounterStep),
    Config(ConfigStep),
    Registry(RegistryStep),
    Status(StatusStep),
    Balancer(BalancerStep)
);

impl Step {
    /// Whether it may need more memory. The others are let through when space has run out.
    pub fn grows(&self) -> bool {
        match self {
            Self::If { then, otherwise, .. } => then.iter().chain(otherwise).any(Self::grows),
            Self::Check { .. }
            | Self::CheckAbsent { .. }
            | Self::CheckBlank { .. }
            | Self::CheckAccess { .. }
            | Self::Fail(_)
            | Self::Delete { .. }
            | Self::DeleteTree { .. }
            | Self::DeletePart { .. }
            | Self::Discard { .. }
            | Self::Config(ConfigStep::Delete { .. } | ConfigStep::SetSchema { schema: None, .. })
            | Self::Queue(QueueStep::Take { .. }) => false,
            // An unhealthy instance must lose its traffic even then, and its reason is short.
            Self::Status(StatusStep::SetHealth { .. } | StatusStep::ForgetDrain { .. }) => false,
            Self::Lock(step) => matches!(step, LockStep::Join(_)),
            _ => true,
        }
    }

    /// The JSON that it writes to an instance.
    pub(super) fn instance_data(&self) -> Option<&Data> {
        let (parent, data) = match self {
            Self::Create(create) | Self::CreateHeld(create) | Self::CreateHeldWhenAbsent(create) => {
                match &create.target {
                    Target::Exact(path) => (path.split()?.0, &create.data),
                    Target::Sequential { parent, .. } => (parent.as_str(), &create.data),
                }
            }
            Self::SetData { path, data, .. }
            | Self::Registry(RegistryStep::SetFields { path, fields: data }) => (path.split()?.0, data),
            _ => return None,
        };
        is_service(parent).then_some(data)
    }

    pub(super) fn decode_instances(&mut self) {
        if let Self::If { then, otherwise, .. } = self {
            then.iter_mut().chain(otherwise).for_each(Self::decode_instances);
        } else if let Some(data) = self.instance_data() {
            *self = Self::WithInstance(Instance::decode(data).into(), self.clone().into());
        }
    }

    /// Makes each branch that could grow the tree fail instead.
    pub fn fail_growing_branches(&mut self, why: &Error) {
        let Self::If { then, otherwise, .. } = self else { return };
        for branch in [then, otherwise].into_iter().filter(|branch| branch.iter().any(Self::grows)) {
            *branch = vec![Self::Fail(why.clone())];
        }
    }
}

/// Stops a transaction that is too large while it is being decoded, before it has taken the memory.
#[derive(Default)]
pub struct TransactionSize {
    steps: usize,
    acl_bytes: usize,
}

impl TransactionSize {
    pub fn add(&mut self, step: &Step) -> Result<(), Error> {
        Error::check_room("steps in a transaction", self.steps, limits::TRANSACTION_STEPS)?;
        self.steps += 1;
        if let Step::Create(Create { acl, .. })
        | Step::CreateOfKind(Create { acl, .. }, _)
        | Step::Ensure { acl, .. }
        | Step::SetAcl { acl, .. } = step
        {
            self.acl_bytes += acl.size();
        }
        Error::check_size("the sum of the transaction's ACLs", self.acl_bytes, limits::TRANSACTION_ACL_BYTES)
    }
}
