//! The metrics of xDS.

use metrics::{counter, describe_counter, describe_gauge, gauge};

use super::resources::Kind;

const STREAMS: &str = "latchd_xds_streams";
pub(super) const RESPONSES: &str = "latchd_xds_responses_total";
pub(super) const REJECTIONS: &str = "latchd_xds_rejections_total";
pub(super) const DENIALS: &str = "latchd_xds_denials_total";
pub(super) const ENCODINGS: &str = "latchd_xds_encodings_total";
pub(super) const CACHE_BYTES: &str = "latchd_xds_cache_bytes";

pub(super) fn describe() {
    describe_gauge!(STREAMS, "Open xDS streams.");
    describe_counter!(RESPONSES, "xDS responses sent, by type.");
    describe_counter!(REJECTIONS, "xDS responses that a client rejected, by type.");
    describe_counter!(DENIALS, "xDS resources sent empty because the client may not read them.");
    describe_counter!(ENCODINGS, "Encodings of endpoints and of the list of clusters, which streams share.");
    describe_gauge!(CACHE_BYTES, "Memory held for those encodings.");
    // Prometheus sees no increase in a series that starts above 0.
    counter!(DENIALS).increment(0);
    for kind in Kind::ALL {
        counter!(REJECTIONS, "type" => kind.label()).increment(0);
    }
}

/// Counts a stream until it is dropped.
pub(super) struct OpenStream(());

impl OpenStream {
    pub fn count() -> Self {
        gauge!(STREAMS).increment(1);
        Self(())
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        gauge!(STREAMS).decrement(1);
    }
}
