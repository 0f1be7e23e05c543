//! Events are encoded once and sent outside the apply loop, and that changes neither their order nor who sees them.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use latchd_client::{Acl, Changes, Client};
use latchd_proto::Method;
use latchd_proto::v1::config_client::ConfigClient;
use latchd_proto::v1::{
    Call, Calls, ListRequest, ListResponse, Replies, SessionRequest, SubscribeRequest, WatchRequest,
    WatchResponse,
};
use prost::Message;

use super::capped;
use crate::harness::h2::{Connection, framed};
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

#[tokio::test]
async fn an_event_that_several_watches_cover_comes_once_on_many_threads() {
    let mut node = Cluster::configure(1, "");
    node.member(1).spawn_with(&["--threads", "4"]);
    node.leader().await;
    let (mut watcher, mut writer) = (Wire::open(&node.servers()).await, Wire::open(&node.servers()).await);
    assert_eq!(watcher.call(&wire::add_watch("/", true)).await, 0);
    let paths: Vec<_> = (0..100).map(|number| format!("/{number}")).collect();
    for path in &paths {
        assert_eq!(writer.call(&wire::create(path, 0)).await, 0);
        assert_eq!(watcher.receive().await, wire::event(1, path));
        assert_eq!(watcher.call(&wire::add_watch(path, false)).await, 0);
    }
    let sets = paths.iter().map(|path| (5, [wire::sized(path), wire::sized(""), wire::int(-1)].concat()));
    let change_all = wire::multi(14, sets);
    for _ in 0..100 {
        assert_eq!(writer.call_multi(&change_all).await, 0);
        for path in &paths {
            assert_eq!(watcher.receive().await, wire::event(3, path));
        }
    }
}

#[tokio::test]
async fn a_large_read_on_a_pipeline_shows_exactly_the_events_before_it() {
    const LISTS: u64 = 20;
    fn call<M: Method>(id: u64, request: M) -> Call {
        Call { id, method: M::NAME.into(), request: request.encode_to_vec().into(), ..Default::default() }
    }
    let node = Cluster::lone().await;
    let client = node.client().await;
    client.create("/a", "").await.unwrap();
    create_many(&client, "/a").await;
    let watch = WatchRequest { path: "/a".into(), recursive: true, changes_only: true, after_zxid: 0 };
    let list = ListRequest { path: "/a".into(), limit: 10_000, ..Default::default() };
    let calls = [call(1, watch)].into_iter().chain((0..LISTS).map(|number| call(2 + number, list.clone())));
    let calls =
        Calls { session: Some(SessionRequest::default()), calls: calls.collect(), ..Default::default() };
    let mut connection = Connection::open(&node.servers()).await.unwrap();
    let messages = stream::iter([framed(&calls)]).chain(stream::pending());
    let mut replies = connection.call("Session/Pipeline", &[], messages).await.unwrap();

    let mut unexplained = Vec::new();
    let reading = async {
        let mut events = 0;
        while unexplained.len() < LISTS as usize {
            for reply in replies.message::<Replies>().await.unwrap().replies {
                match reply.id {
                    1 => events += WatchResponse::decode(reply.response).unwrap().events.len(),
                    _ => unexplained.push(ListResponse::decode(reply.response).unwrap().names.len() - events),
                }
            }
        }
    };
    let writing = async {
        loop {
            client.create("/a/n", "").sequential().await.unwrap();
        }
    };
    tokio::select! { () = soon(reading) => {} () = writing => {} }
    assert!(unexplained.iter().all(|count| *count == unexplained[0]), "{unexplained:?}");
}
