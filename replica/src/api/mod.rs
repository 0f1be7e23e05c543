//! What callers use: a `Replica` to run a member, a `Link` to send it requests, and backups.

mod backup;
mod link;
mod replica;
mod subscriber;

pub use self::backup::{Backup, Summary};
pub use self::link::Link;
pub use self::replica::Replica;
pub use self::subscriber::Subscriber;
