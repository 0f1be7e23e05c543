//! The tree of znodes, with its sessions, ACLs and transactions: a deterministic state machine.
//!
//! This crate never reads a clock, draws a random number, does I/O or depends on hash order. Time
//! and secrets arrive inside commands, so every member that applies them reaches the same state.

mod acl;
mod data;
mod error;
mod event;
mod execute;
mod history;
mod holds;
mod ids;
mod import;
pub mod limits;
mod line;
mod node;
mod path;
mod pool;
mod quota;
mod records;
mod session;
mod state;
mod step;
mod tree;
mod view;
mod walk;

pub use acl::{Acl, AclEntry, Caller, Identity, Permissions};
pub use data::Data;
pub use error::{Class, Error};
pub use event::{Changes, Event, EventKind, Notice};
pub use history::Revision;
pub use ids::{Attachment, FencingToken, HoldId, Password, RequestId, SessionId, Version, Zxid};
pub use import::{Import, Imported};
pub use line::Line;
pub use node::{Lifetime, Node, Stat};
pub use path::{Name, Path};
pub use records::{Loader, MisplacedRecord, Record};
pub use session::Session;
pub use state::{Command, State, Write};
pub use step::{Committed, Create, Effect, Failed, Outcome, Step, Target};
pub use view::View;
pub use walk::Walk;
