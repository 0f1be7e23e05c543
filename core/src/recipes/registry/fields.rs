//! Changing some fields of an instance.
//!
//! Values are kept as their text, so that no member rewrites one in its own way.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::instance::{Decoded, Instance};
use super::service::index_services;
use crate::transaction::Transaction;
use crate::tree::Effect;
use crate::types::{Data, Error, Path};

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
        let data = &tx.view().read(&path)?.data;
        let indexed = path.split().and_then(|(service, id)| tx.tree.get(service)?.instance(id));
        let merged = indexed.and_then(|(instance, _)| merge(Decoded { data, instance }, changes));
        let (json, instance) =
            merged.ok_or_else(|| Error::BadArgument(format!("{path} does not hold a JSON object")))?;
        let data = Data::new(Some(&json))?;
        let first_event = tx.events.len();
        let effect = tx.set_data(&path, data.clone(), None, |_| ())?;
        index_services(
            tx.tree,
            &tx.events[first_event..],
            Some(Decoded { data: &data, instance: &instance }),
        );
        Ok(effect)
    }
}

fn values_of(Decoded { data, instance }: Decoded<'_>) -> Option<BTreeMap<&SmolStr, &[u8]>> {
    let fields = instance.fields.as_ref()?.iter();
    fields.map(|(key, span)| Some((key, data.bytes().get(span.start as usize..span.end as usize)?))).collect()
}

/// `None` unless both are objects.
fn merge(old: Decoded<'_>, changes: Decoded<'_>) -> Option<(Vec<u8>, Instance)> {
    let changed = values_of(changes)?;
    let mut values = values_of(old)?;
    values.extend(&changed);
    let mut json = b"{".to_vec();
    let mut fields = Vec::with_capacity(values.len());
    for (key, value) in values {
        json.extend((!fields.is_empty()).then_some(b','));
        serde_json::to_writer(&mut json, key).ok()?;
        json.push(b':');
        fields.push((key.clone(), json.len() as u32..(json.len() + value.len()) as u32));
        json.extend(value);
    }
    json.push(b'}');
    let giving = |key| if changed.contains_key(&SmolStr::new_static(key)) { changes } else { old }.instance;
    let instance = Instance {
        host: giving("address").host.clone(),
        port: giving("port").port,
        ssl_port: giving("sslPort").ssl_port,
        weight: giving("weight").weight,
        is_draining: giving("enabled").is_draining,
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
