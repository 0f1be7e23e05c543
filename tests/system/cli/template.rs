//! `latchd template`

use std::fs;
use std::os::unix::fs::PermissionsExt;

use latchd_client::{Client, Instance};
use rustix::process::Signal;

use crate::harness::{Cluster, Finished, Process, until};

const ADDRESSES: &str = "{{ service('api') | map(attribute='address') | join(' ') }}";

async fn render(node: &Cluster, template: &str) -> Finished {
    fs::write(node.folder.path().join("t.j2"), template).unwrap();
    node.run(&["template", "t.j2"]).await
}

/// It prints the file at each reload.
fn follow(node: &Cluster, template: &str, flags: &[&str]) -> Process {
    fs::write(node.folder.path().join("t.j2"), template).unwrap();
    node.spawn(&[&["template", "t.j2", "--output=out"], flags, &["--", "sh", "-c", "cat out; echo"]].concat())
}

async fn register(client: &Client, address: &str, metadata: &[(&str, &str)]) {
    let metadata = metadata.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
    let instance = Instance { address: address.to_owned(), metadata, ..Instance::default() };
    client.service("api").register_persistent(instance).await.unwrap();
}

#[tokio::test]
async fn a_template_chooses_instances_by_metadata_and_zone() {
    let node = Cluster::lone().await;
    let client = node.client().await;
    register(&client, "a:1", &[("zone", "east"), ("version", "1")]).await;
    register(&client, "[::1]:2", &[("zone", "west"), ("version", "2")]).await;
    register(&client, "c:3", &[("zone", "north")]).await;
    client.service("api").drain("c:3").await.unwrap();
    for (arguments, expected) in [
        ("'api'", "[::1]:2 ::1 2 1 west,a:1 a 1 1 east,"),
        ("'api', meta={'version': 1}", "a:1 a 1 1 east,"),
        ("'api', zone='east'", "a:1 a 1 1 east,"),
        ("'api', zone='north'", "[::1]:2 ::1 2 1 west,a:1 a 1 1 east,"),
        ("'api', zone='west', meta={'version': '1'}", "a:1 a 1 1 east,"),
        ("'absent'", ""),
    ] {
        let each = "{{ i.address }} {{ i.host }} {{ i.port }} {{ i.weight }} {{ i.zone }},";
        let template = format!("{{% for i in service({arguments}) %}}{each}{{% endfor %}}");
        assert_eq!(render(&node, &template).await.success(), expected, "{arguments}");
    }
}

#[tokio::test]
async fn users_text_stays_one_word_unless_the_template_asks_for_it_raw() {
    let node = Cluster::lone().await;
    let client = node.client().await;
    register(&client, "a:1", &[("k;", "x;\n} 'é\"$#\\%{{1}}:"), ("url", "http://a.test/v1")]).await;
    let json = r#"{"address": "b; deny all; server c", "port": 1}"#;
    node.run(&["create", "/services/api/b", json]).await.success();

    let words =
        "{% for i in service('api') %}{{ i.metadata | items | map('join', '=') | join(' ') }}{% endfor %}";
    let finished = render(&node, words).await;
    assert!(finished.stderr.contains("is left out"), "{finished:?}");
    assert_eq!(
        finished.success(),
        "k%3B=x%3B%0A%7D%20%27%C3%A9%22%24%23%5C%25%7B%7B1%7D%7D%3A url=http://a.test/v1"
    );
    let raw = render(&node, "{{ service('api')[0].raw.metadata | tojson }}").await.json();
    assert_eq!(raw["k;"], "x;\n} 'é\"$#\\%{{1}}:");
}

#[tokio::test]
async fn a_bad_template_is_refused_with_its_line_and_cause() {
    let node = Cluster::lone().await;
    node.run(&["config", "publish", "secret", "1", "--auth=ann:password", "--acl=creator-only"])
        .await
        .success();
    for (template, cause) in [
        ("\n{% for %}", "(in t.j2:2)"),
        ("{{ servise('api') }}", "servise is unknown"),
        ("{{ service('api', zome='a') }}", "zome"),
        ("{{ typo }}", "undefined value"),
        ("{{ config('absent') }}", "config absent has no value"),
        ("{{ config('secret', default=1) }}", "cannot read config secret"),
        ("{{ '{' | fromjson }}", "not JSON"),
        ("{{ service('api') or fail('no backends') }}", "no backends"),
    ] {
        render(&node, template).await.failure(1, cause);
    }
}

#[tokio::test]
async fn templates_may_have_a_byte_order_mark_and_include_others() {
    let node = Cluster::lone().await;
    fs::write(node.folder.path().join("part.j2"), "\u{feff}{{ config('absent', default='b') }}").unwrap();
    assert_eq!(render(&node, "\u{feff}a\r\n{% include 'part.j2' %}\r\n").await.success(), "a\r\nb\r\n");
}

#[tokio::test]
async fn the_file_follows_what_the_template_uses_now_and_outlasts_a_bad_value() {
    let node = Cluster::lone().await;
    let (client, file) = (node.client().await, node.folder.path().join("out"));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    client.config("route").publish(r#"{"to": "blue"}"#).await.unwrap();
    client.config("blue").publish("b1").await.unwrap();
    let mut watching = follow(&node, "{{ config((config('route') | fromjson).to) }}", &[]);
    assert_eq!(watching.line().await, "b1");
    let subscribers = async |name: &str| {
        let members = client.config(name).subscribers().await.unwrap();
        members.into_values().map(|listed| listed.unwrap().len()).sum::<usize>()
    };

    client.config("route").publish(r#"{"to": "green"}"#).await.unwrap();
    until(async || subscribers("green").await == 1).await;
    assert_eq!(subscribers("blue").await, 1);
    assert_eq!(fs::read_to_string(&file).unwrap(), "b1");
    client.config("green").publish("g1").await.unwrap();
    assert_eq!(watching.line().await, "g1");
    until(async || subscribers("blue").await == 0).await;
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    watching.signal(Signal::TERM);
    watching.exit().await.success();
}

#[tokio::test]
async fn a_burst_is_one_reload_and_an_outage_is_none() {
    let mut node = Cluster::lone().await;
    let client = node.client().await;
    register(&client, "a:1", &[]).await;
    let mut watching = follow(&node, ADDRESSES, &["--settle=3s", "--max-delay=1m"]);
    assert_eq!(watching.line().await, "a:1");
    tokio::join!(register(&client, "b:1", &[]), register(&client, "c:1", &[]), register(&client, "d:1", &[]));
    assert_eq!(watching.line().await, "a:1 b:1 c:1 d:1");

    node.member(1).kill().await;
    node.run(&["template", "t.j2", "--output=out", "--connect-timeout=1s"]).await.failure(69, "cannot reach");
    assert_eq!(fs::read_to_string(node.folder.path().join("out")).unwrap(), "a:1 b:1 c:1 d:1");
    node.member(1).spawn();
    node.run(&["service", "drain", "api", "b:1"]).await.success();
    assert_eq!(watching.line().await, "a:1 c:1 d:1");
}

#[tokio::test]
async fn changes_that_never_settle_are_still_written() {
    let node = Cluster::lone().await;
    let mut watching = follow(&node, ADDRESSES, &["--settle=1h", "--max-delay=100ms"]);
    assert_eq!(watching.line().await, "");
    register(&node.client().await, "a:1", &[]).await;
    assert_eq!(watching.line().await, "a:1");
}

#[tokio::test]
async fn once_fails_with_its_reload_and_owes_it_to_the_next_run() {
    let node = Cluster::lone().await;
    fs::write(node.folder.path().join("t.j2"), "text").unwrap();
    let once = async |command| node.run(&["template", "t.j2", "--once", "--output=out", "--", command]).await;
    once("false").await.failure(1, "false exited with 1");
    once("./absent").await.failure(1, "cannot run ./absent");
    once("true").await.success();
    once("false").await.success();
}
