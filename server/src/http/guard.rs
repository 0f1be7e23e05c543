//! Who may see a page, and what a browser may do with it.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;
use http::{StatusCode, Uri};
use latchd_core::{Caller, Error};
use serde::Serialize;
use tracing::Instrument;

use super::refusal::Refusal;
use crate::settings::host_name;
use crate::share::Share;
use crate::{Context, Endpoint, trace};

pub(super) const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

/// A caller who has been let in.
#[derive(Clone)]
pub(super) struct Visitor {
    pub context: Arc<Context>,
    pub caller: Arc<Caller>,
    share: Share,
}

impl Visitor {
    /// Answers with JSON that is built in the background, from a copy of this member's state. `weight` is about how
    /// many items that goes through.
    pub async fn read<T: Serialize>(
        self,
        weight: usize,
        read: impl FnOnce(&latchd_core::State, &Caller) -> Result<T, Error> + Send + 'static,
    ) -> Result<Response, Refusal> {
        let Self { context, caller, share } = self;
        let build = move || {
            let state = context.replica.read(|view| view.state().clone());
            Ok(Json(read(&state, &caller)?).into_response())
        };
        share.in_background(weight, build).await
    }
}

pub(super) async fn admit(State(context): State<Arc<Context>>, request: Request, next: Next) -> Response {
    let span = trace::span_of(request.uri(), request.headers());
    let answer = async {
        let (mut parts, body) = request.into_parts();
        check_host(&context, &parts)?;
        let caller = context.access.caller_of_request(&parts)?;
        let share = parts.extensions.remove().expect("the listener gives every request its share");
        parts.extensions.insert(Visitor { context, caller, share });
        Ok::<_, Refusal>(next.run(Request::from_parts(parts, body)).await)
    };
    (HEADERS, answer.instrument(span).await).into_response()
}

/// Another site can point a name of its own at this member, and a browser then takes the two for one
/// site. That name is in the request, so only known names are served.
pub(super) fn check_host(context: &Context, request: &Parts) -> Result<(), Refusal> {
    // Browsers always name a host.
    let Some(authority) = authority_of(request) else { return Ok(()) };
    let host = authority.as_ref().map_or("", |authority| authority.host().trim_end_matches('.'));
    if host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || is_own_name(context, host) {
        return Ok(());
    }
    let why = format!("this member does not know the name {host:?}: add it to --http-hosts");
    Err(Refusal(StatusCode::MISDIRECTED_REQUEST, why))
}

/// `None` if the request names no host, and `Some(None)` if the name is malformed.
fn authority_of(request: &Parts) -> Option<Option<Authority>> {
    let in_header = request.headers.get(HOST).map(|host| Authority::try_from(host.as_bytes()).ok());
    request.uri.authority().cloned().map(Some).or(in_header)
}

/// Whether a browser says that a page of another origin made the request. It sends `sec-fetch-site` only to
/// loopback or over TLS, but that stays right behind a proxy that rewrites the host.
pub(super) fn is_cross_origin(request: &Parts) -> bool {
    match (request.headers.get("sec-fetch-site"), request.headers.get(ORIGIN)) {
        (Some(site), _) => site != "same-origin" && site != "none",
        (None, Some(origin)) => {
            let theirs = Uri::try_from(origin.as_bytes()).ok().and_then(|uri| uri.into_parts().authority);
            theirs.is_none() || theirs != authority_of(request).flatten()
        }
        (None, None) => false,
    }
}

fn is_own_name(context: &Context, host: &str) -> bool {
    let matches = |name: &str| !host.is_empty() && name.trim_end_matches('.').eq_ignore_ascii_case(host);
    let settings = &context.settings;
    let ports = &context.settings.ports;
    let mut endpoints = [&ports.client].into_iter().chain(&ports.secure).chain(&ports.advertise);
    matches("localhost")
        || settings.http_hosts.iter().any(|name| name == "*" || matches(name))
        || endpoints.any(|Endpoint { host, .. }| matches(host))
        || ports.own_host.as_deref().is_some_and(matches)
        || matches(&host_name())
}
