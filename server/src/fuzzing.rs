//! The parsers that have no other way in but a socket, for `tests/fuzz`.

use crate::listener::Protocol;
pub use crate::zookeeper::decode_stream as decode_zookeeper;

pub fn detect_protocol(bytes: &[u8]) -> bool {
    bytes.first_chunk().copied().and_then(Protocol::of).is_some()
}
