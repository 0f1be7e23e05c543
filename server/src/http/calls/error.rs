//! A failure as an HTTP status and a body.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{ALLOW, CONTENT_TYPE};
use latchd_proto::v1::{Failure, Outcome};
use serde_json::json;
use tonic::Code;

use crate::grpc::failure;
use crate::http::refusal::challenge;

pub(super) struct CallError {
    status: StatusCode,
    failure: Failure,
}

impl CallError {
    /// For a refusal that gRPC does not have.
    pub fn new(status: StatusCode, code: Code, reason: &str, why: impl ToString) -> Self {
        Self { status, failure: failure(code, reason, Outcome::Rejected, why) }
    }
}

/// One line, as protobuf's mapping gives a `Failure`.
pub(super) fn json_of(failure: &Failure) -> String {
    let Failure { code, reason, message, .. } = failure;
    json!({"code": code, "reason": reason, "outcome": failure.outcome().as_str_name(), "message": message})
        .to_string()
}

impl From<Failure> for CallError {
    /// The statuses are those that `google.rpc.Code` names, and that gRPC's gateways use.
    fn from(failure: Failure) -> Self {
        let status = match Code::from(failure.code) {
            _ if failure.reason == "TOO_LARGE" => StatusCode::PAYLOAD_TOO_LARGE,
            Code::InvalidArgument | Code::FailedPrecondition => StatusCode::BAD_REQUEST,
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::AlreadyExists | Code::Aborted => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unimplemented => StatusCode::NOT_IMPLEMENTED,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, failure }
    }
}

impl IntoResponse for CallError {
    fn into_response(self) -> Response {
        let Self { status, failure } = self;
        let allowed = (status == StatusCode::METHOD_NOT_ALLOWED).then_some([(ALLOW, "POST")]);
        let body = ([(CONTENT_TYPE, "application/json")], json_of(&failure) + "\n");
        (status, challenge(status), allowed, body).into_response()
    }
}
