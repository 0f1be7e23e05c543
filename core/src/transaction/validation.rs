//! Keeps a value that does not fit a node's schema out of it, without parsing anything.
//!
//! The member that takes a write validates the value, and logs its verdict with the step. That counts only
//! if the schema is still the same when the step is applied.

use super::context::{Transaction, Validation};
use crate::tree::Node;
use crate::types::{Error, Path, Zxid};

fn schema_of(node: &Node) -> Option<Zxid> {
    node.extensions().find_map(|extension| extension.schema_zxid())
}

impl Transaction<'_> {
    /// Runs a step that writes one value, which has this verdict.
    pub fn with_validation<T>(
        &mut self,
        verdict: Option<Validation>,
        step: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.validation = verdict;
        let result = step(self);
        self.validation = None;
        result
    }

    /// Comes before the node is given a value.
    pub fn check_validated(&self, path: &Path, node: &Node) -> Result<(), Error> {
        let Some(present) = schema_of(node) else { return Ok(()) };
        match self.validation.as_ref().filter(|validation| validation.schema == present) {
            Some(Validation { fault: None, .. }) => Ok(()),
            Some(Validation { fault: Some(fault), .. }) => Err(Error::BadValue(format!("{path}: {fault}"))),
            None => Err(Error::SchemaRace(path.clone())),
        }
    }
}

/// Otherwise a delete and a create would replace the value with any other.
pub(super) fn check_has_no_schema(path: &Path, node: &Node) -> Result<(), Error> {
    match schema_of(node) {
        Some(_) => Err(Error::BadArgument(format!(
            "{path} has a schema: delete it as a config, or remove the schema first"
        ))),
        None => Ok(()),
    }
}
