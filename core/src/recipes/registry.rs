//! The registry: an instance is a node that holds a JSON object.
//!
//! Values are kept as their text, so that no member rewrites one in its own way.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::transaction::Transaction;
use crate::tree::Effect;
use crate::types::{Data, Error, Path};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RegistryStep {
    /// Copies the fields of one JSON object into the one that the instance holds.
    SetFields { path: Path, fields: Data },
}

impl RegistryStep {
    pub(crate) fn apply(self, tx: &mut Transaction<'_>) -> Result<Effect, Error> {
        let Self::SetFields { path, fields } = self;
        set_fields(tx, &path, &fields)
    }
}

type Object<'a> = BTreeMap<String, &'a RawValue>;

/// A value that an object may have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// The keys that lead to it, outermost first.
    pub keys: Vec<String>,
    pub json: String,
}

impl Field {
    /// It parses each object once, however many fields are asked for.
    pub(crate) fn all_in(fields: &[Self], data: &Data) -> bool {
        let mut objects = BTreeMap::<&[String], Object<'_>>::new();
        fields.iter().all(|field| {
            let found = field.keys.iter().enumerate().try_fold(data.bytes(), |json, (depth, key)| {
                let parse = || serde_json::from_slice(json).unwrap_or_default();
                let value: &RawValue =
                    objects.entry(&field.keys[..depth]).or_insert_with(parse).get(key).copied()?;
                Some(value.get().as_bytes())
            });
            found == Some(field.json.as_bytes())
        })
    }
}

fn set_fields(tx: &mut Transaction<'_>, path: &Path, fields: &Data) -> Result<Effect, Error> {
    let not_json = |_| Error::BadArgument(format!("{path} does not hold a JSON object"));
    let mut object: Object<'_> =
        serde_json::from_slice(tx.view().read(path)?.data.bytes()).map_err(not_json)?;
    object.append(&mut serde_json::from_slice(fields.bytes()).map_err(Error::malformed)?);
    let data = Data::new(Some(&serde_json::to_vec(&object).map_err(Error::malformed)?))?;
    tx.set_data(path, data, None, |_| ())
}
