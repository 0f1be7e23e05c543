//! The same stream, for the crates that ask for the next version.

pub use rand_core;
pub use v3::{Error, fill, u32, u64};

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
