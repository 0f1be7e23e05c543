use latchd_proto::v1::{PickRequest, Picked};
use latchd_recipes::{balancer, registry};

use super::registry::instance;
use crate::grpc::routes::Routes;
use crate::grpc::wait::{Claiming, Progress};

pub(super) fn add(routes: &mut Routes) {
    routes.hold("Balancer/Hold", "balancer", |_, request: PickRequest| {
        Ok(Claiming {
            plan: balancer::plan(registry::service_path(&request.service)?),
            patience: None,
            evaluate: Box::new(|_, committed, hold| {
                Ok(Progress::Granted(Picked {
                    hold: hold.0,
                    instance: Some(instance(balancer::picked(committed)?)),
                }))
            }),
        })
    });
}
