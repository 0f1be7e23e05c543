//! `latchd tree`

use anyhow::Result;
use clap::Args;
use latchd_client::Client;
use serde_json::json;

use super::ls::descendants;
use crate::io::output::Output;

/// Draw the nodes below a path
#[derive(Args)]
pub struct Draw {
    #[arg(default_value = "/")]
    path: String,
}

impl Draw {
    pub async fn run(self, client: &Client, output: &Output) -> Result<()> {
        let paths = descendants(client, &self.path).await?;
        let top = self.path.trim_end_matches('/').len();
        // From the bottom up, it is known for each level whether a later sibling follows.
        let mut lines = Vec::new();
        let mut goes_on = Vec::new();
        for path in paths.iter().rev() {
            let (above, name) = path[top..].rsplit_once('/').unwrap_or_default();
            let depth = above.matches('/').count();
            goes_on.resize(depth + 1, false);
            let trunk: String =
                goes_on[..depth].iter().map(|&more| if more { "│   " } else { "    " }).collect();
            lines.push(format!("{trunk}{} {name}", if goes_on[depth] { "├──" } else { "└──" }));
            goes_on[depth] = true;
        }
        lines.push(self.path);
        output.lines(lines.iter().rev(), json!(paths))
    }
}
