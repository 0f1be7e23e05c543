//! The standard health and reflection services.

use std::sync::Arc;

use axum::Router;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_reflection::server::Builder;

use crate::Context;

pub(super) fn router(context: Arc<Context>) -> Router {
    let (reporter, health) = tonic_health::server::health_reporter();
    tokio::spawn(async move {
        let following = async {
            loop {
                reporter.set_service_status("", ServingStatus::NotServing).await;
                let link = context.replica.linked().await;
                reporter.set_service_status("", ServingStatus::Serving).await;
                link.broken().await;
            }
        };
        context.stopping.run_until_cancelled(following).await;
        reporter.set_service_status("", ServingStatus::NotServing).await;
    });
    let reflection = || {
        Builder::configure()
            .register_encoded_file_descriptor_set(latchd_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    const BUILT_IN: &str = "the descriptors were compiled with the crate";
    let routes = Routes::new(health).add_service(reflection().build_v1().expect(BUILT_IN));
    routes.add_service(reflection().build_v1alpha().expect(BUILT_IN)).into_axum_router().reset_fallback()
}
