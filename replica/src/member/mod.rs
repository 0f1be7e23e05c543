//! One running member: the state that its tasks share. The tasks themselves are in `consensus`.

mod last_heard;
mod leader_contact;
mod parts;
mod questions;
mod read_queue;
mod session_clocks;
mod status;

pub(crate) use self::last_heard::LastHeard;
pub(crate) use self::leader_contact::Election;
pub(crate) use self::parts::{Generation, Member, Raft};
pub use self::questions::Question;
pub(crate) use self::read_queue::{NextRound, Rounds};
pub(crate) use self::session_clocks::{ClockTable, Expired, Heard, SessionClocks};
pub use self::status::{MemberInfo, Status};
