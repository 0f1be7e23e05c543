//! The tree of znodes, with its sessions, ACLs and transactions: a deterministic state machine.
//!
//! This crate never reads a clock, draws a random number, does I/O or depends on hash order. Time
//! and secrets arrive inside commands, so every member that applies them reaches the same state.
//!
//! Each module uses only those before it: `types`, `tree`, `transaction`, `recipes`, `state` and `stored`.

mod recipes;
mod state;
mod stored;
mod transaction;
mod tree;
mod types;

pub use recipes::{
    AddressKind, Arithmetic, BalancerStep, ConfigStep, CounterStep, DrainScope, GrayRelease, Guard, Instance,
    InstanceLoad, Join, LockStep, Metadata, QueueStep, RegistryStep, Revision, StatusStep, ZONE,
};
pub use recipes::{Format, Note, Schema};
pub use state::{Command, Condition, Import, Imported, State, Step, TransactionSize, WaitChange, Write};
pub use stored::{Loader, MisplacedRecord, StoredCommand, StoredRecord};
pub use transaction::{Create, LEASES, PERMIT_WAITERS, TAKEN, Target, Validation, WAITING};
pub use tree::{
    Attempt, Changes, ClaimKind, Committed, Effect, Event, EventKind, Failed, Hold, Lifetime, LinkId, Node,
    NodeKind, Notice, Outcome, Session, SharedHold, Stat, TakenItems, Topic, TreeView, Verdicts, Wait,
    WaitQueue, Walk,
};
pub use types::{
    Acl, AclEntry, Attachment, Caller, Class, ClusterVersion, Data, Error, FencingToken, HoldId, Identity,
    InvalidPath, LockKind, Name, Password, Path, Permissions, RequestId, SessionId, Version, Zxid, heap,
    limits,
};
