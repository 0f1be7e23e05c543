//! The default limits follow what the process may have, and the metrics say what it takes.

use futures_util::future::{join_all, try_join_all};
use futures_util::stream;
use latchd_client::{Acl, ErrorKind};
use latchd_proto::Method;
use latchd_proto::v1::*;
use tokio::net::TcpStream;

use super::{LONG_SESSIONS, under};
use crate::harness::h2::{Connection, framed};
use crate::harness::{Cluster, allow_many_descriptors, refusal, soon, until};

#[tokio::test]
async fn under_a_memory_cap_a_member_refuses_to_grow_and_loads_what_it_took() {
    let mut node = under(&format!("--data={}", 512 << 20)).await;
    let client = node.client().await;
    let mut count = 0;
    let refused = loop {
        match soon(client.create(format!("/{count}"), vec![1; 1 << 20])).await {
            Ok(_) => count += 1,
            refused => break refusal(refused),
        }
    };
    assert_eq!((refused, count), (ErrorKind::Limit, 128));
    node.member(1).restart().await;
    assert_eq!(soon(client.get("/127")).await.unwrap().bytes().len(), 1 << 20);
    soon(client.delete("/0")).await.unwrap();
    soon(client.create("/0", "")).await.unwrap();
}

#[tokio::test]
async fn clients_cannot_take_the_descriptors_that_the_log_needs() {
    allow_many_descriptors();
    let node = under("--nofile=256:256").await;
    let (member, client) = (&node.members[0], node.client().await);
    assert_eq!(member.metric("latchd_connections_limit").await, 160);
    let idle = try_join_all((0..300).map(|_| TcpStream::connect(member.address()))).await.unwrap();
    // Enough for new segments, and for a snapshot.
    for _ in 0..80 {
        soon(client.set("/", vec![1; 1 << 20])).await.unwrap();
    }
    assert!(member.log().contains("maxCnxns") && !member.log().contains("ERROR"));
    drop(idle);
    until(async || member.page("/readyz").await.contains(" 200 ")).await;
}

#[tokio::test]
async fn the_results_of_takes_keep_no_items_and_those_of_pops_are_bounded_in_all() {
    let node = Cluster::start(1, LONG_SESSIONS).await;
    let (producer, mut connection) = (node.client().await, Connection::open(&node.servers()).await.unwrap());
    let mut call = async |method: &str, session: &[(&str, &str)], message| {
        connection.call(method, session, stream::iter([message])).await.unwrap()
    };
    let tree_bytes = async || node.members[0].metric("latchd_tree_bytes").await;
    for (pops, least, most) in [(false, 0, 1 << 20), (true, 32 << 20, 40 << 20)] {
        for _ in 0..4 {
            let opened =
                call(SessionRequest::NAME, &[], framed(&SessionRequest::default())).await.message().await;
            let SessionInfo { key, .. } = opened.unwrap();
            for id in 1..=15 {
                producer.queue("/q").put(vec![1; 1 << 20]).await.unwrap();
                let number = id.to_string();
                let session = [("latchd-session", &*key), ("latchd-request-id", &*number)];
                if pops {
                    call(PopRequest::NAME, &session, framed(&PopRequest { path: "/q".into() })).await;
                } else {
                    call(
                        TakeRequest::NAME,
                        &session,
                        framed(&TakeRequest { path: "/q".into(), ..Default::default() }),
                    )
                    .await;
                    call(AcknowledgeRequest::NAME, &session[..1], framed(&AcknowledgeRequest { hold: id }))
                        .await;
                }
            }
        }
        assert!((least..most).contains(&tree_bytes().await), "{}", tree_bytes().await);
    }
}

#[tokio::test]
#[ignore = "it takes minutes unless it is optimised"]
async fn the_metrics_grow_within_a_third_of_resident_memory() {
    const COUNT: usize = 200_000;
    let grow = async |shape: &str| {
        let node = Cluster::start(1, &format!("{LONG_SESSIONS}snapSizeLimitInKb=1000000")).await;
        let (member, client) =
            (&node.members[0], node.builder().digest("user", "password").connect().await.unwrap());
        let measure = async || {
            let mut counted = 0;
            for metric in ["tree_bytes", "client_bytes", "watch_journal_bytes"] {
                counted += member.metric(&format!("latchd_{metric}")).await;
            }
            (counted as f64, member.memory("RssAnon") as f64)
        };
        let add = async |number: usize| {
            let path = format!("/orders/{number:07}");
            match shape {
                "locks" => return Some(client.lock(path).acquire().await.unwrap()),
                "instances" => {
                    drop(client.service("s").register_persistent(format!("host-{number}:80")).await.unwrap())
                }
                _ => drop(
                    client
                        .create(format!("{path}/state"), [1; 100])
                        .parents()
                        .acl(Acl::creator_only())
                        .await
                        .unwrap(),
                ),
            }
            None
        };
        // Fills the log's tail.
        for _ in 0..3 {
            soon(join_all((0..3000).map(|_| client.set("/", [1; 1000]).send()))).await;
        }
        let before = measure().await;
        let mut held = Vec::new();
        for start in (0..COUNT).step_by(500) {
            held.extend(soon(join_all((start..start + 500).map(&add))).await);
        }
        let after = measure().await;
        let ratio = (after.0 - before.0) / (after.1 - before.1);
        println!("{shape}: the metrics grew by {ratio:.2} of resident memory");
        assert!((0.67..1.33).contains(&ratio), "{shape}: from {before:?} to {after:?}");
    };
    for shape in ["locks", "instances", "protected pairs"] {
        grow(shape).await;
    }
}
