//! The tree of znodes, with its sessions, ACLs and transactions: a deterministic state machine.
//!
//! This crate never reads a clock, draws a random number, does I/O or depends on hash order. Time
//! and secrets arrive inside commands, so every member that applies them reaches the same state.

mod acl;
mod claims;
mod command;
mod condition;
mod data;
mod error;
mod event;
mod execute;
mod fields;
mod history;
mod holds;
mod ids;
mod import;
mod items;
pub mod limits;
mod line;
mod marks;
mod node;
mod number;
mod outcome;
mod path;
mod pool;
mod quota;
mod reaping;
mod records;
mod session;
mod state;
mod step;
mod tree;
mod view;
mod walk;

pub use acl::{Acl, AclEntry, Caller, Identity, Permissions};
pub use claims::Discipline;
pub use command::{Command, Write};
pub use condition::Condition;
pub use data::Data;
pub use error::{Class, Error};
pub use event::{Changes, Event, EventKind, Notice};
pub use fields::Field;
pub use history::{Revision, Trial};
pub use holds::{Hold, Loans};
pub use ids::{Attachment, FencingToken, HoldId, Password, RequestId, SessionId, Version, Zxid};
pub use import::{Import, Imported};
pub use limits::TransactionSize;
pub use line::{Line, Mode};
pub use marks::{Fate, Marks};
pub use node::{Lifetime, Node, Stat};
pub use number::Arithmetic;
pub use outcome::{Committed, Effect, Failed, Outcome};
pub use path::{Name, Path};
pub use pool::Seat;
pub use records::{Loader, MisplacedRecord, Record};
pub use session::Session;
pub use state::State;
pub use step::{Create, Join, Step, Target};
pub use view::View;
pub use walk::Walk;
