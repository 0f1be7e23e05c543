//! Resources that are encoded once for many streams, and the bound on their memory.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use envoy_types::pb::envoy::service::discovery::v3::DiscoveryResponse;
use envoy_types::pb::google::protobuf::Any;
use metrics::{counter, gauge};
use prost::Message;

use super::monitoring::{CACHE_BYTES, ENCODINGS};
use crate::message;

/// Some of a response's resources. Protobuf lets a message be joined from such parts.
#[derive(Clone)]
pub(super) struct Encoding {
    pub bytes: Bytes,
    /// A stream keeps only this of what it has sent.
    pub digest: u64,
}

impl Encoding {
    pub fn of(resources: Vec<Any>) -> Self {
        counter!(ENCODINGS).increment(1);
        let bytes = Bytes::from(message!(DiscoveryResponse { resources }).encode_to_vec());
        Self { digest: BuildHasherDefault::<DefaultHasher>::default().hash_one(&bytes), bytes }
    }
}

/// How much all of a member's snapshots keep of their encodings.
pub(super) struct CacheRoom {
    used: AtomicUsize,
    limit: usize,
}

/// Gives its bytes back when it is dropped.
pub(super) struct Reservation {
    room: Arc<CacheRoom>,
    bytes: usize,
}

impl CacheRoom {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { used: AtomicUsize::new(0), limit })
    }

    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let used = self.used.fetch_add(bytes, Relaxed) + bytes;
        gauge!(CACHE_BYTES).increment(bytes as f64);
        let reservation = Reservation { room: self.clone(), bytes };
        (used <= self.limit).then_some(reservation)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.room.used.fetch_sub(self.bytes, Relaxed);
        gauge!(CACHE_BYTES).decrement(self.bytes as f64);
    }
}
