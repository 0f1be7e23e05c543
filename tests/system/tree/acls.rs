//! ACLs, on the tree and on what recipes create.

use latchd_client::ErrorKind::{InvalidAcl, NoAuth};
use latchd_client::Permission::{Admin, Create, Delete, Read, Write};
use latchd_client::{Acl, Client};

use crate::harness::{Cluster, Flow, Proxy, refusal, soon};

async fn ada_and_a_stranger(cluster: &Cluster) -> (Client, Client) {
    let ada = cluster.builder().digest("ada", "secret").default_acl(Acl::creator_only());
    (ada.connect().await.unwrap(), cluster.client().await)
}

#[tokio::test]
async fn each_permission_allows_its_own_operation_only() {
    let cluster = Cluster::lone().await;
    let (ada, stranger) = ada_and_a_stranger(&cluster).await;
    for granted in [Read, Write, Create, Delete, Admin] {
        let path = format!("/{granted:?}");
        let acl = Acl::creator_only().allow("world", "anyone", &[granted]);
        ada.create(format!("{path}/old"), "").parents().acl(acl).await.unwrap();
        let attempts = [
            (Read, stranger.get(&path).await.map(drop)),
            (Read, stranger.list(&path).await.map(drop)),
            (Write, stranger.set(&path, "").await.map(drop)),
            (Create, stranger.create(format!("{path}/new"), "").await.map(drop)),
            (Delete, stranger.delete(format!("{path}/old")).await),
            (Admin, stranger.set_acl(&path, Acl::open()).await.map(drop)),
        ];
        for (needed, result) in attempts {
            let expected = if needed == granted { Ok(()) } else { Err(NoAuth) };
            assert_eq!(result.map_err(|error| error.kind()), expected, "{needed:?} with {granted:?}");
        }
    }
}

#[tokio::test]
async fn schemes_match_their_callers_and_acls_are_not_inherited() {
    let cluster = Cluster::lone().await;
    let (ada, stranger) = ada_and_a_stranger(&cluster).await;
    ada.create("/ada", "").await.unwrap();
    assert_eq!(ada.get_acl("/ada").await.unwrap().0, Acl::default().allow_user("ada", "secret", Acl::ALL));
    ada.create("/ada/public", "").acl(Acl::read_only()).await.unwrap();
    stranger.get("/ada/public").await.unwrap();

    let impostor = cluster.builder().digest("ada", "guess").connect().await.unwrap();
    assert_eq!(refusal(impostor.get("/ada").await), NoAuth);
    let both = cluster.builder().digest("bob", "x").digest("ada", "secret").connect().await.unwrap();
    both.get("/ada").await.unwrap();

    ada.create("/near", "").acl("ip:127.0.0.0/8:r".parse().unwrap()).await.unwrap();
    ada.create("/far", "").acl("ip:10.0.0.0/8:r".parse().unwrap()).await.unwrap();
    stranger.get("/near").await.unwrap();
    assert_eq!(refusal(stranger.get("/far").await), NoAuth);

    assert_eq!(refusal(stranger.create("/x", "").acl(Acl::creator_only()).await), InvalidAcl);
    assert_eq!(refusal(stranger.create("/x", "").acl("nonsense:x:r".parse().unwrap()).await), InvalidAcl);
}

#[tokio::test]
async fn a_write_pipelined_behind_the_acl_that_forbids_it_is_refused() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    client.create("/a", "kept").await.unwrap();
    let (forbid, write) =
        (client.set_acl("/a", Acl::read_only()).version(0).send(), client.set("/a", "no").send());
    assert_eq!(forbid.await.unwrap().aversion, 1);
    assert_eq!(refusal(write.await), NoAuth);
    assert_eq!(client.get("/a").await.unwrap().bytes(), b"kept");
}

#[tokio::test]
async fn no_list_or_watch_shows_what_read_protects() {
    let cluster = Cluster::lone().await;
    let (ada, stranger) = ada_and_a_stranger(&cluster).await;
    stranger.create("/top", "").await.unwrap();
    ada.create("/top/private/inner", "secret").parents().await.unwrap();
    assert_eq!(stranger.list("/top").recursive().await.unwrap().names, ["private"]);
    assert_eq!(refusal(stranger.watch_once("/top/private").await), NoAuth);
    assert_eq!(refusal(stranger.watch_children_once("/top/private").await), NoAuth);

    let mut updates = stranger.watch("/top").recursive().start().await.unwrap();
    ada.set("/top/private/inner", "newer secret").await.unwrap();
    let last = stranger.set("/top", "public").await.unwrap().mzxid;
    let (mut paths, mut zxid) = (Vec::new(), 0);
    while zxid < last {
        let changes = soon(updates.next()).await.unwrap();
        paths.extend(changes.events.into_iter().map(|event| event.path));
        zxid = changes.zxid;
    }
    assert_eq!(paths, ["/top", "/top"]);
}

#[tokio::test]
async fn recipes_obey_acls_and_give_their_nodes_the_clients() {
    let cluster = Cluster::lone().await;
    let (ada, stranger) = ada_and_a_stranger(&cluster).await;
    let _guard = ada.lock("/lock").acquire().await.unwrap();
    let _term = ada.latch("/latch").campaign("ada").await.unwrap();
    ada.config("db").publish("secret").await.unwrap();
    let _registration = ada.service("api").register("a:1").await.unwrap();

    assert_eq!(refusal(stranger.lock("/lock").try_acquire().await), NoAuth);
    assert_eq!(refusal(stranger.lock("/lock").inspect().await), NoAuth);
    assert_eq!(refusal(stranger.latch("/latch").campaign("me").await), NoAuth);
    assert_eq!(refusal(stranger.latch("/latch").leader().await), NoAuth);
    assert_eq!(refusal(stranger.latch("/latch").observe().await), NoAuth);
    let config = stranger.config("db");
    assert_eq!(refusal(config.get().await), NoAuth);
    assert_eq!(refusal(config.get().revision(1).await), NoAuth);
    assert_eq!(refusal(config.history().await), NoAuth);
    assert_eq!(refusal(config.subscribe().await), NoAuth);
    assert_eq!(refusal(config.publish("mine").await), NoAuth);
    let service = stranger.service("api");
    assert_eq!(refusal(service.instances().await), NoAuth);
    assert_eq!(refusal(service.pick().await), NoAuth);
    assert_eq!(refusal(service.deregister("a:1").await), NoAuth);

    // The shared roots must not have taken the first caller's ACL.
    stranger.config("own").publish("mine").await.unwrap();
    stranger.service("own").register_persistent("b:1").await.unwrap();
}

#[tokio::test]
async fn a_holder_that_loses_read_while_it_is_away_keeps_others_out_until_it_releases() {
    let cluster = Cluster::lone().await;
    let (proxy, (ada, _)) = (Proxy::to(cluster.servers()).await, ada_and_a_stranger(&cluster).await);
    let holder = proxy.builder().connect().await.unwrap();
    let guard = holder.lock("/l").acquire().await.unwrap();
    proxy.set(Flow::Cut);
    ada.set_acl("/l", Acl::creator_only()).await.unwrap();
    proxy.set(Flow::Open);

    soon(guard.lost()).await;
    assert!(ada.lock("/l").try_acquire().await.unwrap().is_none());
    drop(guard);
    drop(soon(ada.lock("/l").acquire()).await.unwrap());
}
