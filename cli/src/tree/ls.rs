//! `latchd ls`

use anyhow::Result;
use clap::Args;
use latchd_client::Client;
use serde_json::json;

use super::once::Scope;
use super::stat;
use crate::io::output::Output;

/// List a node's children
#[derive(Args)]
pub struct Ls {
    #[arg(default_value = "/")]
    path: String,
    /// List all descendants, by their full paths
    #[arg(long, short = 'R', short_alias = 'r')]
    recursive: bool,
    /// Also print the node's metadata
    #[arg(long, short)]
    stat: bool,
    /// Then report the next node to come or go
    #[arg(long, short)]
    watch: bool,
}

impl Ls {
    pub fn watched(&self) -> Option<(&str, Scope)> {
        self.watch.then_some((&self.path, if self.recursive { Scope::Descendants } else { Scope::Children }))
    }

    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let path = &self.path;
        let names =
            if self.recursive { descendants(client, path).await? } else { client.children(path).await? };
        if !self.stat {
            return output.lines(&names, json!(names));
        }
        let stat = client.list(path).limit(1).await?.stat;
        let json = json!({ "children": names, "stat": stat::to_json(&stat) });
        output.lines(names.into_iter().chain(stat::lines_if(self.stat, &stat)), json)
    }
}

/// Their full paths, each parent before its children.
pub async fn descendants(client: &Client, path: &str) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    let mut next = Some(String::new());
    while let Some(after) = next {
        let page = client.list(path).after(after).recursive().await?;
        paths.extend(page.names.iter().map(|name| format!("{}/{name}", path.trim_end_matches('/'))));
        next = page.next;
    }
    Ok(paths)
}
