//! What commands read and write: values, results, files and exit statuses.

pub mod escape;
pub mod exit;
pub mod exported;
pub mod input;
pub mod output;
pub mod replacement;
