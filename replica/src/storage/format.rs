//! The versions of the files.

/// The log's batches and the small values still have it. What the entries may say follows the cluster's version.
pub(super) const FIRST_FORMAT: u8 = 1;

/// Files of a later format are refused.
pub(super) const NEWEST_FORMAT: u8 = latchd_core::ClusterVersion::NEWEST.0 as u8;
