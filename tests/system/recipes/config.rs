//! The config publisher, through the Rust client.

use latchd_client::ErrorKind::{BadVersion, NoNode, NoRevision};
use latchd_client::{ConfigUpdate, Subscription};

use crate::harness::{Cluster, Flow, Proxy, refusal, soon};

async fn next_value(updates: &mut Subscription<ConfigUpdate>) -> Option<String> {
    let update = soon(updates.next()).await.unwrap();
    assert!(!update.gap);
    update.current.map(|current| String::from_utf8(current.value).unwrap())
}

#[tokio::test]
async fn a_rollback_publishes_exactly_the_old_value_as_a_new_revision() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let config = client.config("app/db");
    assert_eq!(config.publish(b"\xff one").if_revision(0).await.unwrap(), 1);
    assert_eq!(refusal(config.publish("late").if_revision(0).await), BadVersion);
    assert_eq!(config.publish("two").if_revision(1).await.unwrap(), 2);
    assert_eq!(refusal(config.rollback(1).if_revision(1).await), BadVersion);
    assert_eq!(config.rollback(1).await.unwrap(), 3);

    assert_eq!(client.get("/config/app/db").await.unwrap().bytes(), b"\xff one");
    assert_eq!(config.get().revision(2).await.unwrap().value, b"two");
    let history: Vec<_> =
        config.history().await.unwrap().into_iter().map(|old| (old.revision, old.value)).collect();
    assert_eq!(history, [(1, b"\xff one".to_vec()), (2, b"two".to_vec()), (3, b"\xff one".to_vec())]);
}

#[tokio::test]
async fn a_first_revision_that_a_plain_write_replaces_can_be_rolled_back_to() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    client.config("c").publish("one").await.unwrap();
    client.set("/config/c", "mistake").await.unwrap();
    assert_eq!(client.config("c").rollback(1).await.unwrap(), 3);
    assert_eq!(client.config("c").get().await.unwrap().value, b"one");
}

#[tokio::test]
async fn the_history_is_bounded() {
    let cluster = Cluster::lone().await;
    let config = cluster.client().await.config("c");
    let publishes: Vec<_> = (1..=300).map(|value: i32| config.publish(value.to_string()).send()).collect();
    for publish in publishes {
        soon(publish).await.unwrap();
    }
    let history = config.history().await.unwrap();
    assert!(history.len() < 300 && history.last().unwrap().revision == 300);
    assert!(history.iter().all(|old| old.value == old.revision.to_string().as_bytes()));
    assert_eq!(refusal(config.rollback(1).await), NoRevision);
}

#[tokio::test]
async fn names_nest_and_a_delete_leaves_those_below() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    for name in ["a", "a/b/c", "z"] {
        client.config(name).publish(name).await.unwrap();
    }
    assert_eq!(client.config_names("").await.unwrap(), ["a", "a/b/c", "z"]);
    assert_eq!(refusal(client.config("a/b").get().await), NoNode);

    client.config("a").delete().await.unwrap();
    assert_eq!(refusal(client.config("a").get().await), NoNode);
    assert_eq!(client.config_names("a").await.unwrap(), ["a/b/c"]);
}

#[tokio::test]
async fn a_subscriber_gets_every_revision_across_a_reconnect() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let config = cluster.client().await.config("c");
    let mut updates = proxy.builder().connect().await.unwrap().config("c").subscribe().await.unwrap();
    assert_eq!(next_value(&mut updates).await, None);
    config.publish("1").await.unwrap();
    assert_eq!(next_value(&mut updates).await.unwrap(), "1");

    proxy.set(Flow::Cut);
    config.publish("2").await.unwrap();
    config.publish("3").await.unwrap();
    proxy.set(Flow::Open);
    assert_eq!(next_value(&mut updates).await.unwrap(), "2");
    assert_eq!(next_value(&mut updates).await.unwrap(), "3");
    config.delete().await.unwrap();
    assert_eq!(next_value(&mut updates).await, None);
}
