//! Events are encoded once and sent outside the apply loop, and that changes neither their order nor who sees them.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use latchd_client::{Acl, Changes, Client};
use latchd_proto::v1::SubscribeRequest;
use latchd_proto::v1::config_client::ConfigClient;

use super::capped;
use crate::harness::wire::{self, EVENT, Wire};
use crate::harness::{Cluster, soon};

/// More than are sent at once, or on the threads that serve clients.
const MANY: usize = 3000;

async fn create_many(client: &Client, parent: &str) {
    let create = || client.create(format!("{parent}/n"), "").sequential();
    soon((0..MANY).fold(client.transaction(), |all, _| all.then(create()))).await.unwrap();
}

fn paths(changes: Changes) -> BTreeSet<String> {
    changes.events.into_iter().map(|event| event.path).collect()
}

#[tokio::test]
async fn callers_with_different_rights_never_share_a_state_or_an_event() {
    let node = Cluster::lone().await;
    let owner = node.builder().digest("owner", "password").connect().await.unwrap();
    let stranger = node.client().await;
    owner.create("/a", "").await.unwrap();
    create_many(&owner, "/a").await;
    owner.create("/a/secret", "").acl(Acl::creator_only()).await.unwrap();

    let mut watches = Vec::new();
    for (client, may_read) in [(&owner, true), (&stranger, false), (&owner, true), (&stranger, false)] {
        let mut watch = soon(client.watch("/a").recursive().start()).await.unwrap();
        let state = paths(soon(watch.next()).await.unwrap());
        assert_eq!((state.contains("/a/secret"), state.len()), (may_read, 1 + MANY + usize::from(may_read)));
        watches.push((watch, may_read));
    }
    owner.transaction().then(owner.set("/a/secret", "x")).then(owner.set("/a", "y")).await.unwrap();
    for (mut watch, may_read) in watches {
        let changed = paths(soon(watch.next()).await.unwrap());
        assert_eq!((changed.contains("/a/secret"), changed.contains("/a")), (may_read, true));
    }
}

#[tokio::test]
async fn watches_that_start_during_writes_get_a_state_and_each_later_change_once() {
    let node = Cluster::lone().await;
    let writer = node.client().await;
    writer.create("/a", "").await.unwrap();
    create_many(&writer, "/a").await;
    let follow = async |_| {
        let client = node.client().await;
        let acknowledged = client.create("/a/n", "").sequential().await.unwrap().path;
        let mut watch = client.watch("/a").recursive().start().await.unwrap();
        let mut known = paths(watch.next().await.unwrap());
        assert!(known.contains(&acknowledged));
        while known.len() < 1 + MANY + 20 + 200 {
            assert!(paths(watch.next().await.unwrap()).into_iter().all(|path| known.insert(path)));
        }
    };
    let write = async {
        for _ in 0..200 {
            writer.create("/a/n", "").sequential().await.unwrap();
        }
    };
    soon(async { tokio::join!(join_all((0..20).map(follow)), write) }).await;
}

#[tokio::test]
async fn a_zookeeper_reply_waits_for_the_events_before_it_and_a_watch_that_is_set_meanwhile_fires_later() {
    let node = Cluster::lone().await;
    let mut wire = Wire::open(&node.servers()).await;
    for request in
        [wire::create("/a", 0), wire::create("/b", 0), wire::add_watch("/a", true), wire::exists("/b", true)]
    {
        assert_eq!(wire.call(&request).await, 0);
    }
    let large = wire::multi(14, vec![(1, wire::new_node("/a/n", wire::SEQUENTIAL)); MANY]);
    let (change, look) = (wire::set("/b", ""), wire::exists("/b", true));
    wire.send(
        &[large, change.clone(), look.clone(), change.clone(), look, change, wire::children("/a")].concat(),
    )
    .await;
    for _ in 0..MANY {
        assert_eq!(wire.receive().await.unwrap().xid, EVENT);
    }
    for xid in [14, EVENT, 5, 3, EVENT, 5, 3, EVENT, 5, 8] {
        assert_eq!(wire.receive().await.unwrap().xid, xid);
    }
    assert_eq!(wire.call(&wire::set("/b", "")).await, 0);
}

#[tokio::test]
async fn a_reply_on_a_pipeline_waits_for_the_events_before_it() {
    let node = Cluster::lone().await;
    let client = node.client().await;
    client.create("/a", "").await.unwrap();
    let mut watch = client.watch("/a").recursive().start().await.unwrap();
    soon(watch.next()).await.unwrap();
    create_many(&client, "/a").await;
    let arrived = futures_util::FutureExt::now_or_never(watch.next());
    assert_eq!(arrived.unwrap().unwrap().events.len(), MANY);
}

#[tokio::test]
async fn an_observer_hears_of_each_leader_however_briefly_it_led() {
    let node = Cluster::lone().await;
    let client = node.client().await;
    let mut wire = Wire::open(&node.servers()).await;
    assert_eq!(wire.call(&wire::create("/l", 0)).await, 0);
    let mut leaders = client.latch("/l").observe().await.unwrap();
    assert_eq!(soon(leaders.next()).await.unwrap(), None);
    let claim = |number| format!("/l/latch-{number:010}");
    let stand = (0..20).map(|_| wire::create("/l/latch-", wire::CLAIM));
    wire.send(&stand.chain((0..20).map(|number| wire::delete(&claim(number)))).collect::<Vec<_>>().concat())
        .await;
    for number in 0..20 {
        assert_eq!(soon(leaders.next()).await.unwrap().unwrap().node, claim(number));
    }
}

#[tokio::test]
async fn a_large_value_is_one_buffer_for_all_its_subscribers() {
    const SUBSCRIBERS: u64 = 300;
    let node = capped(1, "latchd.maxClientBytes=64000000").await;
    let endpoint = tonic::transport::Channel::from_shared(format!("http://{}", node.servers())).unwrap();
    let stub = ConfigClient::new(endpoint.initial_stream_window_size(16_384).connect().await.unwrap());
    let mut streams = Vec::new();
    for _ in 0..SUBSCRIBERS {
        let request = SubscribeRequest { name: "c".into(), ..Default::default() };
        let mut stream = stub.clone().subscribe(request).await.unwrap().into_inner();
        assert_eq!(soon(stream.message()).await.unwrap().unwrap().current, None);
        streams.push(stream);
    }
    node.client().await.config("c").publish(vec![1; 1 << 20]).await.unwrap();
    for mut stream in streams {
        assert_eq!(soon(stream.message()).await.unwrap().unwrap().current.unwrap().value.len(), 1 << 20);
    }
    assert!(node.members[0].memory("VmHWM") < (SUBSCRIBERS / 3) << 20);
}

#[tokio::test]
async fn a_herd_of_readers_is_granted_when_its_writer_goes() {
    let node = Cluster::lone().await;
    let client = node.client().await;
    let writer = client.write_lock("/l").acquire().await.unwrap();
    let readers: Vec<_> = (0..1000).map(|_| client.read_lock("/l").request()).collect();
    writer.release().await.unwrap();
    let granted = soon(join_all(readers.into_iter().map(|ticket| ticket.granted()))).await;
    assert!(granted.iter().all(Result::is_ok));
}
