//! What an instance's JSON says.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::types::{Data, heap};

pub type Metadata = BTreeMap<String, String>;
pub(super) type Object<'a> = BTreeMap<String, &'a RawValue>;

/// The fields of Curator's `ServiceInstance` that latchd reads, and its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// The host and the port. A node that lacks them is no instance, and is not listed.
    pub address: Option<(SmolStr, u16)>,
    /// At least 1.
    pub weight: u32,
    /// It gets no new work.
    pub is_draining: bool,
    /// In order of key.
    metadata: Box<[(SmolStr, SmolStr)]>,
    /// The keys whose values are written with needless escapes.
    escaped: Box<[SmolStr]>,
}

fn field<'a, T: Deserialize<'a>>(object: &Object<'a>, key: &str) -> Option<T> {
    serde_json::from_str(object.get(key)?.get()).ok()
}

impl Instance {
    /// What is missing, or has another type, is left out.
    pub fn decode(data: &Data) -> Self {
        let object: Object<'_> = serde_json::from_slice(data.bytes()).unwrap_or_default();
        let mut metadata = Vec::new();
        let mut escaped = Vec::new();
        for (key, json) in field::<Object<'_>>(&object, "metadata").unwrap_or_default() {
            let Ok(value) = serde_json::from_str::<SmolStr>(json.get()) else { continue };
            if json.get().contains('\\')
                && serde_json::to_string(&value).is_ok_and(|plain| plain != json.get())
            {
                escaped.push(SmolStr::new(&key));
            }
            metadata.push((key.into(), value));
        }
        let port = field(&object, "port").or_else(|| field(&object, "sslPort"));
        Self {
            address: port.map(|port| (field(&object, "address").unwrap_or_default(), port)),
            weight: field(&object, "weight").unwrap_or(1).max(1),
            is_draining: field(&object, "enabled") == Some(false),
            metadata: metadata.into(),
            escaped: escaped.into(),
        }
    }

    /// In order of key.
    pub fn metadata(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.metadata.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn matches(&self, wanted: &Metadata) -> bool {
        wanted.iter().all(|(key, value)| {
            let found = self.metadata.binary_search_by(|(own, _)| own.as_str().cmp(key));
            found.is_ok_and(|index| self.metadata[index].1 == value)
        })
    }

    /// Cluster version 1 compares the text of the JSON, and so does not find such a value.
    pub(super) fn has_escaped(&self, wanted: &Metadata) -> bool {
        self.escaped.iter().any(|key| wanted.contains_key(key.as_str()))
    }

    pub(super) fn heap_size(&self) -> usize {
        let host = self.address.as_ref().map_or(0, |(host, _)| heap::text(host));
        let texts: usize = self.metadata().map(|(key, value)| heap::text(key) + heap::text(value)).sum();
        host + texts + heap::allocation(size_of_val(&*self.metadata)) + size_of_val(&*self.escaped)
    }
}
