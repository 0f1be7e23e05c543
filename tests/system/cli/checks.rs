//! `latchd service register --check`, its drain on SIGTERM, and `--zone`.

use std::fs;

use rustix::process::{Signal, kill_process_group};
use serde_json::Value;

use crate::harness::{Authority, Cluster, Port, Process, until};

fn provide(cluster: &Cluster, id: &str, flags: &[&str]) -> Process {
    cluster.spawn(&[&["service", "register", id, "a:1", "--check-interval=50ms"], flags].concat())
}

/// Waits for the service's one instance to have a reason with these words, or with `None`, to be healthy.
async fn until_reason(cluster: &Cluster, service: &str, words: Option<&str>) {
    let service = cluster.client().await.service(service).include_unhealthy();
    let fits = |reason: &str| words.map_or(reason.is_empty(), |words| reason.contains(words));
    until(async || service.instances().await.unwrap().first().is_some_and(|one| fits(&one.unhealthy))).await;
}

#[tokio::test]
async fn each_kind_of_check_passes_fails_and_times_out() {
    let cluster = Cluster::lone().await;
    let (live, closed) = (cluster.servers(), Port::reserve());
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = listener.local_addr().unwrap();
    let cases = [
        (format!("http://{live}/metrics"), None),
        (format!("http://{live}/no-such-page"), Some("HTTP status 404")),
        (format!("http://{silent}/"), Some("timed out")),
        (format!("tcp://{live}"), None),
        (format!("tcp://{}", closed.address()), Some("refused")),
        (format!("grpc://{live}"), None),
        (format!("grpc://{live}/no.Such"), Some("NotFound")),
        (format!("grpc://{silent}"), Some("timed out")),
        ("cmd:sleep 300 & true".into(), None),
        ("cmd:echo no disk >&2; exit 3".into(), Some("exit status: 3 no disk")),
    ];
    for (number, (check, reason)) in cases.into_iter().enumerate() {
        let patience =
            if reason == Some("timed out") { "--check-timeout=100ms" } else { "--check-timeout=1m" };
        let _provider = provide(&cluster, &number.to_string(), &["--check", &check, patience]);
        until_reason(&cluster, &number.to_string(), reason).await;
    }
    assert_eq!(cluster.run(&["service", "list", "1"]).await.success(), "");
    for bad in ["127.0.0.1:80/healthz", "tcp://host", "ftp://host:1", "cmd:", "http://host:99999/"] {
        cluster.run(&["service", "register", "api", "a:1", "--check", bad]).await.failure(2, "cmd:COMMAND");
    }
}

#[tokio::test]
async fn a_check_with_tls_trusts_only_the_given_authority() {
    let (cluster, folder) = (Cluster::lone().await, tempfile::tempdir().unwrap());
    let file = |name: &str, text: String| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let authority = Authority::new("checks");
    let identity = file("identity", authority.issue());
    let (right, wrong) = (file("right", authority.pem()), file("wrong", Authority::new("other").pem()));
    let mut secure = Cluster::configure(1, "");
    secure.member(1).spawn_with(&["--server-cert", &identity]);
    for (id, url) in [("https", "https://ADDRESS/metrics"), ("grpcs", "grpcs://ADDRESS")] {
        let check = ["--check", &url.replace("ADDRESS", &secure.servers()), "--check-timeout=1m"];
        let _trusting = provide(&cluster, id, &[&check[..], &["--check-cacert", &right]].concat());
        until_reason(&cluster, id, None).await;
        let _misnamed = provide(
            &cluster,
            id,
            &[&check[..], &["--check-cacert", &right, "--check-server-name=other"]].concat(),
        );
        until_reason(&cluster, id, Some("not valid for name")).await;
        let _wary = provide(&cluster, id, &[&check[..], &["--check-cacert", &wrong]].concat());
        until_reason(&cluster, id, Some("UnknownIssuer")).await;
    }
}

#[tokio::test]
async fn a_command_that_hangs_is_killed_and_an_operator_sees_why() {
    let (cluster, folder) = (Cluster::lone().await, tempfile::tempdir().unwrap());
    let (pids, cure) = (folder.path().join("pids"), folder.path().join("cure"));
    let check = format!("cmd:test -e {cure:?} && exit; sleep 300 & echo $! >> {pids:?}; wait");
    let _provider = provide(&cluster, "api", &["--check", &check, "--check-timeout=500ms", "--", "cat"]);
    until_reason(&cluster, "api", Some("timed out")).await;
    let table = cluster.run(&["service", "list", "api", "--all"]).await.success();
    assert!(table.contains("unhealthy  its check timed out after 500ms"), "{table}");

    fs::write(cure, "").unwrap();
    until_reason(&cluster, "api", None).await;
    assert_eq!(cluster.run(&["service", "list", "api", "--json"]).await.json()[0]["unhealthy"], Value::Null);
    for pid in fs::read_to_string(pids).unwrap_or_default().lines() {
        until(async || !fs::exists(format!("/proc/{pid}")).unwrap()).await;
    }
}

#[tokio::test]
async fn sigterm_drains_before_it_stops_the_command_and_the_next_run_is_not_drained() {
    let cluster = Cluster::lone().await;
    let script = r#"trap '"$0" --server "$1" service list api --json; exit' TERM
        echo up; while :; do sleep 0.05; done"#;
    let (binary, servers) = (crate::harness::binary(), cluster.servers());
    for _ in 0..2 {
        let register = ["service", "register", "api", "a:1", "--drain-time=10ms", "--", "sh", "-c", script];
        let mut provider = cluster.spawn(&[&register[..], &[&binary, &servers]].concat());
        assert_eq!(provider.line().await, "up");
        assert_eq!(cluster.run(&["service", "list", "api"]).await.success(), "a:1\n");
        provider.signal(Signal::TERM);
        assert_eq!(serde_json::from_str::<Value>(&provider.line().await).unwrap()[0]["draining"], true);
        provider.finish().await;
    }
}

#[tokio::test]
async fn a_command_that_is_signalled_with_latchd_gets_no_second_signal_after_the_drain() {
    let cluster = Cluster::lone().await;
    let script = "trap 'echo term' TERM; echo up; until read line; do :; done; sleep 1.5; echo end";
    let register = ["service", "register", "api", "a:1", "--drain-time=400ms", "--", "sh", "-c", script];
    let mut provider = cluster.spawn(&register);
    assert_eq!(provider.line().await, "up");
    kill_process_group(provider.pid(), Signal::TERM).unwrap();
    assert_eq!(provider.line().await, "term");
    until(async || cluster.run(&["service", "list", "api"]).await.success().is_empty()).await;
    provider.write("\n").await;
    assert_eq!(provider.line().await, "end");
}

#[tokio::test]
async fn a_zone_is_preferred_by_pick_list_and_watch() {
    let cluster = Cluster::lone().await;
    let run = async |words: &str| cluster.run(&words.split(' ').collect::<Vec<_>>()).await.success();
    run("service register api near:1 --zone a --persistent").await;
    run("service register api far:1 --zone b --persistent").await;
    let mut watch = cluster.spawn(&["service", "watch", "api", "--zone", "a"]);
    for (address, then) in
        [("near:1", "service drain api near:1"), ("far:1", "service drain api near:1 --undo")]
    {
        assert_eq!(watch.line().await, address);
        assert_eq!(run("service pick api --zone a").await.trim(), address);
        assert_eq!(run("service list api --zone a").await.trim(), address);
        run(then).await;
    }
    assert_eq!(watch.line().await, "near:1");
}
