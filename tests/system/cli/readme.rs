//! The README's transcript is real.

use std::path::Path;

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
