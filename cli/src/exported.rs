//! A node as `latchd export` writes it and `latchd import` reads it.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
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
