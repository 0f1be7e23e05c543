//! Changing some fields of an instance.
//!
//! Values are kept as their text, so that no member rewrites one in its own way.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::instance::{Decoded, Fields, Instance};
use super::service::index_services;
use crate::transaction::Transaction;
use crate::tree::Effect;
use crate::types::{Data, Error, Path, Permissions};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RegistryStep {
    /// Copies the fields of one JSON object into the one that the instance holds.
    SetFields { path: Path, fields: Data },
}

impl RegistryStep {
    /// `decoded` is what the fields say, if the log has that.
    pub(crate) fn apply(self, tx: &mut Transaction<'_>, decoded: Option<Instance>) -> Result<Effect, Error> {
        let Self::SetFields { path, fields } = self;
        let changes =
            Decoded { instance: &decoded.unwrap_or_else(|| Instance::decode(&fields)), data: &fields };
        tx.view().read(&path)?;
        let (json, instance) = merge(indexed(tx, &path)?, changes).ok_or_else(|| no_object(&path))?;
        let data = Data::new(Some(&json))?;
        tx.view().access(&path, Permissions::WRITE)?;
        write(tx, &path, data, &instance)
    }
}

fn no_object(path: &Path) -> Error {
    Error::BadArgument(format!("{path} does not hold a JSON object"))
}

/// It checks no ACL.
pub(super) fn indexed<'a>(tx: &'a Transaction<'_>, path: &Path) -> Result<Decoded<'a>, Error> {
    let found = path.split().and_then(|(service, id)| {
        let service = tx.tree.get(service)?;
        Some(Decoded { data: &service.child(id)?.data, instance: service.instance(id)?.0 })
    });
    found.filter(|found| found.instance.fields.is_some()).ok_or_else(|| no_object(path))
}

/// It checks no ACL.
pub(super) fn write(
    tx: &mut Transaction<'_>,
    path: &Path,
    data: Data,
    instance: &Instance,
) -> Result<Effect, Error> {
    let first_event = tx.events.len();
    let effect = tx.write_data(path, data.clone(), None, |_| ())?;
    index_services(tx.tree, &tx.events[first_event..], Some(Decoded { data: &data, instance }));
    Ok(effect)
}

pub(super) fn values_of(Decoded { data, instance }: Decoded<'_>) -> Option<BTreeMap<&SmolStr, &[u8]>> {
    let fields = instance.fields.as_ref()?.iter();
    fields.map(|(key, span)| Some((key, data.bytes().get(span.start as usize..span.end as usize)?))).collect()
}

/// A JSON object of these values, and where it has each.
pub(super) fn assemble(values: BTreeMap<&SmolStr, &[u8]>) -> (Vec<u8>, Fields) {
    let mut json = b"{".to_vec();
    let mut fields = Vec::with_capacity(values.len());
    for (key, value) in values {
        json.extend((!fields.is_empty()).then_some(b','));
        serde_json::to_writer(&mut json, key).expect("a string can be written to memory");
        json.push(b':');
        fields.push((key.clone(), json.len() as u32..(json.len() + value.len()) as u32));
        json.extend(value);
    }
    json.push(b'}');
    (json, fields)
}

/// `None` unless both are objects.
fn merge(old: Decoded<'_>, changes: Decoded<'_>) -> Option<(Vec<u8>, Instance)> {
    let changed = values_of(changes)?;
    let mut values = values_of(old)?;
    values.extend(&changed);
    let (json, fields) = assemble(values);
    let giving = |key| if changed.contains_key(&SmolStr::new_static(key)) { changes } else { old }.instance;
    let instance = Instance {
        host: giving("address").host.clone(),
        port: giving("port").port,
        ssl_port: giving("sslPort").ssl_port,
        weight: giving("weight").weight,
        is_disabled: giving("enabled").is_disabled,
        metadata: giving("metadata").metadata.clone(),
        escaped: giving("metadata").escaped.clone(),
        fields: Some(fields),
    };
    Some((json, instance))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;
    use serde_json::value::RawValue;

    use super::*;

    const KEYS: &[&str] =
        &["address", "port", "sslPort", "weight", "enabled", "metadata", r"p\u006frt", r"\n"];
    const VALUES: &[&str] = &["0", " 80 ", "1.50", "false", "null", r#""a""#, r#"{"z": "\u0061", "y": "b"}"#];

    fn object() -> impl Strategy<Value = Data> {
        let field = (select(KEYS), select(VALUES)).prop_map(|(key, value)| format!(r#""{key}":{value}"#));
        prop::collection::vec(field, 0..8)
            .prop_map(|fields| Data::new(Some(format!("{{{}}}", fields.join(", ")).as_bytes())).unwrap())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_merge_is_what_parsing_both_would_give(old in object(), changes in object()) {
            let [first, second] = [&old, &changes].map(Instance::decode);
            let (json, instance) =
                merge(Decoded { data: &old, instance: &first }, Decoded { data: &changes, instance: &second }).unwrap();
            let parsed: BTreeMap<String, &RawValue> = [&old, &changes]
                .into_iter()
                .flat_map(|data| serde_json::from_slice::<BTreeMap<_, _>>(data.bytes()).unwrap())
                .collect();
            prop_assert_eq!(&json, &serde_json::to_vec(&parsed).unwrap());
            prop_assert_eq!(instance, Instance::decode(&Data::new(Some(&json)).unwrap()));
        }
    }
}
