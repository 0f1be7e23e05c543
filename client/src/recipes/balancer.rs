//! Spreading work over a service's instances.

use latchd_proto::v1::{PickRequest, ReportLoadRequest};

use crate::{Guard, Instance, Result, Service};

/// An instance, and one unit of load on it. Releasing or dropping it takes the load off.
pub type Pick = Guard<Instance>;

impl Service {
    /// Picks the instance with the least load for its weight, counted over all callers. It fails
    /// with `NoInstance` if there is none.
    pub async fn pick(&self) -> Result<Pick> {
        let request = PickRequest {
            service: self.name.clone(),
            matching: self.matching.clone(),
            zone: self.zone.clone(),
        };
        self.client.engine.hold(&request, |picked| picked.instance.unwrap_or_default()).granted().await
    }

    /// Tells of load that an instance has beside its picks, in the unit of one pick. It counts until the next report.
    pub async fn report_load(&self, id: impl Into<String>, load: u32) -> Result<()> {
        self.client.write(ReportLoadRequest { service: self.name.clone(), id: id.into(), load }, drop).await
    }
}
