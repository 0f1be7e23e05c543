//! A node as `latchd export` writes it and `latchd import` reads it.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use latchd_client::proto::{Lifetime, NodeDetails};
use latchd_client::{Acl, AclEntry};
use serde::{Deserialize, Serialize};

/// One element of the file's array. The first is the top, and parents come before their children.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exported {
    pub path: String,
    data: Option<String>,
    data_base64: Option<String>,
    /// None means open.
    #[serde(default)]
    acl: Vec<Entry>,
    // The rest are as in `NodeDetails`.
    #[serde(default)]
    container: bool,
    ttl_ms: Option<u64>,
    due_ms: Option<i64>,
    #[serde(default)]
    next_sequence: u64,
    revision: Option<i32>,
    #[serde(default)]
    guarded: bool,
    #[serde(default)]
    folder: bool,
}

/// What is known of a node's children from their paths.
#[derive(Clone, Copy, Default)]
pub struct Children {
    pub count: u64,
    /// One more than the highest number that a name ends in, or 0 if none does.
    pub next_sequence: u64,
}

impl Children {
    /// By the parent's path.
    pub fn of_all<'a>(paths: impl Iterator<Item = &'a str>) -> HashMap<String, Self> {
        let mut all = HashMap::<String, Self>::new();
        for (parent, name) in
            paths.filter_map(|path| path.rsplit_once('/')).filter(|(_, name)| !name.is_empty())
        {
            let mut note = |parent: &str, count| {
                let children =
                    all.entry(if parent.is_empty() { "/" } else { parent }.to_owned()).or_default();
                children.count += count;
                children.next_sequence =
                    children.next_sequence.max(sequence_of(name).map_or(0, |last| last + 1));
            };
            note(parent, 1);
            // An item that a consumer had returns to its queue under the same name.
            parent.strip_suffix("/taken").into_iter().for_each(|queue| note(queue, 0));
        }
        all
    }
}

/// The last that a parent can give out is left out, since nothing could follow it.
fn sequence_of(name: &str) -> Option<u64> {
    let digits = name.get(name.len().checked_sub(10)?..)?;
    digits
        .parse()
        .ok()
        .filter(|number| *number < 9_999_999_999 && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// An entry of an ACL in JSON.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    scheme: String,
    id: String,
    permissions: String,
}

impl Entry {
    pub fn all_of(acl: &Acl) -> Vec<Self> {
        let entry = |entry: &AclEntry| Self {
            scheme: entry.scheme.clone(),
            id: entry.id.clone(),
            permissions: Acl::letters(entry),
        };
        acl.entries().iter().map(entry).collect()
    }
}

impl Exported {
    /// None is null.
    pub fn data(&self) -> Result<Option<Vec<u8>>> {
        let Some(encoded) = &self.data_base64 else { return Ok(self.data.clone().map(Vec::from)) };
        ensure!(self.data.is_none(), "it has both data and data_base64");
        Ok(Some(BASE64_STANDARD.decode(encoded).context("its data_base64 is not base64")?))
    }

    /// `children` are those in the file. Creating each will use up a sequence number.
    pub fn details(&self, children: Children) -> NodeDetails {
        let lifetime = match (self.container, self.ttl_ms) {
            (_, Some(_)) => Lifetime::Ttl,
            (true, None) => Lifetime::Container,
            (false, None) => Lifetime::Persistent,
        };
        NodeDetails {
            lifetime: lifetime.into(),
            ttl_ms: self.ttl_ms.unwrap_or_default(),
            due_ms: self.due_ms,
            next_sequence: self.next_sequence.max(children.next_sequence).saturating_sub(children.count),
            revision: self.revision,
            guarded: self.guarded,
            folder: self.folder,
        }
    }

    pub fn acl(&self) -> Result<Acl> {
        let add = |acl: Acl, Entry { scheme, id, permissions }: &Entry| {
            let permissions = Acl::permissions(permissions).context("permissions are letters of cdrwa")?;
            Ok(acl.allow(scheme, id, &permissions))
        };
        if self.acl.is_empty() { Ok(Acl::open()) } else { self.acl.iter().try_fold(Acl::default(), add) }
    }
}

/// Without ADMIN, a digest reads as `user:x`. A copy of that would lock its user out.
pub fn hides_digests(acl: &[AclEntry]) -> bool {
    acl.iter().any(|entry| entry.scheme == "digest" && entry.id.ends_with(":x"))
}
