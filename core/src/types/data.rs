//! A node's value.

use std::sync::LazyLock;

use triomphe::ThinArc;

use super::error::Error;
use super::limits;

/// Bytes that are cheap to share, or null, which ZooKeeper tells apart from empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data(Option<ThinArc<(), u8>>);

impl Data {
    pub const NULL: Self = Self(None);

    /// Copies the bytes, so that a small value never keeps a large network buffer alive.
    pub fn new(bytes: Option<&[u8]>) -> Result<Self, Error> {
        Error::check_size("the value", bytes.map_or(0, <[u8]>::len), limits::DATA_BYTES)?;
        Ok(Self::of_any_size(bytes))
    }

    pub(crate) fn of_any_size(bytes: Option<&[u8]>) -> Self {
        /// Most claims have it, so they share one.
        static EMPTY: LazyLock<ThinArc<(), u8>> = LazyLock::new(|| ThinArc::from_header_and_slice((), &[]));
        Self(bytes.map(|bytes| {
            if bytes.is_empty() { EMPTY.clone() } else { ThinArc::from_header_and_slice((), bytes) }
        }))
    }

    pub fn get(&self) -> Option<&[u8]> {
        self.0.as_ref().map(|shared| &shared.slice)
    }

    /// Null reads as empty.
    pub fn bytes(&self) -> &[u8] {
        self.get().unwrap_or_default()
    }

    pub fn heap_size(&self) -> usize {
        self.get()
            .filter(|bytes| !bytes.is_empty())
            .map_or(0, |bytes| super::heap::allocation(size_of::<[usize; 2]>() + bytes.len()))
    }

    pub fn is_null(&self) -> bool {
        self.0.is_none()
    }
}
