//! What a recipe wrote stays, and stays protected, whatever became of its node before.

use std::time::Duration;

use latchd_client::ErrorKind::{Limit, NoAuth};
use latchd_client::{Acl, Client};

use crate::harness::wire::{self, NO_AUTH, Wire};
use crate::harness::{Cluster, refusal, soon, until};

const DAY: Duration = Duration::from_secs(86_400);

async fn ada_and_a_stranger(settings: &str) -> (Cluster, Client, Client) {
    let node = Cluster::start(1, settings).await;
    let ada =
        node.builder().digest("ada", "secret").default_acl(Acl::creator_only()).connect().await.unwrap();
    let stranger = node.client().await;
    (node, ada, stranger)
}

#[tokio::test]
async fn a_value_on_a_recipes_parent_is_not_reaped_with_it() {
    let (_node, _, client) = ada_and_a_stranger("znode.container.checkIntervalMs=100\n").await;
    let mut guards = Vec::new();
    for parent in ["/counter", "/config/name", "/barrier", "/set", "/acl", "/control"] {
        guards.push(client.lock(format!("{parent}/lock")).acquire().await.unwrap());
    }
    client.counter("/counter").add(5).await.unwrap();
    client.config("name").publish("value").await.unwrap();
    client.barrier("/barrier").set().await.unwrap();
    client.set("/set", "value").await.unwrap();
    client.set_acl("/acl", "ip:127.0.0.1:cdrwa".parse().unwrap()).await.unwrap();
    for guard in guards {
        guard.release().await.unwrap();
    }
    until(async || client.exists("/control").await.unwrap().is_none()).await;
    assert_eq!(
        client.children("/").await.unwrap(),
        ["acl", "barrier", "config", "counter", "set", "zookeeper"]
    );
    assert_eq!(client.counter("/counter").get().await.unwrap(), 5);
    assert_eq!(client.config("name").get().await.unwrap().value, b"value");
}

#[tokio::test]
async fn an_acl_is_not_dropped_where_the_node_exists() {
    let (_node, ada, stranger) = ada_and_a_stranger("").await;
    stranger.config("parent/child").publish("public").await.unwrap();
    stranger.config("public").publish("public").await.unwrap();
    for name in ["parent", "public"] {
        let mut watch = stranger.watch(format!("/config/{name}")).start().await.unwrap();
        soon(watch.next()).await.unwrap();
        ada.config(name).publish("secret").await.unwrap();
        assert_eq!(refusal(soon(watch.next()).await), NoAuth);
        assert_eq!(refusal(stranger.config(name).get().await), NoAuth);
    }
    stranger.create("/ids/child", "").parents().await.unwrap();
    ada.counter("/ids").add(1).await.unwrap();
    assert_eq!(refusal(stranger.counter("/ids").add(1).await), NoAuth);

    // A counter that others use already stays theirs too.
    stranger.counter("/shared").add(1).await.unwrap();
    ada.counter("/shared").add(1).await.unwrap();
    assert_eq!(stranger.counter("/shared").get().await.unwrap(), 2);
}

#[tokio::test]
async fn a_config_that_an_address_may_read_gets_the_publishers_acl() {
    let (_node, ada, stranger) = ada_and_a_stranger("").await;
    stranger.create("/config", "").await.unwrap();
    stranger.create("/config/db", "public").acl("ip:127.0.0.0/8:cdrwa".parse().unwrap()).await.unwrap();
    ada.config("db").publish("secret").await.unwrap();
    assert_eq!(refusal(stranger.config("db").get().await), NoAuth);
}

#[tokio::test]
async fn a_recipe_protects_a_node_that_was_only_a_parent_and_none_that_is_in_use() {
    let (_node, ada, stranger) = ada_and_a_stranger("").await;
    for parent in ["/lock", "/semaphore", "/queue", "/group"] {
        stranger.counter(format!("{parent}/nested")).add(1).await.unwrap();
    }
    let _held = (
        ada.lock("/lock").acquire().await.unwrap(),
        ada.semaphore("/semaphore", 2).acquire().await.unwrap(),
        ada.group("/group").join("ada", "").await.unwrap(),
    );
    ada.queue("/queue").put("secret").await.unwrap();
    assert_eq!(refusal(stranger.lock("/lock").try_acquire().await), NoAuth);
    assert_eq!(refusal(stranger.semaphore("/semaphore", 2).try_acquire().await), NoAuth);
    assert_eq!(refusal(stranger.group("/group").join("other", "").await), NoAuth);
    assert_eq!(refusal(stranger.queue("/queue").put("forged").await), NoAuth);

    let _held = (
        stranger.lock("/shared/lock").acquire().await.unwrap(),
        stranger.group("/shared/group").join("other", "").await.unwrap(),
    );
    stranger.queue("/shared/queue").put("later").delay(DAY).await.unwrap();
    assert!(ada.lock("/shared/lock").try_acquire().await.unwrap().is_none());
    let _member = ada.group("/shared/group").join("ada", "").await.unwrap();
    ada.queue("/shared/queue").put("secret").await.unwrap();
    for path in ["/shared/lock", "/shared/group", "/shared/queue"] {
        assert_eq!(stranger.get_acl(path).await.unwrap().0, Acl::open(), "{path}");
    }
}

#[tokio::test]
async fn a_recipes_folders_are_as_protected_as_its_node() {
    let (node, ada, stranger) = ada_and_a_stranger("").await;
    let with_no_acl = node.builder().digest("ada", "secret").connect().await.unwrap();
    for reserved in ["/queue", "/semaphore"] {
        ada.create(reserved, "").await.unwrap();
    }
    with_no_acl.queue("/queue").put("later").delay(DAY).await.unwrap();
    let _permit = with_no_acl.semaphore("/semaphore", 1).acquire().await.unwrap();
    assert!(with_no_acl.semaphore("/semaphore", 1).try_acquire().await.unwrap().is_none());
    assert_eq!(refusal(stranger.queue("/queue").put("forged").delay(DAY).await), NoAuth);
    for folder in ["/queue/waiting", "/semaphore/leases"] {
        assert_eq!(refusal(stranger.create(format!("{folder}/x"), "").await), NoAuth, "{folder}");
    }

    for reserved in ["/queue", "/semaphore"] {
        ada.set_acl(reserved, Acl::open()).await.unwrap();
    }
    assert_eq!(stranger.queue("/queue").counts().await.unwrap().delayed, 1);
    assert!(stranger.semaphore("/semaphore", 1).try_acquire().await.unwrap().is_none());

    ada.set_acl("/queue/waiting", Acl::creator_only()).await.unwrap();
    stranger.set_acl("/queue", Acl::open()).await.unwrap();
    assert_eq!(refusal(stranger.children("/queue/waiting").await), NoAuth);
}

#[tokio::test]
async fn a_value_that_is_protected_in_the_same_write_is_not_shown_to_watchers() {
    let (_node, ada, stranger) = ada_and_a_stranger("").await;
    stranger.create("/a", "public").await.unwrap();
    let mut watch = stranger.watch("/").recursive().start().await.unwrap();
    soon(watch.next()).await.unwrap();
    ada.transaction()
        .then(ada.set("/a", "secret"))
        .then(ada.set_acl("/a", Acl::creator_only()))
        .await
        .unwrap();
    stranger.create("/b", "").await.unwrap();
    assert_eq!(soon(watch.next()).await.unwrap().events[0].path, "/b");
}

#[tokio::test]
async fn an_open_parent_lets_nobody_delete_a_recipes_protected_node() {
    let (node, ada, stranger) = ada_and_a_stranger("").await;
    for open in ["/lock", "/queue", "/group", "/services/api"] {
        stranger.create(open, "").parents().await.unwrap();
    }
    ada.config("db").publish("secret").await.unwrap();
    ada.counter("/ids").add(1).await.unwrap();
    ada.barrier("/gate").set().await.unwrap();
    ada.queue("/queue").put("item").await.unwrap();
    ada.service("api").register_persistent("a:1").await.unwrap();
    assert_eq!(ada.create("/reserved", "").guarded().await.unwrap().path, "/reserved");
    assert_eq!(refusal(stranger.delete("/reserved").await), NoAuth);
    ada.create("/own-lock", "").await.unwrap();
    ada.lock("/own-lock").acquire().await.unwrap().release().await.unwrap();
    let (guard, _member) =
        (ada.lock("/lock").acquire().await.unwrap(), ada.group("/group").join("m", "").await.unwrap());

    let mut wire = Wire::open(&node.servers()).await;
    let nodes =
        ["/config/db", "/ids", "/gate", "/queue/qn-0000000000", "/services/api/a:1", "/own-lock", "/group/m"];
    for path in nodes.into_iter().chain([guard.node()]) {
        assert_eq!(refusal(stranger.delete(path).await), NoAuth, "{path}");
        assert_eq!(wire.call(&wire::delete(path)).await, NO_AUTH, "{path}");
    }
    assert_eq!(refusal(stranger.delete("/config").recursive().await), NoAuth);
    assert_eq!(refusal(stranger.barrier("/gate").remove().await), NoAuth);
    for path in nodes {
        ada.delete(path).await.unwrap();
    }
    // A plain node keeps ZooKeeper's rule.
    ada.create("/plain", "").await.unwrap();
    stranger.barrier("/plain").set().await.unwrap();
    stranger.delete("/plain").await.unwrap();
}

#[tokio::test]
async fn a_watch_from_an_earlier_zxid_shows_nothing_that_may_not_be_read_now() {
    let (_node, ada, stranger) = ada_and_a_stranger("").await;
    let since = stranger.create("/top", "").await.unwrap().stat.czxid;
    for path in ["/top/stays", "/top/goes"] {
        ada.create(path, "secret").acl(Acl::open()).await.unwrap();
        ada.set_acl(path, Acl::creator_only()).await.unwrap();
    }
    ada.delete("/top/goes").await.unwrap();
    let mut watch = stranger.watch("/top").recursive().after(since).start().await.unwrap();
    let changes = soon(watch.next()).await.unwrap();
    assert!(changes.reset);
    assert_eq!(changes.events.iter().map(|event| &event.path).collect::<Vec<_>>(), ["/top"]);
}

async fn set_quota(client: &Client, subject: &str) -> latchd_client::Result<()> {
    let create = |name, data| {
        client.create(format!("/zookeeper/quota{subject}/{name}"), data).parents().acl(Acl::open())
    };
    let limits = create("zookeeper_limits", "count=-1,bytes=-1=;countHardLimit=0");
    client.transaction().then(limits).then(create("zookeeper_stats", "")).await.map(drop)
}

#[tokio::test]
async fn a_quota_is_in_the_hands_of_whoever_administers_its_subtree() {
    let (node, ada, stranger) = ada_and_a_stranger("").await;
    stranger.create("/open", "").await.unwrap();
    for path in ["/ada", "/open/ada"] {
        ada.create(path, "").await.unwrap();
    }
    for subject in ["/ada", "/ada/missing", "/open"] {
        assert_eq!(refusal(set_quota(&stranger, subject).await), NoAuth);
    }

    // One that was set beforehand neither stops the owner nor shows her usage.
    set_quota(&stranger, "/later").await.unwrap();
    ada.lock("/later").acquire().await.unwrap().release().await.unwrap();
    assert_eq!(refusal(stranger.get("/zookeeper/quota/later/zookeeper_stats").await), NoAuth);

    stranger.create("/shared", "").await.unwrap();
    set_quota(&stranger, "/shared").await.unwrap();
    ada.create("/shared/ada", "").await.unwrap();
    stranger.set_acl("/shared", "ip:127.0.0.1:cdrwa".parse().unwrap()).await.unwrap();
    ada.lock("/shared/ada").acquire().await.unwrap().release().await.unwrap();
    assert_eq!(refusal(stranger.get("/zookeeper/quota/shared/zookeeper_stats").await), NoAuth);

    set_quota(&stranger, "/team/job").await.unwrap();
    ada.create("/team", "").await.unwrap();
    let with_no_acl = node.builder().digest("ada", "secret").connect().await.unwrap();
    with_no_acl.lock("/team/job").acquire().await.unwrap().release().await.unwrap();
    assert_eq!(refusal(stranger.get("/zookeeper/quota/team/job/zookeeper_stats").await), NoAuth);

    // A tenant cannot leave the owner's quota by setting one of its own.
    let bob = node.builder().digest("bob", "secret").connect().await.unwrap();
    ada.create("/ada/bob", "").acl(Acl::open()).await.unwrap();
    bob.set_acl("/ada/bob", Acl::creator_only()).await.unwrap();
    assert_eq!(refusal(set_quota(&ada, "/ada").await), NoAuth);
    bob.set_acl("/ada/bob", Acl::open()).await.unwrap();
    set_quota(&ada, "/ada").await.unwrap();
    bob.set_acl("/ada/bob", Acl::creator_only()).await.unwrap();
    assert_eq!(refusal(set_quota(&bob, "/ada/bob").await), NoAuth);
    assert_eq!(refusal(ada.create("/ada/one-too-many", "").await), Limit);
    assert_eq!(refusal(stranger.set("/zookeeper/quota/ada/zookeeper_limits", "").await), NoAuth);
    assert_eq!(refusal(stranger.delete("/zookeeper/quota/ada/zookeeper_limits").await), NoAuth);
    assert_eq!(refusal(stranger.get("/zookeeper/quota/ada/zookeeper_stats").await), NoAuth);
    ada.delete("/zookeeper/quota/ada").recursive().await.unwrap();
}
