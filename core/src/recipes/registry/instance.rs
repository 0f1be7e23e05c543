//! What an instance's JSON says.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::types::{Data, heap};

/// The key of the metadata that names an instance's zone.
pub const ZONE: &str = "zone";
pub(super) const UNHEALTHY: &str = "unhealthy";
pub(super) const DRAINED: &str = "drained";

pub type Metadata = BTreeMap<String, String>;
pub(crate) type Fields = Vec<(SmolStr, Range<u32>)>;
type Object<'a> = BTreeMap<SmolStr, &'a RawValue>;

/// The fields of Curator's `ServiceInstance` that latchd reads, and its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub(crate) host: SmolStr,
    pub(crate) port: Option<u16>,
    pub(crate) ssl_port: Option<u16>,
    /// At least 1.
    pub weight: u32,
    /// It drains or is unhealthy, and so gets no new work.
    pub is_disabled: bool,
    /// In order of key.
    pub(crate) metadata: Vec<(SmolStr, SmolStr)>,
    /// The keys whose values are written with needless escapes.
    pub(crate) escaped: Vec<SmolStr>,
    /// Where the data has the value of each field, in order of key. `None` if it is no JSON object.
    pub(crate) fields: Option<Fields>,
}

fn field<'a, T: Deserialize<'a>>(object: &Object<'a>, key: &str) -> Option<T> {
    serde_json::from_str(object.get(key)?.get()).ok()
}

fn find<'a, T>(sorted: &'a [(SmolStr, T)], key: &str) -> Option<&'a T> {
    sorted.binary_search_by(|(own, _)| own.as_str().cmp(key)).ok().map(|index| &sorted[index].1)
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
            is_disabled: field(&object, "enabled") == Some(false),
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
        wanted.iter().all(|(key, value)| find(&self.metadata, key).is_some_and(|own| own == value))
    }

    pub(super) fn zone(&self) -> Option<&SmolStr> {
        find(&self.metadata, ZONE)
    }

    pub fn is_draining(&self) -> bool {
        self.is_disabled && (!self.is_unhealthy() || self.span(DRAINED).is_some())
    }

    pub fn is_unhealthy(&self) -> bool {
        self.is_disabled && self.span(UNHEALTHY).is_some()
    }

    /// Why it is unhealthy, which is never empty. `data` is what it was decoded from.
    pub fn reason(&self, data: &Data) -> Option<String> {
        let reason: String = serde_json::from_slice(self.reason_json(data)?).unwrap_or_default();
        Some(if reason.is_empty() { UNHEALTHY.into() } else { reason })
    }

    pub(super) fn reason_json<'a>(&self, data: &'a Data) -> Option<&'a [u8]> {
        let span = self.span(UNHEALTHY).filter(|_| self.is_disabled)?;
        data.bytes().get(span.start as usize..span.end as usize)
    }

    fn span(&self, key: &str) -> Option<&Range<u32>> {
        find(self.fields.as_ref()?, key)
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
