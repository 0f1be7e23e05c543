use futures_util::FutureExt;
use latchd_client::HoldState;
use latchd_proto::v1::tree_client::TreeClient;
use latchd_proto::v1::{GetRequest, WatchRequest};
use tonic::Code;

use super::network::Network;
use crate::harness::{SHORT_SESSION, soon, until};

#[tokio::test]
async fn a_leader_in_a_minority_grants_nothing_reads_nothing_stale_and_expires_nobody() {
    let (network, mut cluster) = Network::with_cluster(3).await;
    let (old, other) = (cluster.leader().await, cluster.follower().await);
    let on_old = cluster.member(old).builder().only_given_servers();
    let stranded = on_old.clone().session_timeout(2 * SHORT_SESSION).connect().await.unwrap();
    let hopeful = on_old.connect().await.unwrap();
    let mover = cluster.member(old).builder().connect().await.unwrap();
    let majority = cluster.member(other).builder().only_given_servers().session_timeout(2 * SHORT_SESSION);
    let majority = majority.connect().await.unwrap();
    let lost = stranded.lock("/lost").acquire().await.unwrap();
    let moved = mover.lock("/moved").acquire().await.unwrap();
    let kept = majority.lock("/kept").acquire().await.unwrap();
    majority.create("/value", "old").await.unwrap();
    let mut stub = TreeClient::connect(format!("http://{}", cluster.member(old).address())).await.unwrap();
    let mut stream =
        stub.watch(WatchRequest { path: "/value".into(), ..Default::default() }).await.unwrap().into_inner();
    stream.message().await.unwrap();

    network.isolate(old);
    let wanted = hopeful.lock("/free").request();
    soon(majority.set("/value", "new")).await.unwrap();
    let read = soon(stub.get(GetRequest { path: "/value".into(), ..Default::default() })).await;
    assert_eq!(read.unwrap_err().code(), Code::Unavailable);
    assert_eq!(soon(stream.message()).await.unwrap_err().code(), Code::Unavailable);
    cluster.member(old).unready("no quorum").await;
    let free = majority.lock("/free").try_acquire().await.unwrap().unwrap();

    let taken = soon(majority.lock("/lost").acquire()).await.unwrap();
    assert_eq!(lost.state(), HoldState::Lost);
    assert!(taken.token() > lost.token());
    assert!(!matches!(wanted.granted().now_or_never(), Some(Ok(_))));
    let left = cluster.member(old).address();
    until(async || moved.state() == HoldState::Held && mover.server().is_some_and(|now| now != left)).await;
    assert!(!cluster.member(old).log().contains("a session expired"));

    network.heal();
    cluster.leader().await;
    assert_eq!(cluster.member(old).client().await.get("/value").await.unwrap().bytes(), b"new");
    for (client, guard) in [(&mover, &moved), (&majority, &kept), (&majority, &free)] {
        client.set("/value", "fenced").fence(guard.fence()).await.unwrap();
    }
}

#[tokio::test]
async fn a_follower_that_was_cut_off_returns_without_an_election() {
    let (network, mut cluster) = Network::with_cluster(3).await;
    let follower = cluster.follower().await;
    network.isolate(follower);
    cluster.member(follower).unready("no quorum").await;
    // However often it campaigned meanwhile, its term is not above the leader's.
    let own_term = cluster.member(follower).builder().cluster().unwrap().status().await.unwrap().term;
    assert!(own_term <= cluster.status().await.term);
    network.heal();
    cluster.member(follower).client().await.create("/back", "").await.unwrap();
}
