//! `latchd config`, `service`, `elect`, `cluster` and `backup`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};

use crate::harness::{Cluster, Port, Process, eventually, latchd};

#[tokio::test]
async fn config_is_published_watched_and_rolled_back() {
    let cluster = Cluster::lone().await;
    assert_eq!(cluster.run(&["config", "publish", "app/db", "one"]).await.success(), "1\n");
    let mut watch = cluster.spawn(&["config", "watch", "app/db"]);
    assert_eq!(watch.line().await, "one");

    fs::write(cluster.folder.path().join("value"), "two\n").unwrap();
    cluster.run(&["config", "publish", "app/db", "--file", "value", "--if-revision", "1"]).await.success();
    assert_eq!(cluster.run(&["config", "get", "app/db"]).await.success(), "two\n");
    assert_eq!(cluster.run(&["config", "rollback", "app/db", "1"]).await.success(), "3\n");
    assert_eq!([watch.line().await, watch.line().await], ["two", "one"]);

    assert_eq!(cluster.run(&["config", "history", "app/db"]).await.success().lines().count(), 4);
    assert_eq!(cluster.run(&["config", "history", "app/db", "--json"]).await.json()[1]["value"], "two\n");
    assert_eq!(cluster.run(&["config", "list"]).await.success(), "app/db\n");
    cluster.run(&["config", "delete", "app/db"]).await.success();
    cluster.run(&["config", "get", "app/db"]).await.failure(1, "app/db");
}

#[tokio::test]
async fn a_service_is_registered_until_stopped() {
    let cluster = Cluster::lone().await;
    cluster.run(&["service", "pick", "api"]).await.failure(1, "api");
    let mut watch = cluster.spawn(&["service", "watch", "api"]);
    assert_eq!(watch.line().await, "");

    let provider = cluster.spawn(&["service", "register", "api", "a:1", "--meta", "zone=north"]);
    assert_eq!(watch.line().await, "a:1");
    cluster.run(&["service", "register", "api", "b:2", "--persistent"]).await.success();
    assert_eq!(watch.line().await, "a:1 b:2");
    assert_eq!(cluster.run(&["service", "list", "api"]).await.success(), "a:1\nb:2\n");
    assert_eq!(
        cluster.run(&["service", "list", "api", "--json"]).await.json()[0]["metadata"],
        json!({"zone": "north"})
    );

    let mut busy = cluster.spawn(&["service", "pick", "api", "--", "sh", "-c", "echo $LATCHD_ADDRESS; cat"]);
    let taken = busy.line().await;
    for _ in 0..2 {
        let other = cluster.run(&["service", "pick", "api"]).await.success();
        assert_eq!(other, if taken == "a:1" { "b:2\n" } else { "a:1\n" });
    }
    busy.finish().await.success();

    provider.signal(Signal::TERM);
    provider.finish().await.success();
    assert_eq!(cluster.run(&["service", "list", "api"]).await.success(), "b:2\n");
    cluster.run(&["service", "deregister", "api", "b:2"]).await.success();
    assert_eq!([watch.line().await, watch.line().await], ["b:2", ""]);
}

#[tokio::test]
async fn the_next_candidate_runs_when_the_leader_ends() {
    let cluster = Cluster::lone().await;
    let latch = cluster.client().await.latch("/e");
    let stand = |id| cluster.spawn(&["elect", "/e", "--id", id, "--", "sh", "-c", "echo $LATCHD_TOKEN; cat"]);
    let mut first = stand("a");
    let first_token: u64 = first.line().await.parse().unwrap();
    let mut second = stand("b");
    assert_eq!(latch.leader().await.unwrap().unwrap().label, "a");

    first.finish().await.success();
    assert!(second.line().await.parse::<u64>().unwrap() > first_token);
    assert_eq!(latch.leader().await.unwrap().unwrap().label, "b");
}

#[tokio::test]
async fn a_backup_is_private_and_replaces_the_file_only_when_whole() {
    let mut cluster = Cluster::lone().await;
    cluster.run(&["create", "/a", "value"]).await.success();
    let saved = cluster.run(&["backup", "tree.bak", "--json"]).await.json();
    let file = cluster.folder.path().join("tree.bak");
    let metadata = fs::metadata(&file).unwrap();
    assert_eq!(
        (metadata.permissions().mode() & 0o777, Some(metadata.len())),
        (0o600, saved["bytes"].as_u64())
    );

    cluster.member(1).kill().await;
    cluster.run(&["backup", "tree.bak"]).await.failure(69, "cannot reach");
    assert_eq!(fs::metadata(&file).unwrap().len(), metadata.len());
    assert_eq!(fs::read_dir(&cluster.folder).unwrap().count(), 2);
}

#[tokio::test]
async fn a_local_cluster_survives_its_leader_and_stops_with_the_command() {
    let ports = Port::reserve_run(9);
    let mut local =
        Process::spawn(&mut latchd(["cluster", "local", "--json", "--port", &ports[0].number.to_string()]));
    let started: Value = serde_json::from_str(&local.line().await).unwrap();
    let pid =
        |id: u64| Pid::from_raw(started["members"][id as usize - 1]["pid"].as_i64().unwrap() as i32).unwrap();
    let run = async |command: &[&str]| {
        let mut latchd =
            latchd(["--server", started["server"].as_str().unwrap(), "--connect-timeout", "60s", "--json"]);
        latchd.arg("--session-timeout=40s");
        Process::spawn(latchd.args(command)).finish().await
    };

    let leader = eventually(async || run(&["cluster", "status"]).await.json()["leader_id"].as_u64()).await;
    kill_process(pid(leader), Signal::KILL).unwrap();
    run(&["lock", "/l", "--", "true"]).await.success();
    let status = run(&["cluster", "status"]).await.json();
    assert_eq!(status["members"][leader as usize - 1]["role"], "unreachable");

    local.signal(Signal::TERM);
    local.finish().await.failure(0, &format!("member {leader} has exited"));
    assert!((1..=3).all(|id| test_kill_process(pid(id)).is_err()));
}
