//! The registry and the balancer. An instance is the node `/services/NAME/ID`, and holds a JSON object.
//!
//! The member that takes a write decodes that for the log, and each member indexes it in the service's node. So a
//! pick, a list and a DNS answer parse nothing, and look at little more than they return. The indexes follow from the
//! tree, and are not in snapshots.

mod addresses;
mod balancer;
mod drains;
mod fields;
mod instance;
mod labels;
mod load;
mod names;
mod pool;
mod service;
mod status;
mod zones;

pub use self::addresses::AddressKind;
pub use self::balancer::BalancerStep;
pub(crate) use self::balancer::{cost_of_pick, cost_of_pick_in_zone, end_pick};
pub(crate) use self::drains::{Drain, Drains, follow_all_drained_instances, follow_drained_instances};
pub use self::fields::RegistryStep;
pub(crate) use self::instance::Decoded;
pub use self::instance::{Instance, Metadata, ZONE};
pub use self::load::InstanceLoad;
pub(crate) use self::service::{Service, cost_of_indexing, index_all_services, index_services, is_service};
pub(crate) use self::status::keep_drained;
pub use self::status::{DrainScope, StatusStep};
