use std::collections::BTreeSet;

use prost::Message;
use prost_types::FileDescriptorSet;
use serde_json::json;

use super::calls::{Ask, Caller, hold_method, typed};
use super::rows::{ADMIN_CALLS, FOR_ANY_CALLER, SESSION_CALLS, rows};
use super::{ADMIN, STRANGER, guarded_node, permit, shows_secret, trials};
use crate::harness::http::post;

fn methods_of_the_contract() -> BTreeSet<String> {
    let files = FileDescriptorSet::decode(latchd_proto::DESCRIPTORS).unwrap().file;
    let services = files.iter().filter(|file| file.package() == "latchd.v1").flat_map(|file| &file.service);
    services
        .flat_map(|service| service.method.iter().map(|it| format!("{}/{}", service.name(), it.name())))
        .collect()
}

#[test]
fn every_method_of_the_contract_has_a_row() {
    let mut covered: BTreeSet<_> =
        [&ADMIN_CALLS[..], &SESSION_CALLS, &FOR_ANY_CALLER].concat().into_iter().map(Into::into).collect();
    for row in rows("any") {
        covered.insert(row.ask.method.to_owned());
        covered.extend(row.is_hold.then(|| hold_method(&row.ask)));
    }
    let (contract, none) = (methods_of_the_contract(), Vec::<&String>::new());
    assert_eq!(contract.symmetric_difference(&covered).collect::<Vec<_>>(), none);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum CallKind {
    Pipeline,
    Typed,
    Hold,
    Json,
}

async fn try_all_rows(kind: CallKind) {
    let (node, admin) = guarded_node("").await;
    let (mut owner, mut stranger) = (Caller::new(&node, ADMIN).await, Caller::new(&node, STRANGER).await);
    let mut wrong = Vec::new();
    for (number, row) in
        rows("any").iter().enumerate().filter(|(_, row)| row.is_hold || kind != CallKind::Hold)
    {
        for (given, is_enough) in trials(row.needs) {
            let name = format!("n{number}{given}");
            let row = rows(&name).swap_remove(number);
            for step in &row.scene {
                assert_eq!(owner.pipelined(step).await.err(), None, "{}", step.method);
            }
            permit(&admin, &name, &given).await;
            let answer = match kind {
                CallKind::Pipeline => stranger.pipelined(&row.ask).await,
                CallKind::Typed => stranger.typed(&row.ask).await,
                CallKind::Json => stranger.in_json(&node, &row.ask).await,
                CallKind::Hold => stranger.held(&row.ask).await,
            };
            let leaks = !given.contains('r') && answer.as_deref().is_ok_and(shows_secret);
            let refusal = answer.err();
            if leaks || refusal.as_deref() != (!is_enough).then_some("NO_AUTH") {
                wrong.push(format!(
                    "{} ({}) with {given:?}: {refusal:?}, leaks: {leaks}",
                    row.ask.method, row.needs
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn each_pipelined_call_needs_exactly_what_the_table_says() {
    try_all_rows(CallKind::Pipeline).await;
}

#[tokio::test]
async fn each_typed_call_needs_exactly_what_the_table_says() {
    try_all_rows(CallKind::Typed).await;
}

#[tokio::test]
async fn each_hold_call_needs_exactly_what_the_table_says() {
    try_all_rows(CallKind::Hold).await;
}

#[tokio::test]
async fn each_call_in_json_needs_exactly_what_the_table_says() {
    try_all_rows(CallKind::Json).await;
}

#[tokio::test]
async fn no_method_serves_a_caller_without_a_login_where_one_is_required() {
    let (node, _admin) = guarded_node("").await;
    let channel = Caller::new(&node, STRANGER).await.channel;
    for method in methods_of_the_contract() {
        let ask = Ask { method: method.leak(), request: Vec::new() };
        assert_eq!(typed(&channel, ("", ""), &ask).await, Err("AUTH_REQUIRED".into()), "{}", ask.method);
        let in_json = post(&node.servers(), ask.method, json!({})).await;
        assert_eq!(in_json.refusal(), (401, "AUTH_REQUIRED", "REJECTED"), "{}", ask.method);
    }
}

#[tokio::test]
async fn admin_calls_are_the_admins_alone_on_either_protocol() {
    let (node, _admin) = guarded_node("").await;
    let (admin, mut stranger) = (Caller::new(&node, ADMIN).await, Caller::new(&node, STRANGER).await);
    for method in ADMIN_CALLS {
        // A path, for the one that takes any.
        let request = if method.starts_with("Lock") { "/l".to_owned().encode_to_vec() } else { Vec::new() };
        let (ask, refused) = (Ask { method, request }, Err("NOT_ADMIN".into()));
        assert_eq!(stranger.typed(&ask).await, refused, "{method}");
        if method != "Cluster/Import" {
            assert_eq!(stranger.in_json(&node, &ask).await, refused, "{method}");
        }
        let pipelined = stranger.pipelined(&ask).await;
        assert!(pipelined == refused || pipelined == Err("NO_METHOD".into()), "{method}: {pipelined:?}");
        assert_ne!(admin.typed(&ask).await, refused, "{method}");
    }
    for method in FOR_ANY_CALLER {
        stranger.typed(&Ask { method, request: Vec::new() }).await.unwrap();
    }
}
