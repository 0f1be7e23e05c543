//! `latchd export`, and the file that it writes for `latchd import`.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use futures_util::{StreamExt, TryStreamExt, stream};
use latchd_client::{Acl, AclEntry, Client, ErrorKind};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::output::{self, json_line, with_bytes};
use crate::tree::descendants;

/// How many nodes are asked for at once.
const WINDOW: usize = 32;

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

/// Print a subtree's data and ACLs as JSON, for `latchd import`
///
/// Ephemeral nodes and /zookeeper are left out. The nodes are read one by one: for a copy of a single
/// moment, use `latchd backup`.
#[derive(Args)]
pub struct Export {
    #[arg(default_value = "/")]
    path: String,
}

impl Export {
    pub async fn run(self, client: &Client) -> Result<()> {
        let mut paths = descendants(client, &self.path).await?;
        paths.retain(|path| self.path != "/" || path.split('/').nth(1) != Some("zookeeper"));
        paths.insert(0, self.path);
        let reads = stream::iter(&paths)
            .map(async |path| read(client, path).await.with_context(|| format!("cannot export {path}")));
        let (mut nodes, mut separator) = (reads.buffered(WINDOW), "\n");
        output::write(b"[")?;
        while let Some(node) = nodes.try_next().await? {
            if let Some(node) = node {
                output::write(format!("{separator}{}", json_line(&node).trim_end()).as_bytes())?;
                separator = ",\n";
            }
        }
        output::write(b"\n]\n")
    }
}

/// None for a node that is ephemeral, or has gone since it was listed.
async fn read(client: &Client, path: &str) -> Result<Option<Value>> {
    let (node, (acl, _)) = match tokio::try_join!(client.get(path).send(), client.get_acl(path).send()) {
        Err(error) if error.kind() == ErrorKind::NoNode => return Ok(None),
        found => found?,
    };
    if node.stat.ephemeral_owner != 0 {
        return Ok(None);
    }
    ensure!(!hides_digests(acl.entries()), "without ADMIN, the digests in its ACL are hidden");
    let mut json = with_bytes(json!({ "path": path }), "data", node.data.as_deref());
    if acl != Acl::open() {
        json["acl"] = json!(Entry::all_of(&acl));
    }
    Ok(Some(json))
}
