use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use latchd_client::ErrorKind;

use crate::harness::{Cluster, Flow, HOLD, Process, Proxy, refusal, soon};

#[tokio::test]
async fn a_removal_lets_waiters_pass_even_those_that_were_away_while_it_was_down() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let barrier = cluster.client().await.barrier("/b/b");
    soon(barrier.wait()).await.unwrap();
    cluster.run(&["barrier", "set", "/b/b"]).await.success();
    cluster.run(&["barrier", "wait", "/b/b", "--wait", "100ms"]).await.failure(75, "still up");
    let present = barrier.arrive().await.unwrap();
    let away = proxy.builder().connect().await.unwrap().barrier("/b/b").arrive().await.unwrap();
    proxy.set(Flow::Cut);
    cluster.run(&["barrier", "remove", "/b/b"]).await.success();
    barrier.set().await.unwrap();
    proxy.set(Flow::Open);
    soon(present.passed()).await.unwrap();
    soon(away.passed()).await.unwrap();
}

#[tokio::test]
async fn a_member_that_times_out_no_longer_counts() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let barrier = client.double_barrier("/d", 2);
    assert_eq!(
        refusal(barrier.clone().wait(Duration::from_millis(50)).enter().await),
        ErrorKind::NotAcquired
    );
    let first = barrier.request().in_line().await.unwrap();
    assert_eq!(refusal(client.double_barrier("/d", 3).enter().await), ErrorKind::WrongSize);
    assert!(first.is_waiting());

    let (second, first) = (soon(barrier.enter()).await.unwrap(), soon(first.granted()).await.unwrap());
    let mut leaving = Box::pin(first.leave());
    for _ in 0..3 {
        assert!(leaving.as_mut().now_or_never().is_none());
        client.sync().await.unwrap();
    }
    soon(second.leave()).await.unwrap();
    soon(leaving).await.unwrap();
    assert!(barrier.request().in_line().await.unwrap().is_waiting(), "the next round began with one");
}

#[tokio::test]
async fn commands_start_together_and_end_together() {
    let cluster = Cluster::lone().await;
    cluster
        .run(&["barrier", "enter", "/d", "--size", "3", "--wait", "100ms", "--", "true"])
        .await
        .failure(75, "/d");
    let mut members: Vec<_> =
        (0..3).map(|_| cluster.spawn(&[&["barrier", "enter", "/d", "--size", "3"], HOLD].concat())).collect();
    assert_eq!(join_all(members.iter_mut().map(Process::line)).await, ["running"; 3]);
    join_all(members.into_iter().map(Process::finish))
        .await
        .into_iter()
        .for_each(|member| drop(member.success()));
}
