//! The registry and the balancer. An instance is the node `/services/NAME/ID`, and holds a JSON object.
//!
//! That is decoded when it is written, and indexed in the service's node. So a pick, a list and a DNS answer parse
//! nothing, and look at little more than they return. The indexes follow from the tree, and are not stored.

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
pub use self::balancer::{BalancerStep, Field};
pub(crate) use self::balancer::{cost_of_pick, end_pick};
pub use self::fields::RegistryStep;
pub use self::instance::{Instance, Metadata};
pub use self::load::InstanceLoad;
pub(crate) use self::service::{Service, cost_of_decoding, index_all_services, index_new_services};
