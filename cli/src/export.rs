//! `latchd export`

use anyhow::{Context, Result, ensure};
use clap::Args;
use futures_util::{StreamExt, TryStreamExt, stream};
use latchd_client::{Acl, Client, ErrorKind};
use serde_json::{Value, json};

use crate::exported::{Entry, hides_digests};
use crate::output::{self, json_line, with_bytes};
use crate::tree::descendants;

/// How many nodes are asked for at once.
const WINDOW: usize = 32;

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
