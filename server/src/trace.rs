//! Ties log lines to the caller's trace, by the W3C `traceparent` header.

use http::{HeaderMap, HeaderName, Uri};
use tracing::Span;

const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

/// A request without the header gets no span, and pays for one look-up.
pub(crate) fn span_of(uri: &Uri, headers: &HeaderMap) -> Span {
    let given = headers.get(TRACEPARENT).and_then(|value| value.to_str().ok());
    let Some(traceparent) = given.filter(|text| is_well_formed(text)) else { return Span::none() };
    // At the highest level, so that it frames the lines of whichever level is chosen.
    let span = tracing::error_span!("request", traceparent, method = uri.path());
    span.in_scope(|| tracing::info!(target: "requests", "a traced request arrived"));
    span
}

/// The version, the trace, the parent and the flags.
fn is_well_formed(text: &str) -> bool {
    text.split('-').map(str::len).eq([2, 32, 16, 2])
        && text.bytes().all(|byte| matches!(byte, b'-' | b'0'..=b'9' | b'a'..=b'f'))
}
