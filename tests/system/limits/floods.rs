//! Clients that flood, or never read, harm only themselves.

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use latchd_client::HoldState;
use latchd_proto::Method;
use latchd_proto::v1::session_client::SessionClient;
use latchd_proto::v1::tree_client::TreeClient;
use latchd_proto::v1::{Call, Calls, GetRequest, WatchOnceRequest, WatchRequest};
use tonic::transport::Channel;

use super::capped;
use crate::harness::wire::{PERSISTENT, SEQUENTIAL, Wire, int, multi, new_node, request, sized};
use crate::harness::{Cluster, soon, until};

const SMALL_BUDGET: &str = "latchd.maxClientBytes=64000000";
/// Each abuse here asks for over twice this.
const PEAK: u64 = 400 << 20;

async fn channel(address: &str) -> Channel {
    let endpoint = Channel::from_shared(format!("http://{address}")).unwrap();
    // So that what is not read stays with the server.
    endpoint.initial_stream_window_size(1024).connect().await.unwrap()
}

fn calls<M: Method>(request: &M, count: usize) -> Calls {
    let call = Call { method: M::NAME.into(), request: request.encode_to_vec().into(), ..Default::default() };
    Calls { calls: vec![call; count], ..Default::default() }
}

/// Runs `abuse` beside a client that behaves, and waits until an abuser is dropped.
async fn survives<T>(abuse: impl AsyncFnOnce(&Cluster) -> T) {
    let node = capped(1, SMALL_BUDGET).await;
    let client = node.client().await;
    let guard = client.lock("/l").acquire().await.unwrap();
    client.set("/", vec![1; 1 << 20]).await.unwrap();
    // A larger value is one buffer, however many are sent it.
    client.create("/unshared", vec![1; 30_000]).await.unwrap();
    let abusers = soon(abuse(&node)).await;
    let member = &node.members[0];
    until(async || member.metric("latchd_connections_refused_total{reason=\"memory\"}").await > 0).await;
    assert_eq!(client.get("/").await.unwrap().bytes().len(), 1 << 20);
    assert_eq!(guard.state(), HoldState::Held);
    drop(abusers);
    until(async || member.metric("latchd_client_bytes").await < 1 << 20).await;
    assert!(member.memory("VmHWM") < PEAK, "{} bytes", member.memory("VmHWM"));
    assert!(member.log().contains("latchd.maxClientBytes"));
}

#[tokio::test]
async fn zookeeper_clients_that_never_read_are_dropped() {
    survives(async |node| {
        let large = multi(22, vec![(4, [sized("/"), vec![0]].concat()); 20]);
        let mut wires = Vec::new();
        for _ in 0..50 {
            let mut wire = Wire::open(&node.servers()).await;
            wire.send(&large).await;
            wires.push(wire);
        }
        wires
    })
    .await;
}

#[tokio::test]
async fn pipelines_that_are_never_read_are_dropped() {
    survives(async |node| {
        let (channel, gets) = (
            channel(&node.servers()).await,
            calls(&GetRequest { path: "/unshared".into(), ..Default::default() }, 200),
        );
        let open = async |_| {
            SessionClient::new(channel.clone())
                .pipeline(stream::iter([gets.clone()]).chain(stream::pending()))
                .await
        };
        join_all((0..200).map(open)).await
    })
    .await;
}

#[tokio::test]
async fn typed_calls_that_are_never_read_are_dropped() {
    survives(async |node| {
        let stub = TreeClient::new(channel(&node.servers()).await);
        let watch = async |_| {
            stub.clone().watch(WatchRequest { path: "/unshared".into(), ..Default::default() }).await
        };
        join_all((0..4000).map(watch)).await
    })
    .await;
}

#[tokio::test]
async fn a_call_that_stays_open_keeps_no_copy_of_a_large_reply_that_was_read() {
    let node = capped(1, SMALL_BUDGET).await;
    node.client().await.set("/", vec![1; 1 << 20]).await.unwrap();
    let mut stub = TreeClient::connect(format!("http://{}", node.servers())).await.unwrap();
    let (mut watches, before) = (Vec::new(), node.members[0].memory("VmHWM"));
    for _ in 0..200 {
        let request = WatchRequest { path: "/".into(), ..Default::default() };
        let mut watch = soon(stub.watch(request)).await.unwrap().into_inner();
        assert_eq!(soon(watch.message()).await.unwrap().unwrap().events[0].data().len(), 1 << 20);
        watches.push(watch);
    }
    let growth = node.members[0].memory("VmHWM") - before;
    assert!(growth < 100 << 20, "{growth} bytes");
}

#[tokio::test]
async fn requests_that_are_never_finished_are_dropped() {
    survives(async |node| {
        let nearly_all = [int(2 << 20), vec![0; (2 << 20) - 1]].concat();
        let mut wires = Vec::new();
        for _ in 0..450 {
            let mut wire = Wire::open(&node.servers()).await;
            wire.send(&nearly_all).await;
            wires.push(wire);
        }
        wires
    })
    .await;
}

/// Each request walks many nodes and has a short answer, so no buffer fills to slow the sender.
#[tokio::test]
async fn a_flood_of_dear_reads_on_the_leader_costs_no_session_and_no_election() {
    let mut cluster = capped(3, "minSessionTimeout=40s\nlatchd.electionTimeout=10s").await;
    let leader = cluster.leader().await;
    let address = cluster.member(leader).address();
    let mut wire = Wire::open(&address).await;
    let node = |path: &str, mode| (1, new_node(path, mode));
    assert_eq!(wire.call_multi(&multi(14, [node("/many", PERSISTENT)])).await, 0);
    for _ in 0..4 {
        assert_eq!(
            wire.call_multi(&multi(14, vec![node(&format!("/many/{:0>200}", ""), SEQUENTIAL); 5000])).await,
            0
        );
    }
    let client = cluster.member(leader).client().await;
    let guard = client.lock("/l").acquire().await.unwrap();
    let term = cluster.member(leader).metric("latchd_raft_term").await;

    let (counts, mut streams, mut sockets) =
        (request(104, &[sized("/many")]).repeat(4000), Vec::new(), Vec::new());
    let too_many_to_list = calls(&WatchOnceRequest { path: "/many".into(), children: true }, 20_000);
    for _ in 0..std::thread::available_parallelism().unwrap().get() {
        let mut socket = Wire::open(&address).await;
        socket.send(&counts).await;
        sockets.push(socket);
        let flood = stream::iter([too_many_to_list.clone()]).chain(stream::pending());
        streams.push(SessionClient::new(channel(&address).await).pipeline(flood).await.unwrap());
    }
    let answered = async |series: &str| cluster.members[leader as usize - 1].metric(series).await;
    let (by_zookeeper, by_grpc) = (
        "latchd_requests_total{door=\"zookeeper\",method=\"getAllChildrenNumber\"}",
        "latchd_requests_total{door=\"grpc\",method=\"Tree/WatchOnce\"}",
    );
    until(async || answered(by_zookeeper).await > 0 && answered(by_grpc).await > 0).await;
    for _ in 0..10 {
        soon(client.set("/many", "")).await.unwrap();
    }
    // The writes were answered in the midst of the floods, not after them.
    let floods = sockets.len() as u64;
    assert!(answered(by_zookeeper).await < floods * 4000 && answered(by_grpc).await < floods * 20_000);
    assert_eq!((guard.state(), answered("latchd_raft_term").await), (HoldState::Held, term));
}
