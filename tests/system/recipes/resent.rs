//! What the server does for a client that only sends the same bytes again.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use latchd_proto::Method;
use latchd_proto::v1::reply::Kind;
use latchd_proto::v1::session_client::SessionClient;
use latchd_proto::v1::*;
use prost::Message;

use crate::harness::{Cluster, soon, until};

const HOUR_MS: u64 = 3_600_000;

fn call<M: Method>(id: u64, request: M) -> Call {
    Call { id, method: M::NAME.into(), request: request.encode_to_vec().into(), ..Default::default() }
}

fn write_lock(id: u64, path: &str) -> Call {
    call(id, AcquireReadWriteRequest { path: path.into(), label: "me".into(), ..Default::default() })
}

/// A session that is resumed on a new stream for each exchange.
struct Resuming {
    address: String,
    key: String,
}

impl Resuming {
    fn new(cluster: &Cluster) -> Self {
        Self { address: format!("http://{}", cluster.servers()), key: String::new() }
    }

    /// The first reply to each call.
    async fn send<const N: usize>(&mut self, calls: [Call; N]) -> [Reply; N] {
        let session = Some(SessionRequest { timeout_ms: u32::MAX, resume_key: self.key.clone() });
        let first = Calls { session, calls: calls.to_vec(), ..Default::default() };
        let mut stub = SessionClient::connect(self.address.clone()).await.unwrap();
        let mut replies =
            stub.pipeline(stream::iter([first]).chain(stream::pending())).await.unwrap().into_inner();
        let mut firsts = BTreeMap::new();
        while firsts.len() < N {
            let message = soon(replies.message()).await.unwrap().unwrap();
            if let Some(session) = message.session {
                self.key = session.key;
            }
            for reply in message.replies {
                firsts.entry(reply.id).or_insert(reply);
            }
        }
        calls.map(|call| firsts.remove(&call.id).unwrap())
    }
}

fn reason(reply: Reply) -> String {
    reply.failure.unwrap().reason
}

fn grant(reply: Reply) -> Grant {
    assert_eq!((reply.kind(), &reply.failure), (Kind::Item, &None));
    Grant::decode(reply.response).unwrap()
}

#[tokio::test]
async fn a_wait_goes_on_for_what_is_left_of_it() {
    let cluster = Cluster::lone().await;
    let (client, mut session) = (cluster.client().await, Resuming::new(&cluster));
    let _held = client.lock("/l").acquire().await.unwrap();
    let acquire = call(1, AcquireRequest { path: "/l".into(), wait_ms: Some(HOUR_MS), ..Default::default() });
    for (waited_ms, was_granted) in [(0, false), (HOUR_MS / 2, false), (HOUR_MS, true)] {
        let [reply] = session.send([Call { waited_ms, was_granted, ..acquire.clone() }]).await;
        assert_eq!(reply.kind(), Kind::Waiting);
    }
    let [reply] = session.send([Call { waited_ms: HOUR_MS + 1, ..acquire }]).await;
    assert_eq!(reason(reply), "NOT_ACQUIRED");
    assert_eq!(client.lock("/l").inspect().await.unwrap().waiter_count, 0);
}

#[tokio::test]
async fn a_downgrade_ends_the_write_lock_and_applies_once() {
    let cluster = Cluster::lone().await;
    let (client, mut session) = (cluster.client().await, Resuming::new(&cluster));
    let downgrade = call(2, DowngradeRequest { hold: 1 });
    let [writing, reading] = session.send([write_lock(1, "/rw"), downgrade.clone()]).await.map(grant);
    assert_eq!((reading.hold, reading.token), (2, writing.token));
    let [writer, again] = session.send([write_lock(1, "/rw"), downgrade]).await;
    assert_eq!((reason(writer), grant(again)), ("NOT_ACQUIRED".into(), reading.clone()));
    let holders = client.lock("/rw").inspect().await.unwrap().holders;
    let holders: Vec<_> = holders.iter().map(|it| (it.node.as_str(), it.label.as_str(), it.shared)).collect();
    assert_eq!(holders, [(reading.node.as_str(), "me", true)]);
}

#[tokio::test]
async fn only_a_write_lock_that_is_held_is_downgraded() {
    let cluster = Cluster::lone().await;
    let (client, mut session) = (cluster.client().await, Resuming::new(&cluster));
    let plain = call(3, AcquireRequest { path: "/l".into(), ..Default::default() });
    let [deleted, ..] = session.send([write_lock(1, "/rw"), write_lock(2, "/rw"), plain]).await;
    let [waiting, plain, unknown] = session
        .send([(4, 2), (5, 3), (6, 99)].map(|(id, hold)| call(id, DowngradeRequest { hold })))
        .await
        .map(reason);
    assert_eq!([waiting, plain, unknown], ["BAD_ARGUMENT", "BAD_ARGUMENT", "NOT_HOLDER"]);
    client.delete(grant(deleted).node).await.unwrap();
    assert_eq!(session.send([call(7, DowngradeRequest { hold: 1 })]).await.map(reason), ["LOST"]);
}

#[tokio::test]
async fn of_two_that_join_when_absent_one_gets_the_place_and_the_other_waits_on() {
    let cluster = Cluster::lone().await;
    let (client, mut session) = (cluster.client().await, Resuming::new(&cluster));
    let present = client.group("/g").join("a", "0").await.unwrap();
    let joins = [1, 2].map(|id| {
        let status = id.to_string().into();
        call(
            id,
            JoinRequest { path: "/g".into(), id: "a".into(), status, when_absent: true, acl: Vec::new() },
        )
    });
    assert_eq!(session.send(joins.clone()).await.map(|reply| reply.kind()), [Kind::Waiting; 2]);
    assert_eq!(client.get("/g/a").await.unwrap().bytes(), b"0");
    present.leave().await.unwrap();
    let has =
        async |status: &str| client.get("/g/a").await.is_ok_and(|node| node.bytes() == status.as_bytes());

    // Each copy takes up the wait, and may end it only after its first reply.
    until(async || session.send(joins.clone()).await.iter().any(|reply| reply.kind() == Kind::Item)).await;
    let (winner, other) = if has("1").await { (1, 1) } else { (2, 0) };
    let [released] = session.send([call(3, ReleaseRequest { hold: winner })]).await;
    assert_eq!(released.failure, None);
    until(async || session.send([joins[other].clone()]).await[0].kind() == Kind::Item).await;
    assert!(has(&(other + 1).to_string()).await);
}

#[tokio::test]
async fn a_delete_in_parts_that_comes_again_leaves_a_later_node_alone() {
    let cluster = Cluster::lone().await;
    let (client, mut session) = (cluster.client().await, Resuming::new(&cluster));
    let request = DeleteRequest { path: "/t".into(), recursive: true, in_parts: true, ..Default::default() };
    client.create("/t", "").await.unwrap();
    for _ in 0..6 {
        let child = || client.create("/t/", "").sequential();
        (0..17_000).fold(client.transaction(), |all, _| all.then(child())).await.unwrap();
    }
    let [deleted] = session.send([call(1, request.clone())]).await;
    assert_eq!((deleted.failure, client.exists("/t").await.unwrap()), (None, None));
    client.create("/t/later", "").parents().await.unwrap();
    let [again] = session.send([call(1, request)]).await;
    assert_eq!(again.failure, None);
    assert_eq!(client.children("/t").await.unwrap(), ["later"]);
}
