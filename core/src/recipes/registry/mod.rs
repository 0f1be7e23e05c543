//! The registry and the balancer. An instance is the node `/services/NAME/ID`, and holds a JSON object.
//!
//! The member that takes a write decodes that for the log, and each member indexes it in the service's node. So a
//! pick, a list and a DNS answer parse nothing, and look at little more than they return. The indexes follow from the
//! tree, and are not in snapshots.

mod addresses;
mod balancer;
mod fields;
mod instance;
mod labels;
mod load;
mod names;
mod pool;
mod service;

pub use self::addresses::AddressKind;
pub use self::balancer::BalancerStep;
pub(crate) use self::balancer::{cost_of_pick, end_pick};
pub use self::fields::RegistryStep;
pub(crate) use self::instance::Decoded;
pub use self::instance::{Instance, Metadata};
pub use self::load::InstanceLoad;
pub(crate) use self::service::{Service, cost_of_indexing, index_all_services, index_services, is_service};
