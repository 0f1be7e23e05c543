//! The reload command, which `latchd template` and `config watch --output` treat alike.

use std::fs;

use procfs::process::Process as Proc;
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Cluster, Process, until};

const WATCHERS: [&[&str]; 2] = [&["config", "watch", "app"], &["template", "app.j2"]];

/// A node whose config `app` is `one`, and a template of just that.
async fn node() -> Cluster {
    let node = Cluster::lone().await;
    fs::write(node.folder.path().join("app.j2"), "{{ config('app') }}").unwrap();
    publish(&node, "one").await;
    node
}

async fn publish(node: &Cluster, value: &str) {
    node.run(&["config", "publish", "app", value]).await.success();
}

fn watch(node: &Cluster, watcher: &[&str], script: &str) -> Process {
    node.spawn(&[watcher, &["--output", "app.conf", "--", "sh", "-c", script]].concat())
}

fn is_running(pid: &str) -> bool {
    Proc::new(pid.parse().unwrap()).and_then(|process| process.stat()).is_ok_and(|stat| stat.state != 'Z')
}

#[tokio::test]
async fn a_reload_that_fails_is_tried_again_until_it_succeeds() {
    for watcher in WATCHERS {
        let node = node().await;
        let script =
            "echo >> runs; echo $(wc -l < runs) $(cat app.conf); [ $(wc -l < runs) -ge 3 ] || exit 7";
        let mut watching = watch(&node, watcher, script);
        for run in ["1 one", "2 one", "3 one"] {
            assert_eq!(watching.line().await, run);
        }
        publish(&node, "two").await;
        assert_eq!(watching.line().await, "4 two");
        watching.signal(Signal::TERM);
        watching.exit().await.failure(0, "the reload of app.conf failed: sh exited with 7");
    }
}

#[tokio::test]
async fn a_reload_that_hangs_is_killed_and_tried_again() {
    let node = node().await;
    let mut watching =
        watch(&node, &["template", "app.j2", "--reload-timeout=1s"], "echo $$; exec sleep 600");
    let first = watching.line().await;
    assert_ne!(watching.line().await, first);
    assert!(!is_running(&first));
    watching.signal(Signal::TERM);
    watching.exit().await.failure(0, "sh was killed after 1s");
}

#[tokio::test]
async fn a_stopped_watcher_leaves_no_command_and_the_next_runs_only_the_reload_that_was_missed() {
    for watcher in WATCHERS {
        let node = node().await;
        for signal in [Signal::TERM, Signal::KILL] {
            let mut watching = watch(&node, watcher, "setsid sleep 600 & echo $$ $!; wait");
            let pids = watching.line().await;
            watching.signal(signal);
            watching.exit().await;
            until(async || !pids.split(' ').any(is_running)).await;
        }
        let mut watching = watch(&node, watcher, "cat app.conf; echo");
        assert_eq!(watching.line().await, "one");
        until(async || !node.folder.path().join(".app.conf.reload").exists()).await;
        watching.signal(Signal::KILL);
        watching.exit().await;

        let once = ["template", "app.j2", "--once"];
        assert_eq!(watch(&node, &once, "echo needless").exit().await.success(), "");
    }
}

#[tokio::test]
async fn a_command_has_time_to_clean_up_and_is_killed_if_it_goes_on() {
    let node = node().await;
    let script = "trap 'echo cleaning' TERM; echo $$; while :; do sleep 0.05; done";
    let mut watching = watch(&node, WATCHERS[0], script);
    let pid = watching.line().await;
    watching.signal(Signal::TERM);
    assert_eq!(watching.exit().await.success(), "cleaning\n");
    assert!(!is_running(&pid));
}

#[tokio::test]
async fn a_daemon_that_a_finished_reload_started_lives_on() {
    let node = node().await;
    let once = ["template", "app.j2", "--once"];
    let pid = watch(&node, &once, "sleep 600 > /dev/null 2>&1 & echo $!").exit().await.success();
    assert!(is_running(pid.trim()));
    kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
}
