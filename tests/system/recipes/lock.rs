//! The lock, through the Rust client.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::join_all;
use latchd_client::ErrorKind::{Fenced, Lost, NotAcquired, NotHolder};
use latchd_client::HoldState;
use latchd_client::proto::ReleaseRequest;

use crate::harness::{Cluster, refusal, soon, until};

#[tokio::test]
async fn waiters_are_granted_in_order_with_rising_tokens() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let mut guard = client.lock("/l").label("first").acquire().await.unwrap();
    let mut tickets = Vec::new();
    for label in ["a", "b", "c"] {
        tickets.push(cluster.client().await.lock("/l").label(label).request().in_line().await.unwrap());
    }
    let state = client.lock("/l").inspect().await.unwrap();
    assert_eq!(
        (state.holders[0].token, Some(state.holders[0].session)),
        (guard.token(), client.session_id())
    );
    assert_eq!(state.waiters.iter().map(|waiter| &waiter.label).collect::<Vec<_>>(), ["a", "b", "c"]);

    for ticket in tickets {
        assert!(ticket.is_waiting());
        let token = guard.token();
        guard.release().await.unwrap();
        guard = soon(ticket.granted()).await.unwrap();
        assert!(guard.token() > token);
    }
}

#[tokio::test]
async fn ten_tasks_on_one_session_enter_one_at_a_time() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let inside = Cell::new(0);
    let task = async |_| {
        for _ in 0..5 {
            let _guard = client.lock("/l").acquire().await.unwrap();
            assert_eq!(inside.replace(1), 0);
            client.sync().await.unwrap();
            inside.set(0);
        }
    };
    soon(join_all((0..10).map(task))).await;
}

#[tokio::test]
async fn an_owner_re_enters_and_must_release_each_time() {
    let cluster = Cluster::lone().await;
    let (client, other) = (cluster.client().await, cluster.client().await);
    let lock = client.lock("/l").owner("job");
    let (outer, inner) = (lock.acquire().await.unwrap(), soon(lock.acquire()).await.unwrap());
    assert_eq!(outer.token(), inner.token());
    drop(lock.request());

    let same_name_elsewhere = other.lock("/l").owner("job");
    outer.release().await.unwrap();
    assert!(same_name_elsewhere.try_acquire().await.unwrap().is_none());
    inner.release().await.unwrap();
    assert!(same_name_elsewhere.try_acquire().await.unwrap().is_some());
}

#[tokio::test]
async fn only_the_holder_releases() {
    let cluster = Cluster::lone().await;
    let (client, other) = (cluster.client().await, cluster.client().await);
    let guard = client.lock("/l").acquire().await.unwrap();
    other.sync().await.unwrap();
    // A hold is named by the id of its request, and that was the holder's first.
    assert_eq!(refusal(other.call(&ReleaseRequest { hold: 1 }).await), NotHolder);
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_wait_that_runs_out_leaves_no_claim() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let _guard = client.lock("/l").acquire().await.unwrap();
    assert_eq!(refusal(soon(client.lock("/l").wait(Duration::from_millis(50)).acquire()).await), NotAcquired);
    assert!(client.lock("/l").try_acquire().await.unwrap().is_none());
    assert_eq!(client.children("/l").await.unwrap().len(), 1);
}

#[tokio::test]
async fn giving_up_just_as_the_lock_is_granted_leaves_no_claim() {
    let cluster = Cluster::lone().await;
    let (holder, waiter) = (cluster.client().await, cluster.client().await);
    for round in 0..60 {
        let guard = soon(holder.lock("/l").acquire()).await.unwrap();
        let ticket = waiter.lock("/l").wait(Duration::from_millis(round % 5)).request();
        let give_up = async {
            match round % 3 {
                0 => drop(ticket),
                1 => drop(ticket.in_line().await),
                _ => drop(ticket.granted().await),
            }
        };
        soon(async { tokio::join!(guard.release(), give_up) }).await.0.unwrap();
    }
    until(async || holder.lock("/l").inspect().await.unwrap().holders.is_empty()).await;
}

#[tokio::test]
async fn a_holder_whose_node_is_deleted_is_told_and_fenced() {
    let cluster = Cluster::lone().await;
    let (client, operator) = (cluster.client().await, cluster.client().await);
    let guard = client.lock("/l").acquire().await.unwrap();
    client.create("/data", "").fence(guard.fence()).await.unwrap();

    operator.delete(guard.node()).await.unwrap();
    assert_eq!(soon(guard.lost()).await.kind(), Lost);
    assert_eq!((guard.state(), guard.valid_for()), (HoldState::Lost, Duration::ZERO));
    let _next = soon(operator.lock("/l").acquire()).await.unwrap();
    assert_eq!(refusal(client.set("/data", "late").fence(guard.fence()).await), Fenced);
    assert_eq!(
        refusal(client.transaction().check_held(guard.fence()).then(client.delete("/data")).await),
        Fenced
    );
    assert_eq!(refusal(client.config("c").publish("late").fence(guard.fence()).await), Fenced);
    assert_eq!(refusal(guard.release().await), Lost);
}

#[tokio::test]
async fn the_parents_of_locks_used_once_go_away_and_their_memory_with_them() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let bytes = async || {
        // It lets the results of earlier writes go.
        client.set("/", "").await.unwrap();
        cluster.members[0].metric("latchd_tree_bytes").await
    };
    let before = bytes().await;
    let cycle = async |index| {
        client.lock(format!("/once/{index}/l")).acquire().await.unwrap().release().await.unwrap()
    };
    soon(join_all((0..500).map(cycle))).await;
    until(async || client.exists("/once").await.unwrap().is_none()).await;
    assert_eq!(bytes().await, before);
}
