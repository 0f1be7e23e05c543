//! What a member's log says.

use latchd_proto::v1::TransferLeaderRequest;
use latchd_proto::v1::cluster_client::ClusterClient;
use serde_json::{Value, json};

use crate::harness::wire::{Wire, exchange};
use crate::harness::{Cluster, Member, SHORT_SESSION, eventually};

const TRACEPARENT: &str = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";

async fn start(settings: &str) -> Cluster {
    let mut node = Cluster::configure(1, settings);
    node.member(1).spawn_with(&["--log-format", "json"]);
    node.member(1).ready().await;
    node
}

/// Waits for a line with all these fields.
async fn line_with(member: &Member, fields: Value) -> Value {
    let has_all = |line: &Value| fields.as_object().unwrap().iter().all(|(key, value)| line[key] == *value);
    eventually(async || member.log().lines().filter_map(|line| serde_json::from_str(line).ok()).find(has_all))
        .await
}

#[tokio::test]
async fn elections_and_expiries_are_logged_and_ordinary_work_is_not() {
    let node = start("").await;
    line_with(&node.members[0], json!({ "message": "a leader was elected", "leader": 1 })).await;
    node.run(&["lock", "/l", "--", "true"]).await.success();
    let _silent = Wire::lasting(&node.servers(), SHORT_SESSION).await;
    let expiry = json!({ "reason": "its client was silent", "timeout": "6s", "from": "127.0.0.1" });
    line_with(&node.members[0], expiry).await;
    // The limits, listening, the election, ready and the expiry.
    assert_eq!(node.members[0].log().matches(r#""level":"INFO""#).count(), 5);
}

#[tokio::test]
async fn admin_acts_are_audited_with_their_user_and_outcome() {
    let node = start("latchd.adminPassword=hunter2").await;
    node.run(&["backup", "file", "--auth", "super:hunter2"]).await.success();
    node.run(&["cluster", "remove", "7", "--auth", "super:hunter2"]).await.failure(1, "no member 7");
    let member = &node.members[0];
    for outcome in ["begun", "done"] {
        line_with(member, json!({ "act": "BackupRequest", "user": "super", "outcome": outcome })).await;
    }
    let failure = json!({ "target": "audit", "outcome": "failed", "error": "there is no member 7" });
    assert_eq!(line_with(member, failure).await["from"], "127.0.0.1");
    assert!(!member.log().contains("hunter2"));
}

#[tokio::test]
async fn a_word_that_resets_statistics_is_audited() {
    let node = start("4lw.commands.whitelist=srst").await;
    exchange(&node.servers(), b"srst").await;
    line_with(&node.members[0], json!({ "act": "srst", "door": "word", "outcome": "done" })).await;
}

#[tokio::test]
async fn a_traceparent_is_in_the_span_of_its_request() {
    let node = start("latchd.adminPassword=hunter2").await;
    let mut stub = ClusterClient::connect(format!("http://{}", node.servers())).await.unwrap();
    for (id, header, span) in [(8, TRACEPARENT, json!(TRACEPARENT)), (9, "00-not a trace", Value::Null)] {
        let mut request = tonic::Request::new(TransferLeaderRequest { id: Some(id) });
        request.metadata_mut().insert("traceparent", header.parse().unwrap());
        request.metadata_mut().insert("authorization", "Basic c3VwZXI6aHVudGVyMg==".parse().unwrap());
        stub.transfer_leader(request).await.unwrap_err();
        let line = line_with(&node.members[0], json!({ "error": format!("there is no member {id}") })).await;
        assert_eq!(line["span"]["traceparent"], span);
    }
}
