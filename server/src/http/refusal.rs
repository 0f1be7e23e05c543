//! Errors as HTTP replies.

use axum::response::{IntoResponse, Response};
use http::header::WWW_AUTHENTICATE;
use http::{HeaderName, StatusCode};
use latchd_core::Error;

use crate::AccessError;

pub(super) struct Refusal(pub StatusCode, pub String);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::NoNode(_) | Error::NoRevision { .. } => StatusCode::NOT_FOUND,
            Error::NoAuth { .. } => StatusCode::FORBIDDEN,
            Error::NotReady(_) | Error::NoQuorum => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self(status, error.to_string())
    }
}

impl From<AccessError> for Refusal {
    fn from(error: AccessError) -> Self {
        let status = match error {
            AccessError::TooManyFailures => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::UNAUTHORIZED,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, why) = self;
        (status, challenge(status), why + "\n").into_response()
    }
}

/// The header that asks for a login, if the status needs it.
pub(super) fn challenge(status: StatusCode) -> Option<[(HeaderName, &'static str); 1]> {
    (status == StatusCode::UNAUTHORIZED)
        .then_some([(WWW_AUTHENTICATE, r#"Basic realm="latchd", charset="UTF-8""#)])
}
