use super::follower::{follow, next_localities, register};
use crate::harness::ads::{Ads, ENDPOINTS, request};
use crate::harness::h2::Connection;
use crate::harness::{Cluster, QUICK_ELECTIONS, eventually, soon, until};

#[tokio::test]
async fn a_member_without_a_quorum_sends_no_endpoints_and_sends_its_clients_away() {
    let mut cluster = Cluster::start(3, QUICK_ELECTIONS).await;
    register(&cluster.client().await, 1, "", 1).await;
    let address = cluster.member(1).address();
    let mut stream = follow(&address, "").await;
    assert_eq!(next_localities(&mut stream).await, ["0  1: 10.0.0.1*1"]);

    cluster.member(2).kill().await;
    cluster.member(3).kill().await;
    assert_eq!(soon(stream.receive()).await.unwrap_err(), "NOT_READY");
    let mut connection = Connection::open(&address).await.unwrap();
    let refused = Ads::open_on(&mut connection, &[], request(ENDPOINTS, &["api"])).await;
    assert_eq!(refused.err().unwrap(), "NOT_READY");
    until(async || connection.is_closed()).await;

    // The first that it says after its return is what the others did without it.
    cluster.member(1).kill().await;
    cluster.member(2).spawn();
    cluster.member(3).spawn();
    register(&cluster.client().await, 2, "", 1).await;
    cluster.member(1).spawn();
    let mut stream = eventually(async || Ads::open(&address, request(ENDPOINTS, &["api"])).await.ok()).await;
    assert_eq!(next_localities(&mut stream).await, ["0  2: 10.0.0.1*1 10.0.0.2*1"]);
}

#[tokio::test]
async fn a_stream_on_a_follower_outlasts_the_leader() {
    let mut cluster = Cluster::start(3, "").await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let client = cluster.member(follower).client().await;
    register(&client, 1, "", 1).await;
    let mut stream = follow(&cluster.member(follower).address(), "").await;
    next_localities(&mut stream).await;
    cluster.member(leader).kill().await;
    register(&client, 2, "", 1).await;
    assert_eq!(next_localities(&mut stream).await, ["0  2: 10.0.0.1*1 10.0.0.2*1"]);
}
