//! A node's value.

use std::sync::LazyLock;

use triomphe::Arc;

use super::error::Error;
use super::limits;

/// Bytes that are cheap to share, or null, which ZooKeeper tells apart from empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data(pub(crate) Option<Arc<[u8]>>);

impl Data {
    pub const NULL: Self = Self(None);

    /// Copies the bytes, so that a small value never keeps a large network buffer alive.
    pub fn new(bytes: Option<&[u8]>) -> Result<Self, Error> {
        Error::check_size("the value", bytes.map_or(0, <[u8]>::len), limits::DATA_BYTES)?;
        Ok(Self(bytes.map(Arc::from)))
    }

    /// Most claims have it, so they share one.
    pub(crate) fn empty() -> Arc<[u8]> {
        static EMPTY: LazyLock<Arc<[u8]>> = LazyLock::new(|| Arc::from(&[][..]));
        EMPTY.clone()
    }

    pub fn get(&self) -> Option<&[u8]> {
        self.0.as_deref()
    }

    /// Null reads as empty.
    pub fn bytes(&self) -> &[u8] {
        self.get().unwrap_or_default()
    }

    pub fn heap_size(&self) -> usize {
        self.get()
            .filter(|bytes| !bytes.is_empty())
            .map_or(0, |bytes| super::heap::allocation(size_of::<usize>() + bytes.len()))
    }

    pub fn is_null(&self) -> bool {
        self.0.is_none()
    }
}
