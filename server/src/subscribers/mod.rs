//! Who subscribes to each config, and what they have applied.
//!
//! None of it is logged. Each member keeps a `roll` of its subscribers, and `gather` asks all members.

mod gather;
mod messages;
mod progress;
mod roll;

pub(crate) use self::gather::Subscribers;
pub(crate) use self::messages::{Acknowledgement, Target};
pub(crate) use self::roll::{Entry, LEAST_GRACE, number_of};
