//! The README's transcript and its Rust are real.

use std::path::Path;

use latchd_client::Client;
use tokio::process::Command;

use crate::harness::{Cluster, Process};

#[tokio::test]
async fn each_command_prints_what_the_readme_shows() {
    let cluster = Cluster::lone().await;
    let folder = Path::new(env!("CARGO_BIN_EXE_latchd")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let transcript = include_str!("../../../README.md")
        .split("```console\n$ ")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    for exchange in transcript.split("\n$ ") {
        let (line, shown) = exchange.split_once('\n').unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{line} 2>&1")]).env("PATH", &path);
        shell.env("LATCHD_SERVER", cluster.servers()).env("LATCHD_CONNECT_TIMEOUT", "60s");
        let printed = Process::spawn(&mut shell).finish().await.stdout;
        assert_eq!(String::from_utf8(printed).unwrap().trim_end(), shown.trim_end(), "{line}");
    }
}

/// Its first lines are the README's.
#[rustfmt::skip]
async fn run_the_example(client: &Client, bill: impl AsyncFn(u64) -> latchd_client::Result<()>) -> Outcome {
    let held = client.lock("/jobs/billing").acquire().await?;                 // Rust
    tokio::select! { done = bill(held.token()) => done?, why = held.lost() => return Err(why.into()) }
    Ok(())
}

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[tokio::test]
async fn the_rust_example_works_under_its_lock() {
    let blocks = include_str!("../../../README.md").split("```rust\n").skip(1);
    let lines: Vec<_> = blocks.flat_map(|block| block.lines().take_while(|line| *line != "```")).collect();
    assert!(!lines.is_empty() && include_str!("readme.rs").contains(&lines.join("\n    ")), "{lines:#?}");

    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let bill = async |token| {
        let fence = latchd_client::Fence { path: "/jobs/billing".into(), token };
        client.create("/billed", "").fence(fence).await.map(drop)
    };
    run_the_example(&client, bill).await.unwrap();
    assert!(client.exists("/billed").await.unwrap().is_some());
}
