//! Stands in for the operating system's randomness, so that `rand` and `uuid` follow the seed.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};

pub use rand_core;

thread_local! {
    /// The seed, and how much has been drawn.
    static STREAM: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

pub fn seed_this_thread(seed: u64) {
    STREAM.set((seed, 0));
}

pub fn u64() -> Result<u64, Error> {
    let ((seed, drawn), mut hasher) = (STREAM.get(), DefaultHasher::new());
    STREAM.set((seed, drawn + 1));
    (seed, drawn).hash(&mut hasher);
    Ok(hasher.finish())
}

pub fn u32() -> Result<u32, Error> {
    Ok(u64()? as u32)
}

pub fn fill(bytes: &mut [u8]) -> Result<(), Error> {
    for chunk in bytes.chunks_mut(8) {
        chunk.copy_from_slice(&u64()?.to_le_bytes()[..chunk.len()]);
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {}

impl Error {
    pub fn raw_os_error(self) -> Option<i32> {
        match self {}
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {}
    }
}

impl std::error::Error for Error {}

#[derive(Clone, Copy, Debug, Default)]
pub struct SysRng;

impl rand_core::TryRng for SysRng {
    type Error = Error;

    fn try_next_u32(&mut self) -> Result<u32, Error> {
        u32()
    }

    fn try_next_u64(&mut self) -> Result<u64, Error> {
        u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
        fill(bytes)
    }
}

impl rand_core::TryCryptoRng for SysRng {}
