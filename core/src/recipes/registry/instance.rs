//! What an instance's JSON says.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::types::{Data, heap};

pub type Metadata = BTreeMap<String, String>;
type Object<'a> = BTreeMap<SmolStr, &'a RawValue>;

/// The fields of Curator's `ServiceInstance` that latchd reads, and its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub(crate) host: SmolStr,
    pub(crate) port: Option<u16>,
    pub(crate) ssl_port: Option<u16>,
    /// At least 1.
    pub weight: u32,
    /// It gets no new work.
    pub is_draining: bool,
    /// In order of key.
    pub(crate) metadata: Vec<(SmolStr, SmolStr)>,
    /// The keys whose values are written with needless escapes.
    pub(crate) escaped: Vec<SmolStr>,
    /// Where the data has the value of each field, in order of key. `None` if it is no JSON object.
    pub(crate) fields: Option<Vec<(SmolStr, Range<u32>)>>,
}

fn field<'a, T: Deserialize<'a>>(object: &Object<'a>, key: &str) -> Option<T> {
    serde_json::from_str(object.get(key)?.get()).ok()
}

impl Instance {
    /// What is missing, or has another type, is left out.
    pub fn decode(data: &Data) -> Self {
        let object: Option<Object<'_>> = serde_json::from_slice(data.bytes()).unwrap_or_default();
        let span = |(key, value): (&SmolStr, &&RawValue)| {
            let start = (value.get().as_ptr().addr() - data.bytes().as_ptr().addr()) as u32;
            (key.clone(), start..start + value.get().len() as u32)
        };
        let fields = object.as_ref().map(|object| object.iter().map(span).collect());
        let object = object.unwrap_or_default();
        let mut metadata = Vec::new();
        let mut escaped = Vec::new();
        for (key, json) in field::<Object<'_>>(&object, "metadata").unwrap_or_default() {
            let Ok(value) = serde_json::from_str::<SmolStr>(json.get()) else { continue };
            if json.get().contains('\\')
                && serde_json::to_string(&value).is_ok_and(|plain| plain != json.get())
            {
                escaped.push(key.clone());
            }
            metadata.push((key, value));
        }
        metadata.shrink_to_fit();
        Self {
            host: field(&object, "address").unwrap_or_default(),
            port: field(&object, "port"),
            ssl_port: field(&object, "sslPort"),
            weight: field(&object, "weight").unwrap_or(1).max(1),
            is_draining: field(&object, "enabled") == Some(false),
            metadata,
            escaped,
            fields,
        }
    }

    /// The host and the port. A node that lacks them is no instance, and is not listed.
    pub fn address(&self) -> Option<(&str, u16)> {
        Some((&self.host, self.port.or(self.ssl_port)?))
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
        let fields = self.fields.as_deref().unwrap_or_default();
        let labels = self.metadata().flat_map(|(key, value)| [key, value]);
        let texts = labels.chain(fields.iter().map(|(key, _)| key.as_str())).chain([self.host.as_str()]);
        let lists = [size_of_val(&*self.metadata), size_of_val(&*self.escaped), size_of_val(fields)];
        texts.map(heap::text).chain(lists.map(heap::allocation)).sum()
    }
}

/// A node's data, with what it says.
#[derive(Clone, Copy)]
pub(crate) struct Decoded<'a> {
    pub data: &'a Data,
    pub instance: &'a Instance,
}
