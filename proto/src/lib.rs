//! The public contract of latchd: the messages and stubs of the `latchd.v1` package.
//!
//! This crate holds no behaviour of the server or of the client.

mod failure;
mod instance;

/// The generated messages and tonic stubs.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/latchd.v1.rs"));
}

/// The encoded descriptors of all files, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The metadata key that carries a session's key.
pub const SESSION_HEADER: &str = "latchd-session";
/// The metadata key that carries a request id.
pub const REQUEST_ID_HEADER: &str = "latchd-request-id";

/// The largest message that a server takes.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;
/// How many writes a session may have sent and not had answered. The server keeps as many results.
pub const MAX_UNANSWERED_WRITES: usize = 4096;

/// A request message, which belongs to exactly one method.
pub trait Method: prost::Message + Default + 'static {
    /// The service and the method, such as `Tree/Get`.
    const NAME: &'static str;
    /// The message that answers it.
    type Response: prost::Message + Default + 'static;
}
