//! A member's tasks: elections, forwarding writes, ReadIndex rounds, answering peers, and the leader's duties.

mod compaction;
mod confirm;
mod digest;
mod election;
mod forward;
mod leader;
mod peer_server;
mod quorum;
mod read_index;
mod start;

pub(crate) use self::start::start;
