//! Probes and metrics.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Extension, Router};
use metrics::{counter, describe_counter, describe_gauge};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use crate::Context;
use crate::request_metrics::SECONDS_BUCKETS;
use crate::share::{LARGE, Share};

const UPKEEP_EVERY: Duration = Duration::from_secs(2);

/// A process has one recorder, which servers started in it share. A program that embeds a server
/// and has installed its own keeps that one.
static RECORDER: LazyLock<PrometheusHandle> = LazyLock::new(|| {
    let builder = PrometheusBuilder::new().set_buckets(&SECONDS_BUCKETS).expect("there are buckets");
    let recorder = builder.build_recorder();
    let handle = recorder.handle();
    let _ = metrics::set_global_recorder(recorder);
    describe_gauge!("latchd_connections", "Open client connections.");
    describe_counter!("latchd_connections_refused_total", "Connections refused or cut off, by reason.");
    describe_counter!("latchd_failed_logins_total", "Logins with a wrong user or password.");
    describe_counter!("latchd_slow_readers_total", "gRPC streams cut off because their caller fell behind.");
    // Prometheus sees no increase in a series that starts above 0.
    counter!("latchd_connections_refused_total", "reason" => "limit").increment(0);
    counter!("latchd_failed_logins_total").increment(0);
    counter!("latchd_slow_readers_total").increment(0);
    describe_counter!("latchd_limit_refusals_total", "Requests refused at a limit, by its kind.");
    handle
});

/// Metrics that are registered before this call are lost.
pub(crate) fn install_recorder() {
    LazyLock::force(&RECORDER);
}

/// Histograms keep their samples until this folds them in, whether or not anyone scrapes.
pub(crate) async fn keep_recorder_small() {
    loop {
        tokio::time::sleep(UPKEEP_EVERY).await;
        RECORDER.run_upkeep();
    }
}

/// What needs no login, and may have a port of its own.
pub(crate) fn monitoring(context: Arc<Context>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(context)
}

async fn ready(State(context): State<Arc<Context>>) -> (StatusCode, String) {
    match context.replica.link() {
        Ok(_) if context.stopping.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n".into()),
        Ok(_) => (StatusCode::OK, "ready\n".into()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
    }
}

async fn metrics(State(context): State<Arc<Context>>, share: Option<Extension<Share>>) -> impl IntoResponse {
    let share = share.map_or_else(|| context.processors.share(), |Extension(share)| share);
    let render = move || {
        context.replica.publish_gauges();
        context.publish_limit_gauges();
        crate::grpc::publish_gauges(&context);
        format!("{}{}", RECORDER.render(), context.requests)
    };
    let text = share.in_background(LARGE, render).await;
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}
