//! The part of each recipe that runs while an entry is applied: its steps, and the state that it keeps in nodes.
//!
//! A choice that depends on the state is made here, so contention never causes a retry. The `latchd-recipes` crate
//! has the other part, which turns a request into these steps and reads their result.

mod agreed_size;
mod config;
mod counter;
mod details;
mod lock;
mod queue;
mod registry;

pub(crate) use self::agreed_size::{AgreedSize, agree_on_size};
pub(crate) use self::config::ConfigState;
pub use self::config::{ConfigStep, Format, GrayRelease, Note, Revision, Schema};
pub use self::counter::{Arithmetic, CounterStep};
pub use self::details::Guard;
pub(crate) use self::details::set_details;
pub(crate) use self::lock::{ClaimState, check_family, note_released_stand_ins, start_lock_delays};
pub use self::lock::{Join, LockStep};
pub use self::queue::QueueStep;
pub(crate) use self::queue::make_ready;
pub use self::registry::{
    AddressKind, BalancerStep, DrainScope, Instance, InstanceLoad, Metadata, RegistryStep, StatusStep, ZONE,
};
pub(crate) use self::registry::{
    Decoded, Drain, Drains, Service, cost_of_indexing, cost_of_pick, cost_of_pick_in_zone, end_pick,
    follow_all_drained_instances, follow_drained_instances, index_all_services, index_services, is_service,
    keep_drained,
};
