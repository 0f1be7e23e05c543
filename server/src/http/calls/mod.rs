//! Calls in JSON. Each is turned into a typed gRPC call by its method's descriptor, and runs the same
//! handler.

mod client;
mod error;
mod request;
mod response;

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use http::request::Parts;
use http::{Method, StatusCode};
use prost_reflect::{DescriptorPool, MethodDescriptor};
use tonic::Code;

use self::client::Client;
use self::error::CallError;
use super::guard;
use super::refusal::Refusal;
use crate::grpc::{self, IntoFailure};
use crate::{AccessError, Context};

/// Built by the first call, so that a member that gets none does not pay for it.
static DESCRIPTORS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(latchd_proto::DESCRIPTORS).expect("the descriptors were compiled with the crate")
});

/// latchd's own services, in gRPC and in JSON, apart from any port. Each request needs a
/// [`Remote`](crate::Remote).
pub fn services(context: Arc<Context>) -> Router {
    grpc::own_services(context.clone())
        // So that a call in JSON is told of an unknown method in JSON.
        .route("/latchd.v1.{service}/{method}", any(StatusCode::NOT_FOUND))
        .route_layer(from_fn_with_state(context, serve))
}

async fn serve(State(context): State<Arc<Context>>, request: Request, next: Next) -> Response {
    if grpc::is_grpc(&request) {
        return next.run(request).await;
    }
    // Boxed, so that gRPC's calls do not pay for its size.
    (guard::HEADERS, Box::pin(call(&context, request, next)).await).into_response()
}

async fn call(context: &Context, request: Request, next: Next) -> Result<Response, CallError> {
    let (head, body) = request.into_parts();
    keep_other_sites_out(context, &head)?;
    // The handler checks this too, but a stranger's JSON is not worth parsing.
    context.access.caller_of_request(&head).map_err(AccessError::into_failure)?;
    let method = method_at(head.uri.path())?;
    let client = Client::of(context, &head);
    let message = request::read(&client, body, method.input(), context.settings.limits.handshake).await?;
    let answer = next.run(grpc::request_of(head, message)).await;
    if method.is_server_streaming() {
        response::events(client, answer, method.output()).await
    } else {
        response::single(&client, answer, method.output()).await
    }
}

/// A browser sends JSON to another origin only after a preflight, which is never approved. That alone would
/// not stop a site that points its own name at this member.
fn keep_other_sites_out(context: &Context, head: &Parts) -> Result<(), CallError> {
    guard::check_host(context, head).map_err(|Refusal(status, why)| {
        CallError::new(status, Code::PermissionDenied, "UNKNOWN_HOST", why)
    })?;
    if guard::is_cross_origin(head) {
        let why = "a page of another origin may not make calls";
        return Err(CallError::new(StatusCode::FORBIDDEN, Code::PermissionDenied, "CROSS_ORIGIN", why));
    }
    if head.method != Method::POST {
        let why = "a call is a POST";
        return Err(CallError::new(StatusCode::METHOD_NOT_ALLOWED, Code::Unimplemented, "NO_METHOD", why));
    }
    if !grpc::media_type(&head.headers).is_some_and(|kind| kind.eq_ignore_ascii_case("application/json")) {
        let why = "a call has the content type application/json, or application/grpc over HTTP/2";
        return Err(CallError::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Code::Unimplemented,
            "BAD_ENCODING",
            why,
        ));
    }
    Ok(())
}

fn method_at(path: &str) -> Result<MethodDescriptor, CallError> {
    let found = path.trim_start_matches('/').split_once('/').and_then(|(service, name)| {
        DESCRIPTORS.get_service_by_name(service)?.methods().find(|method| method.name() == name)
    });
    let why = match found {
        Some(method) if !method.is_client_streaming() => return Ok(method),
        Some(_) => format!("{path} takes a stream of requests, which needs gRPC"),
        None => format!("there is no method {path}"),
    };
    Err(CallError::new(StatusCode::NOT_FOUND, Code::Unimplemented, "NO_METHOD", why))
}
