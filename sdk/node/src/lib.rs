//! The native part of the Node.js SDK: `latchd-client` behind the few calls of [`executor::Executor`].
//!
//! A thread of its own keeps the connections and sends heartbeats. Calls are futures that the
//! JavaScript thread polls, so they are sent in the order made, and cancelling cannot race a grant.
//! The public API is in `lib/`. Nothing here may wait for the network on the JavaScript thread,
//! except when that thread ends.

mod args;
mod background;
mod calls;
mod executor;
mod log;
mod mailbox;
mod messages;
mod value;
