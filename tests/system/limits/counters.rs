//! Numbers that it would take years to reach. Those of sequences are planted in a backup.

use std::fs;

use latchd_client::ErrorKind;

use crate::harness::files::{records, with_records};
use crate::harness::wire::{CLAIM, QUOTA_EXCEEDED, Wire, close, create, int, sized};
use crate::harness::{BRIEF_SESSIONS, Cluster, refusal};

fn varint(number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint(number, &mut bytes);
    bytes
}

/// A node whose /l gives this sequence number next.
async fn node_counting_from(next: u64) -> Cluster {
    let mut node = Cluster::start(1, BRIEF_SESSIONS).await;
    let client = node.builder().without_session().connect().await.unwrap();
    client.create("/l/child", "").parents().await.unwrap();
    client.delete("/l/child").await.unwrap();
    // A parent's record has its count of creations, and then its pzxid.
    let pzxid = varint(client.exists("/l").await.unwrap().unwrap().pzxid);
    let (old, new) = ([&[1, 1], &pzxid[..]].concat(), [vec![1], varint(next), pzxid].concat());
    node.run(&["backup", "backup"]).await.success();
    node.member(1).kill().await;

    let path = node.folder.path().join("backup");
    let file = fs::read(&path).unwrap();
    let (all, mut changed) = (records(&file), Vec::new());
    let mut rest = &all[..];
    while let Some((length, after)) = rest.split_first_chunk() {
        let mut record = after[..u32::from_le_bytes(*length) as usize].to_vec();
        rest = &after[record.len()..];
        if let Some(at) = record.windows(old.len()).position(|window| window == old) {
            record.splice(at..at + old.len(), new.clone());
        }
        changed.extend((record.len() as u32).to_le_bytes().into_iter().chain(record));
    }
    fs::write(path, with_records(&file, &changed)).unwrap();
    node.revive("backup").await;
    node
}

#[tokio::test]
async fn a_wait_queue_keeps_its_order_past_31_and_32_bits() {
    for boundary in [1 << 31, 1 << 32] {
        let node = node_counting_from(boundary - 1).await;
        let (client, mut wire) = (node.client().await, Wire::open(&node.servers()).await);
        let holder = client.lock("/l").acquire().await.unwrap();
        wire.send(&create("/l/", CLAIM)).await;
        assert_eq!(wire.receive().await.unwrap().body, sized(format!("/l/{boundary}")));
        let last = client.lock("/l").request().in_line().await.unwrap();
        holder.release().await.unwrap();
        client.sync().await.unwrap();
        assert!(last.is_waiting());
        wire.call(&close()).await;
        assert!(last.granted().await.unwrap().node().ends_with(&(boundary + 1).to_string()));
    }
}

#[tokio::test]
async fn a_parent_refuses_rather_than_wraps_after_the_last_number() {
    let node = node_counting_from(9_999_999_999).await;
    let (client, mut wire) = (node.client().await, Wire::open(&node.servers()).await);
    let _last = client.lock("/l").acquire().await.unwrap();
    assert_eq!(refusal(client.lock("/l").try_acquire().await), ErrorKind::Limit);
    assert_eq!(wire.call(&create("/l/", CLAIM)).await, QUOTA_EXCEEDED);
}

#[tokio::test]
async fn a_zookeeper_connection_goes_on_in_order_when_its_request_numbers_wrap() {
    let node = Cluster::lone().await;
    let (mut wire, xids) = (Wire::open(&node.servers()).await, [i32::MAX, i32::MIN, 1]);
    let numbered = |xid| sized([&int(xid), &create("/", CLAIM)[8..]].concat());
    wire.send(&xids.map(numbered).concat()).await;
    for (sequence, xid) in xids.into_iter().enumerate() {
        let reply = wire.receive().await.unwrap();
        assert_eq!((reply.xid, reply.body), (xid, sized(format!("/{sequence:010}"))));
    }
}
