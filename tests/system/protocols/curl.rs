//! Leases from a shell, as docs/http.md shows them.

use tokio::process::Command;

use crate::harness::{Cluster, Finished, Process, soon};

async fn run(node: &Cluster, script: &str) -> Finished {
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script.replace("localhost:2181", &node.servers())]).env("no_proxy", "*");
    Process::spawn(&mut shell).finish().await
}

fn example<'a>(page: &'a str, start: &str) -> &'a str {
    page.lines().map(|line| line.trim_start_matches("$ ")).find(|line| line.starts_with(start)).unwrap()
}

#[tokio::test]
#[ignore = "needs curl"]
async fn one_line_takes_a_lock_that_ends_with_its_lease() {
    let node = Cluster::lone().await;
    let line = example(include_str!("../../../README.md"), "curl ");
    let grant = run(&node, line).await.json();
    let token: u64 = grant["token"].as_str().unwrap().parse().unwrap();
    assert!(!grant["secret"].as_str().unwrap().is_empty());
    assert!(soon(node.client().await.lock("/jobs/billing").acquire()).await.unwrap().token() > token);
}

#[tokio::test]
#[ignore = "needs curl and jq"]
async fn the_manuals_script_works_under_a_lock_and_frees_it() {
    let node = Cluster::lone().await;
    let manual = include_str!("../../../docs/http.md");
    let script = manual.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let printed = run(&node, &format!("bill() {{ echo $1; }}\n{script}")).await.success();
    let token: u64 = printed.lines().next().unwrap().parse().unwrap();
    assert!(node.client().await.lock("/jobs/billing").try_acquire().await.unwrap().unwrap().token() > token);
}

#[tokio::test]
#[ignore = "needs curl"]
async fn the_manuals_watch_prints_each_value() {
    let node = Cluster::lone().await;
    let watch = example(include_str!("../../../docs/http.md"), "curl -N ");
    let add = r#"curl -s localhost:2181/latchd.v1.Counter/Add --json '{"path": "/visits", "delta": 1}' >&2"#;
    // curl ends when it next writes, so a last change follows the reader's end.
    let script = format!("{watch} | {{ head -n 1; {add}; grep -m 1 data; exec <&-; {add}; }}");
    assert_eq!(run(&node, &script).await.success(), "data: {\"value\":\"0\"}\ndata: {\"value\":\"1\"}\n");
}
