//! `latchd get-acl`

use anyhow::Result;
use clap::Args;
use latchd_client::{Acl, AclEntry, Client};
use serde_json::{Value, json};

use crate::output::Output;

/// Print a node's ACL, as set-acl takes it
#[derive(Args)]
pub struct GetAcl {
    path: String,
}

impl GetAcl {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let (acl, stat) = client.get_acl(self.path).await?;
        let to_json = |entry: &AclEntry| json!({ "scheme": entry.scheme, "id": entry.id, "permissions": Acl::letters(entry) });
        let entries: Value = acl.entries().iter().map(to_json).collect();
        output.line(acl, json!({ "acl": entries, "aversion": stat.aversion }))
    }
}
