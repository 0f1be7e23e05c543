//! Seeing who holds, and making a holder let go.

use std::ops::ControlFlow;

use latchd_client::{Acl, ErrorKind};

use crate::harness::{Cluster, HOLD, refusal, soon, until};

#[tokio::test]
async fn locks_shows_who_holds_and_waits_since_when_and_from_where() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let _holder = client.lock("/jobs/a").label("first\u{1b}[2J").acquire().await.unwrap();
    let _waiter = client.lock("/jobs/a").label("second").request().in_line().await.unwrap();
    let _permit = client.semaphore("/pool", 4).acquire().await.unwrap();
    let _leader = client.latch("/boss").campaign("me").await.unwrap();
    let owner = cluster.builder().digest("u", "p").default_acl(Acl::creator_only()).connect().await.unwrap();
    let _secret = owner.lock("/secret/l").acquire().await.unwrap();

    let locks = cluster.run(&["locks", "--json"]).await.json();
    let listed: Vec<_> = locks
        .as_array()
        .unwrap()
        .iter()
        .map(|lock| format!("{} {}", lock["path"], lock["kind"]).replace('"', ""))
        .collect();
    assert_eq!(listed, ["/boss latch", "/jobs/a mutex", "/pool semaphore"]);
    let waiter = &locks[1]["waiters"][0];
    assert_eq!([&waiter["label"], &waiter["address"]], ["second", "127.0.0.1"]);
    assert!(waiter["since_ms"].as_i64() >= locks[1]["holders"][0]["since_ms"].as_i64());
    let table = cluster.run(&["locks", "/jobs"]).await.success();
    assert!(table.lines().count() == 3 && table.contains(r"first\u{1b}[2J"), "{table}");
    assert_eq!(owner.locks("/secret").await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_holder_that_is_asked_keeps_the_lock_until_it_lets_go() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let guard = client.lock("/l").label("mine").acquire().await.unwrap();
    assert_eq!(cluster.run(&["locks", "ask", "/l"]).await.success().trim(), guard.node());
    soon(guard.asked()).await;
    let holder = client.lock("/l").inspect().await.unwrap().holders.remove(0);
    assert!(holder.asked && holder.label == "mine");
    guard.release().await.unwrap();
    cluster.run(&["locks", "ask", "/l"]).await.failure(1, "nobody holds /l");

    let mut yielding = cluster.spawn(&[&["lock", "/l", "--yield"], HOLD].concat());
    yielding.line().await;
    client.lock("/l").ask_to_release().await.unwrap();
    yielding.exit().await.failure(143, "");
}

#[tokio::test]
async fn a_forced_release_passes_the_lock_on_whatever_its_acl() {
    let cluster = Cluster::lone().await;
    let owner = cluster.builder().digest("u", "p").default_acl(Acl::creator_only()).connect().await.unwrap();
    let guard = owner.lock("/l").acquire().await.unwrap();
    let next = owner.lock("/l").request().in_line().await.unwrap();
    assert_eq!(refusal(cluster.client().await.lock("/l").ask_to_release().await), ErrorKind::NoAuth);
    cluster.run(&["locks", "release", "/l"]).await.success();
    assert_eq!(soon(guard.lost()).await.kind(), ErrorKind::Lost);
    assert!(soon(next.granted()).await.unwrap().token() > guard.token());
    assert!(cluster.members[0].log().contains("ForceRelease"));
}

#[tokio::test]
async fn leadership_goes_to_the_named_candidate_and_tokens_still_rise() {
    let cluster = Cluster::lone().await;
    let latch = cluster.client().await.latch("/boss");
    let first = latch.campaign("a").await.unwrap();
    let (passed, named) =
        (latch.stand("b").in_line().await.unwrap(), latch.stand("c").in_line().await.unwrap());
    cluster.run(&["locks", "hand-over", "/boss", "nobody"]).await.failure(1, "no candidate \"nobody\"");
    cluster.run(&["locks", "hand-over", "/boss", "c"]).await.success();
    soon(first.asked()).await;
    assert!(named.is_waiting());
    let token = first.token();
    first.release().await.unwrap();

    let second = soon(named.granted()).await.unwrap();
    let tokens = [token, second.token()];
    second.release().await.unwrap();
    let third = soon(passed.granted()).await.unwrap();
    assert!(tokens[0] < tokens[1] && tokens[1] < third.token());
}

#[tokio::test]
async fn a_selector_stands_again_after_each_term_and_after_a_loss() {
    let cluster = Cluster::lone().await;
    let (client, mut tokens) = (cluster.client().await, Vec::new());
    let leading = client.lead_in_turns("/turns", "me", async |leadership| {
        tokens.push(leadership.token());
        match tokens.len() {
            1 => ControlFlow::Continue(()),
            2 => {
                assert_eq!(client.latch("/turns").leader().await.unwrap().unwrap().label, "me");
                client.delete(leadership.node()).await.unwrap();
                std::future::pending().await
            }
            _ => ControlFlow::Break("done"),
        }
    });
    assert_eq!(soon(leading).await, Ok("done"));
    assert!(tokens.len() == 3 && tokens.is_sorted_by(|a, b| a < b));
    until(async || client.latch("/turns").leader().await.unwrap().is_none()).await;
}
