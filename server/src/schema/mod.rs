//! Validates configs' values before they are logged, whichever protocol writes them.
//!
//! All of it but `needs_validation` is long work, for a background thread. Apply only checks that a
//! verdict is about the present schema.

mod cost;
mod document;
mod rules;
mod writes;

pub(crate) use self::document::{format_named, name_of_format};
pub(crate) use self::writes::{check_declaration, needs_validation, validate, writes_config};
