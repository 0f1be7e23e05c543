//! ZooKeeper's client protocol: a codec, and a mapping onto the tree.

mod connection;
mod conversation;
mod frames;
mod handshake;
pub mod jute;
mod members;
mod op;
mod outbox;
mod output;
mod read;
mod reconfig;
mod reply;
mod request;
mod service;
mod stream;
mod tally;
mod watches;
mod words;

pub(crate) use self::members::publish_members;
pub use self::service::ZooKeeperService;
pub use self::stream::decode_stream;
