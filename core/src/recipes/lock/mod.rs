//! Locks of every kind: the mutex, the read-write lock, the semaphore, the multi-lock and the leader latch.
//!
//! All of them are claims in a node's `WaitQueue`, which says who holds.

mod claims;
mod delay;
mod mixing;
mod step;

pub(crate) use self::claims::ClaimState;
pub use self::claims::Join;
pub(crate) use self::delay::{note_released_stand_ins, start_lock_delays};
pub(crate) use self::mixing::check_family;
pub use self::step::LockStep;
