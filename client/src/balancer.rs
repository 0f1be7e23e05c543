//! Spreading work over a service's instances.

use latchd_proto::v1::PickRequest;

use crate::{Guard, Instance, Result, Service};

/// An instance, and one unit of load on it. Releasing or dropping it takes the load off.
pub type Pick = Guard<Instance>;

impl Service {
    /// Picks the instance with the least load for its weight, counted over all callers. It fails
    /// with `NoInstance` if there is none.
    pub async fn pick(&self) -> Result<Pick> {
        let service = self.name.clone();
        let request = move |_| PickRequest { service: service.clone() };
        self.client.engine.hold(None, request, |picked| picked.instance.unwrap_or_default()).granted().await
    }
}
