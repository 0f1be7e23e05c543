//! The standard health and reflection services.

use std::sync::Arc;

use axum::Router;
use prost::Message;
use prost_types::FileDescriptorSet;
use tonic::codec::CompressionEncoding::{Deflate, Gzip};
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_reflection::server::Builder;

use crate::Context;

const BUILT_IN: &str = "the descriptors were compiled with the crate";

/// With the empty name, which stands for the whole server.
fn service_names() -> Vec<String> {
    let files = FileDescriptorSet::decode(latchd_proto::DESCRIPTORS).expect(BUILT_IN).file;
    let services = files.iter().flat_map(|file| &file.service);
    services.map(|service| format!("latchd.v1.{}", service.name())).chain([String::new()]).collect()
}

pub(super) fn router(context: Arc<Context>) -> Router {
    let (reporter, health) = tonic_health::server::health_reporter();
    tokio::spawn(async move {
        let names = service_names();
        let report = async |status| {
            for name in &names {
                reporter.set_service_status(name, status).await;
            }
        };
        let following = async {
            loop {
                report(ServingStatus::NotServing).await;
                let link = context.replica.linked().await;
                report(ServingStatus::Serving).await;
                link.broken().await;
            }
        };
        context.stopping.run_until_cancelled(following).await;
        report(ServingStatus::NotServing).await;
    });
    let reflection = || {
        Builder::configure()
            .register_encoded_file_descriptor_set(latchd_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            // So that grpcurl can show the details of errors.
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let health = health.accept_compressed(Gzip).accept_compressed(Deflate);
    let v1 = reflection().build_v1().expect(BUILT_IN).accept_compressed(Gzip).accept_compressed(Deflate);
    let v1alpha =
        reflection().build_v1alpha().expect(BUILT_IN).accept_compressed(Gzip).accept_compressed(Deflate);
    Routes::new(health).add_service(v1).add_service(v1alpha).into_axum_router().reset_fallback()
}
