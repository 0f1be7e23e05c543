//! Changing some fields of an instance.
//!
//! Values are kept as their text, so that no member rewrites one in its own way.

use super::instance::Object;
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

fn set_fields(tx: &mut Transaction<'_>, path: &Path, fields: &Data) -> Result<Effect, Error> {
    let not_json = |_| Error::BadArgument(format!("{path} does not hold a JSON object"));
    let mut object: Object<'_> =
        serde_json::from_slice(tx.view().read(path)?.data.bytes()).map_err(not_json)?;
    object.append(&mut serde_json::from_slice(fields.bytes()).map_err(Error::malformed)?);
    let data = Data::new(Some(&serde_json::to_vec(&object).map_err(Error::malformed)?))?;
    tx.set_data(path, data, None, |_| ())
}
