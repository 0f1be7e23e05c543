//! What is stored of a config.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::convert::{Stores, stored};
use super::values::Data;
use crate::recipes::ConfigState;

/// Its note is in `ConfigDetails`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Revision {
    version: i32,
    data: Data,
    zxid: u64,
    time: i64,
}

impl Stores<crate::Revision> for Revision {
    fn store(crate::Revision { version, data, zxid, time, note: _ }: &crate::Revision) -> Self {
        Self { version: version.0, data: Stores::store(data), zxid: zxid.0, time: *time }
    }

    fn load(self) -> crate::Revision {
        let Self { version, data, zxid, time } = self;
        let note = crate::Note::default();
        crate::Revision { version: version.load(), data: data.load(), zxid: zxid.load(), time, note }
    }
}

/// Its other fields are in `ConfigDetails`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct GrayRelease {
    data: Data,
    audience: Data,
    zxid: u64,
    time: i64,
}

impl Stores<crate::GrayRelease> for GrayRelease {
    fn store(crate::GrayRelease { data, audience, zxid, time, .. }: &crate::GrayRelease) -> Self {
        Self { data: Stores::store(data), audience: Stores::store(audience), zxid: zxid.0, time: *time }
    }

    fn load(self) -> crate::GrayRelease {
        crate::GrayRelease {
            data: self.data.load(),
            audience: self.audience.load(),
            zxid: self.zxid.load(),
            value_zxid: self.zxid.load(),
            time: self.time,
            note: crate::Note::default(),
        }
    }
}

// Version 2.
stored!(struct Note for crate::Note { author: SmolStr, message: SmolStr });

stored!(enum Format for crate::Format { Json, Yaml, Toml });

stored!(struct Schema for crate::Schema { format: Format, json_schema: Data });

stored!(struct Validation for crate::Validation { schema: u64, fault: Option<String> });

/// What a node's record has no place for.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ConfigDetails {
    note: Note,
    /// One for each earlier revision.
    history: Vec<Note>,
    /// With its `value_zxid`.
    gray: Option<(Note, u64)>,
    /// With the zxid that declared it.
    schema: Option<(Schema, u64)>,
}

impl ConfigDetails {
    /// `None` if the node's record says it all.
    pub fn of(config: &ConfigState) -> Option<Self> {
        let ConfigState { history, gray, note, schema } = config;
        let is_needed =
            history.is_some() || gray.is_some() || schema.is_some() || *note != Default::default();
        is_needed.then(|| Self {
            note: Stores::store(note),
            history: history.iter().flatten().map(|revision| Stores::store(&revision.note)).collect(),
            gray: gray.as_ref().map(|gray| (Stores::store(&gray.note), gray.value_zxid.0)),
            schema: schema.as_ref().map(|(schema, zxid)| (Stores::store(schema), zxid.0)),
        })
    }

    pub fn add_to(self, config: &mut ConfigState) {
        config.note = self.note.load();
        config.schema = self.schema.map(|(schema, zxid)| (schema.load(), zxid.load()));
        for (revision, note) in config.history.iter_mut().flatten().zip(self.history) {
            revision.note = note.load();
        }
        if let Some((gray, (note, value_zxid))) = config.gray.as_mut().zip(self.gray) {
            gray.note = note.load();
            gray.value_zxid = value_zxid.load();
        }
    }
}
