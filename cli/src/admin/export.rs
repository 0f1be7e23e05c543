//! `latchd export`

use anyhow::{Context, Result, ensure};
use clap::Args;
use futures_util::{StreamExt, TryStreamExt, stream};
use latchd_client::proto::{GetRequest, Lifetime};
use latchd_client::{Acl, Client, ErrorKind};
use serde_json::{Value, json};

use crate::io::escape::json_line;
use crate::io::exported::{Children, Entry, hides_digests};
use crate::io::output::{self, with_bytes};
use crate::tree::descendants;

/// How many nodes are asked for at once.
const WINDOW: usize = 32;

/// Print a subtree as JSON, for `latchd import`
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
        let families = Children::of_all(paths.iter().map(String::as_str));
        let reads = stream::iter(&paths).map(async |path| {
            let children = families.get(path).copied().unwrap_or_default();
            read(client, path, children).await.with_context(|| format!("cannot export {path}"))
        });
        let mut nodes = reads.buffered(WINDOW);
        let mut separator = "\n";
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
async fn read(client: &Client, path: &str, children: Children) -> Result<Option<Value>> {
    let get = GetRequest { path: path.into(), with_details: true, ..GetRequest::default() };
    let (node, (acl, _)) = match tokio::try_join!(client.call(&get), client.get_acl(path).send()) {
        Err(error) if error.kind() == ErrorKind::NoNode => return Ok(None),
        found => found?,
    };
    let details = node.details.context("the server is too old to say what kind of node it is")?;
    if details.lifetime() == Lifetime::Ephemeral {
        return Ok(None);
    }
    ensure!(!hides_digests(acl.entries()), "without ADMIN, the digests in its ACL are hidden");
    let mut json = with_bytes(json!({ "path": path }), "data", node.data.as_deref());
    if acl != Acl::open() {
        json["acl"] = json!(Entry::all_of(&acl));
    }
    // Most parents never use their sequence numbers.
    let numbers_children = children.next_sequence > 0 || details.next_sequence > children.count;
    let extras = [
        ("container", (details.lifetime() == Lifetime::Container).then_some(json!(true))),
        ("ttl_ms", (details.lifetime() == Lifetime::Ttl).then_some(json!(details.ttl_ms))),
        ("due_ms", details.due_ms.map(Value::from)),
        ("next_sequence", numbers_children.then_some(json!(details.next_sequence))),
        ("revision", details.revision.map(Value::from)),
        ("guarded", details.guarded.then_some(json!(true))),
        ("folder", details.folder.then_some(json!(true))),
    ];
    for (name, value) in extras {
        value.into_iter().for_each(|value| json[name] = value);
    }
    Ok(Some(json))
}
