//! One failure in its two forms: a message on the pipeline, and the status of a typed call.

use tonic::metadata::MetadataMap;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::v1::{Failure, Outcome};

const REASON: &str = "latchd-reason";
const OUTCOME: &str = "latchd-outcome";

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        let outcome = failure.outcome().as_str_name();
        let mut trailers = MetadataMap::new();
        for (key, value) in [(REASON, failure.reason.as_str()), (OUTCOME, outcome)] {
            if let Ok(value) = value.parse() {
                trailers.insert(key, value);
            }
        }
        let details = ErrorDetails::with_error_info(
            failure.reason,
            "latchd",
            [("outcome".to_owned(), outcome.to_owned())],
        );
        Status::with_error_details_and_metadata(Code::from(failure.code), failure.message, details, trailers)
    }
}

impl From<Status> for Failure {
    /// A status that no latchd wrote comes from the transport, which cannot know the outcome.
    fn from(status: Status) -> Self {
        let trailer = |key| status.metadata().get(key).and_then(|value| value.to_str().ok());
        Self {
            code: status.code().into(),
            reason: trailer(REASON).unwrap_or("CONNECTION_LOST").to_owned(),
            outcome: trailer(OUTCOME).and_then(Outcome::from_str_name).unwrap_or(Outcome::Unknown).into(),
            message: status.message().to_owned(),
        }
    }
}
