//! gRPC: the pipeline, Hold calls and typed calls.
//!
//! Each method has one handler, in `services`. A handler is run for a [`call::Call`] and answers into
//! a [`channel::Channel`], whether the call came on the pipeline, as a typed call or as a Hold call.

mod call;
mod channel;
mod convert;
mod encodings;
mod failure;
mod fan_out;
mod feed;
mod followers;
mod health;
mod hold_call;
mod hold_metrics;
mod later;
mod leased_call;
mod listing;
mod opening;
mod outbox;
mod paging;
mod payload;
mod pipeline;
mod reading;
mod route;
mod routes;
mod services;
mod session_messages;
mod subscription;
mod transport;
mod typed;
mod unary;
mod wait;
mod xds;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn;
use latchd_core::Caller;
use latchd_recipes::registry;

pub(crate) use self::failure::{IntoFailure, failure};
pub(crate) use self::services::cluster_status;
pub(crate) use self::transport::{
    EncodedMessage, STREAM_WINDOW, is_grpc, media_type, read_batch, request_of,
};
use crate::Context;

/// The standard health, reflection and xDS services.
pub(crate) fn standard_services(context: Arc<Context>) -> Router {
    let services = health::router(context.clone()).merge(xds::router(context));
    services.route_layer(from_fn(transport::refuse_other_protocols))
}

/// latchd's own services. They take every request for gRPC.
pub(crate) fn own_services(context: Arc<Context>) -> Router {
    let mut routes = routes::Routes::new(context);
    services::add(&mut routes);
    routes.into_router()
}

/// Call it before each scrape.
pub(crate) fn publish_gauges(context: &Context) {
    let state = context.replica.read(|view| view.state().clone());
    let counts = registry::counts(state.view(&Caller::SERVER));
    for (name, help, count) in [
        ("latchd_service_instances", "Registered instances of all services.", counts.instances),
        ("latchd_unhealthy_instances", "Registered instances whose checks fail.", counts.unhealthy),
        ("latchd_lasting_drains", "Drains that outlast their instances' sessions.", counts.lasting_drains),
    ] {
        metrics::describe_gauge!(name, help);
        metrics::gauge!(name).set(count as f64);
    }
}
