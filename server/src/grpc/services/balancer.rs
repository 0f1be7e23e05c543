use latchd_core::Committed;
use latchd_proto::v1::{PickRequest, Picked, ReportLoadRequest, ReportLoadResponse};
use latchd_recipes::balancer::{self, Pick};
use latchd_recipes::registry;

use super::registry::{instance, instance_path};
use crate::grpc::routes::Routes;
use crate::grpc::wait::Acquire;

pub(super) fn add(routes: &mut Routes) {
    routes.hold("Balancer/Hold", "balancer", |_, PickRequest { service, matching, zone }| {
        let recipe = Pick { service: registry::service_path(&service)?, matching, zone };
        Ok(Acquire {
            recipe,
            wait_ms: None,
            reply: |picked, hold| Picked { hold: hold.0, instance: Some(instance(picked)) },
        })
    });
    routes.write(|_, ReportLoadRequest { service, id, load }| {
        Ok((balancer::report(instance_path(&service, &id)?, load), |_: &Committed| ReportLoadResponse {}))
    });
}
