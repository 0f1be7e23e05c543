//! xDS: the Aggregated Discovery Service, in its state-of-the-world form, for stock gRPC clients and Envoy.
//!
//! A service's listener, route and cluster follow from its name alone, so they exist before it does and tell
//! nothing of the tree. Only its endpoints and the list of all clusters are read from there. For each, the
//! `catalog` keeps one `snapshot`, however many streams follow it, and a snapshot keeps one encoding for all
//! who see the same.

mod cache;
mod catalog;
mod endpoints;
mod message;
mod monitoring;
mod request;
mod resources;
mod snapshot;
mod stream;
mod subscriptions;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::routing::post;
use latchd_proto::v1::Outcome;
use tonic::Code;

use self::catalog::Catalog;
use super::failure::failure;
use super::transport::or_refuse;
use crate::Context;

const SERVICE: &str = "/envoy.service.discovery.v3.AggregatedDiscoveryService";

pub(super) fn router(context: Arc<Context>) -> Router {
    monitoring::describe();
    let catalog = Catalog::new(&context);
    let serve = async move |request: Request| or_refuse(stream::open(context, catalog, request).await);
    let refuse_delta = async || {
        let why = "latchd serves state-of-the-world xDS: set api_type to GRPC, not DELTA_GRPC";
        or_refuse(Err(failure(Code::Unimplemented, "BAD_ARGUMENT", Outcome::Rejected, why)))
    };
    Router::new()
        .route(&format!("{SERVICE}/StreamAggregatedResources"), post(serve))
        .route(&format!("{SERVICE}/DeltaAggregatedResources"), post(refuse_delta))
}
