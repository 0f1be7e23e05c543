//! `latchd ls`

use anyhow::Result;
use clap::Args;
use latchd_client::Client;
use serde_json::json;

use crate::input::Optional;
use crate::output::Output;

/// List a node's children
#[derive(Args)]
pub struct Ls {
    #[arg(default_value = "/")]
    path: String,
    /// List all descendants, by their full paths
    #[arg(long, short = 'R', short_alias = 'r')]
    recursive: bool,
}

impl Ls {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let prefix =
            if self.recursive { format!("{}/", self.path.trim_end_matches('/')) } else { String::new() };
        let (mut names, mut next) = (Vec::new(), Some(String::new()));
        while let Some(after) = next {
            let page =
                client.list(&self.path).after(after).when(self.recursive, |list| list.recursive()).await?;
            names.extend(page.names.iter().map(|name| format!("{prefix}{name}")));
            next = page.next;
        }
        output.lines(&names, json!(names))
    }
}
