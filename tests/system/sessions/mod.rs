//! Sessions that lose their connection, and resume.

mod failures;
mod leases;
mod retries;
