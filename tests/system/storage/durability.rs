//! What a lone node keeps when it is killed.

use std::cell::Cell;

use latchd_client::HoldState;

use crate::harness::{Cluster, Port, Process, latchd, patient, soon, until};

#[tokio::test]
async fn after_a_kill_every_acknowledged_write_is_there_and_the_holder_holds() {
    let mut cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let guard = client.lock("/l").acquire().await.unwrap();
    let next = client.lock("/l").request().in_line().await.unwrap();

    let (acknowledged, is_over) = (Cell::new(0), Cell::new(false));
    let write = async {
        while !is_over.get() {
            client.create("/log/", "").parents().sequential().await.unwrap();
            acknowledged.update(|count| count + 1);
        }
    };
    let kill = async {
        for _ in 0..3 {
            let target = acknowledged.get() + 50;
            until(async || acknowledged.get() >= target).await;
            cluster.member(1).restart().await;
        }
        is_over.set(true);
    };
    soon(async { tokio::join!(write, kill) }).await;

    assert_eq!(client.children("/log").await.unwrap().len(), acknowledged.get());
    until(async || guard.state() == HoldState::Held).await;
    assert!(next.is_waiting());
    let token = guard.token();
    guard.release().await.unwrap();
    assert!(soon(next.granted()).await.unwrap().token() > token);
}

#[tokio::test]
async fn snapshots_keep_the_log_bounded() {
    const MEBIBYTES: u8 = 200;
    let mut cluster = Cluster::start(1, "snapSizeLimitInKb=2048").await;
    let client = cluster.client().await;
    client.create("/a", "").await.unwrap();
    for round in 1..=MEBIBYTES {
        soon(client.set("/a", vec![round; 1 << 20])).await.unwrap();
    }
    until(async || cluster.members[0].disk_bytes() < (u64::from(MEBIBYTES) << 20) / 2).await;

    cluster.member(1).restart().await;
    assert!(soon(client.get("/a")).await.unwrap().bytes() == vec![MEBIBYTES; 1 << 20]);
}

#[tokio::test]
async fn a_directory_serves_one_node_at_a_time_on_any_port() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("données 数据");
    let serve =
        |port: &Port| Process::spawn(latchd(["serve", "--listen", &port.address(), "--data-dir"]).arg(&data));
    let connect = |port: &Port| patient(&port.address()).connect();
    let (first_port, second_port) = (Port::reserve(), Port::reserve());

    let first = serve(&first_port);
    connect(&first_port).await.unwrap().create("/a", "kept").await.unwrap();
    serve(&second_port).finish().await.failure(1, "données 数据");

    first.signal(rustix::process::Signal::KILL);
    first.finish().await;
    let _second = serve(&second_port);
    let client = connect(&second_port).await.unwrap();
    assert_eq!(client.get("/a").await.unwrap().bytes(), b"kept");
    assert_eq!(client.cluster().status().await.unwrap().members[0].client_address, second_port.address());
}
