//! What a member needs of its machine, beside a disk and tokio: sockets, threads and the time of day.

mod interface;
mod names;
mod os;
mod same_user;

pub(crate) use self::interface::refusal;
pub use self::interface::{Chore, Host, JoinHandle, Listener, NextStep, Socket};
pub use self::os::OsHost;
