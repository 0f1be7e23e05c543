//! Instances and filters in the log.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::convert::{Stores, stored};
use super::values::{Acl, Caller};
use crate::recipes::Metadata;

// Version 2.
stored!(struct Instance for crate::Instance {
    host: SmolStr,
    port: Option<u16>,
    ssl_port: Option<u16>,
    weight: u32,
    is_disabled: bool,
    metadata: Vec<(SmolStr, SmolStr)>,
    escaped: Vec<SmolStr>,
    fields: Option<Vec<(SmolStr, Range<u32>)>>,
});

stored!(enum DrainScope for crate::DrainScope { ByCaller, Registration, Id });

stored!(struct Drain for crate::recipes::Drain { by: Caller, acl: Acl, absent_since: Option<i64> });

/// What a pick wants, as values in an instance's JSON.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Filter {
    wanted: Vec<Field>,
    /// Members of version 1 pass over an instance that has it.
    drained: Field,
}

#[derive(Debug, Serialize, Deserialize)]
struct Field {
    /// The keys that lead to it, outermost first.
    keys: Vec<String>,
    json: String,
}

impl Stores<Metadata> for Filter {
    fn store(wanted: &Metadata) -> Self {
        let field = |(key, value): (&String, &String)| Field {
            keys: vec!["metadata".into(), key.clone()],
            json: serde_json::Value::from(value.as_str()).to_string(),
        };
        let drained = Field { keys: vec!["enabled".into()], json: "false".into() };
        Self { wanted: wanted.iter().map(field).collect(), drained }
    }

    fn load(self) -> Metadata {
        let label = |mut field: Field| Some((field.keys.pop()?, serde_json::from_str(&field.json).ok()?));
        self.wanted.into_iter().filter_map(label).collect()
    }
}
