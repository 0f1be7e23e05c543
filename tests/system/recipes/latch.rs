//! Leader election, through the Rust client.

use latchd_client::ErrorKind::Lost;
use latchd_client::{Claimant, HoldState, Subscription};
use latchd_proto::Method;
use latchd_proto::v1::{HandOverRequest, SessionInfo, SessionRequest};

use crate::harness::h2::{Connection, framed};
use crate::harness::{Cluster, Flow, Proxy, SHORT_SESSION, soon, until};

async fn next_leader(leaders: &mut Subscription<Option<Claimant>>) -> Option<(String, u64)> {
    soon(leaders.next()).await.unwrap().map(|leader| (leader.label, leader.token))
}

#[tokio::test]
async fn observers_see_each_term() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let latch = client.latch("/e");
    let mut leaders = latch.observe().await.unwrap();
    assert_eq!(next_leader(&mut leaders).await, None);

    let first = latch.campaign("a").await.unwrap();
    assert_eq!(next_leader(&mut leaders).await, Some(("a".into(), first.token())));
    let second = latch.stand("b").in_line().await.unwrap();
    let participants = latch.participants().await.unwrap();
    assert_eq!(participants.iter().map(|candidate| &candidate.label).collect::<Vec<_>>(), ["a", "b"]);

    first.release().await.unwrap();
    let second = soon(second.granted()).await.unwrap();
    assert_eq!(next_leader(&mut leaders).await, Some(("b".into(), second.token())));

    client.delete(second.node()).await.unwrap();
    assert_eq!(soon(second.lost()).await.kind(), Lost);
    assert_eq!(next_leader(&mut leaders).await, None);
}

#[tokio::test]
async fn a_leader_that_reconnects_is_the_only_one_and_a_deposed_one_is_told() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let (client, rival) = (proxy.builder().connect().await.unwrap(), cluster.client().await);
    let term = client.latch("/e").campaign("a").await.unwrap();
    let candidacy = rival.latch("/e").stand("b").in_line().await.unwrap();

    proxy.reset();
    assert_eq!(soon(client.latch("/e").participants()).await.unwrap().len(), 2);
    until(async || term.state() == HoldState::Held).await;
    assert!(candidacy.is_waiting());

    proxy.set(Flow::Cut);
    rival.delete(term.node()).await.unwrap();
    let _next = soon(candidacy.granted()).await.unwrap();
    proxy.set(Flow::Open);
    assert_eq!(soon(term.lost()).await.kind(), Lost);
    assert_eq!(rival.latch("/e").participants().await.unwrap().len(), 1);
}

#[tokio::test]
async fn an_expired_leader_can_stand_again_behind_its_old_node() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let client = proxy.builder().session_timeout(SHORT_SESSION).connect().await.unwrap();
    let latch = client.latch("/e");
    let old = latch.campaign("a").await.unwrap();

    proxy.set(Flow::RequestsOnly);
    soon(old.lost()).await;
    proxy.reset();
    let new = soon(latch.campaign("a")).await.unwrap();
    assert!(new.token() > old.token());
    assert_eq!(latch.leader().await.unwrap().unwrap().token, new.token());
}

#[tokio::test]
async fn a_hand_over_sees_the_candidacy_that_was_sent_before_it() {
    let cluster = Cluster::lone().await;
    let latch = cluster.client().await.latch("/e");
    let leader = latch.campaign("a").await.unwrap();
    let successor = latch.stand("b");
    latch.hand_over("b").await.unwrap();
    leader.release().await.unwrap();
    soon(successor.granted()).await.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn a_hand_over_that_is_sent_again_gets_its_first_answer() {
    let cluster = Cluster::lone().await;
    let latch = cluster.client().await.latch("/e");
    let leader = latch.campaign("a").await.unwrap();
    let mut connection = Connection::open(&cluster.servers()).await.unwrap();
    let open =
        futures_util::stream::iter([framed(&SessionRequest { timeout_ms: 40_000, ..Default::default() })]);
    let SessionInfo { key, .. } =
        connection.call(SessionRequest::NAME, &[], open).await.unwrap().message().await.unwrap();
    let mut hand_over = async |id| {
        let request =
            futures_util::stream::iter([framed(&HandOverRequest { path: "/e".into(), to: "a".into() })]);
        let metadata = [("latchd-session", &*key), ("latchd-request-id", id)];
        connection.call(HandOverRequest::NAME, &metadata, request).await?.bytes().await.map(drop)
    };
    hand_over("1").await.unwrap();
    let _next = latch.stand("b").in_line().await.unwrap();
    leader.release().await.unwrap();
    assert_eq!([hand_over("1").await, hand_over("2").await], [Ok(()), Err("BAD_ARGUMENT".into())]);
}
