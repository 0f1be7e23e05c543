//! HTTP: calls in JSON, probes, metrics, the dashboard and Prometheus's discovery.

mod activity;
mod api;
mod calls;
mod discovery;
mod guard;
mod monitoring;
mod refusal;

use std::sync::Arc;

use axum::response::Redirect;
use axum::routing::get;
use axum::{Extension, Router, middleware};
use http::header::CONTENT_TYPE;

pub(crate) use self::activity::Activity;
pub use self::calls::services;
use self::guard::Visitor;
pub(crate) use self::monitoring::{install_recorder, keep_recorder_small, monitoring};
use self::refusal::Refusal;
use crate::{AccessError, Context};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 9] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/main.js", SCRIPT, include_str!("page/main.js")),
    ("/parts.js", SCRIPT, include_str!("page/parts.js")),
    ("/overview.js", SCRIPT, include_str!("page/overview.js")),
    ("/lists.js", SCRIPT, include_str!("page/lists.js")),
    ("/configs.js", SCRIPT, include_str!("page/configs.js")),
    ("/tree.js", SCRIPT, include_str!("page/tree.js")),
];

/// All that shows the tree, and so obeys ACLs and keeps other sites out.
pub(crate) fn pages(context: Arc<Context>, activity: Arc<Activity>) -> Router {
    let files = FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        router.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)))
    });
    files
        .nest("/api", api::router().layer(Extension(activity)))
        .route("/login", get(log_in))
        .route("/sd/prometheus", get(discovery::targets))
        .route_layer(middleware::from_fn_with_state(context, guard::admit))
}

/// Has the browser ask for a login, which it then sends with every request.
async fn log_in(Extension(visitor): Extension<Visitor>) -> Result<Redirect, Refusal> {
    if visitor.caller.identities.is_empty() {
        Err(AccessError::Anonymous.into())
    } else {
        Ok(Redirect::to("./"))
    }
}
