//! Real disks that fill up, and files that are not as they were written.

use std::fs;

use latchd_client::{ErrorKind, Outcome};

use crate::harness::files::{files_ending, records, with_records};
use crate::harness::wire::{QUOTA_EXCEEDED, Wire, set};
use crate::harness::{Cluster, eventually, in_sandbox, shell, soon, until};

const VALUE: &[u8] = b"a value that is easy to find";
const DIVERGENCE: &str = "latchd_state_divergence";

fn position(bytes: &[u8]) -> Option<usize> {
    bytes.windows(VALUE.len()).position(|window| window == VALUE)
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn a_full_disk_refuses_writes_and_takes_them_again_when_there_is_room() {
    in_sandbox(async {
        let mut node = Cluster::configure(1, "");
        let data = node.member(1).data_dir();
        shell(&format!("mount -t tmpfs -o size=16m none {}", data.display()));
        node.member(1).spawn();
        let client = node.client().await;
        let guard = client.lock("/l").acquire().await.unwrap();
        client.create("/saved", "").await.unwrap();
        fs::write(data.join("filler"), vec![0; 16 << 20]).unwrap_err();

        let mut saved = 0;
        let error = loop {
            match soon(client.create("/saved/", [7; 10_000]).sequential()).await {
                Ok(_) => saved += 1,
                Err(error) => break error,
            }
        };
        assert_eq!((error.kind(), error.outcome()), (ErrorKind::DiskFull, Outcome::NotApplied));
        let (mut wire, set) = (Wire::open(&node.servers()).await, set("/", ""));
        assert_eq!(wire.call(&set).await, QUOTA_EXCEEDED);
        assert_eq!(client.children("/saved").await.unwrap().len(), saved);
        guard.release().await.unwrap();

        node.member(1).restart().await;
        fs::remove_file(data.join("filler")).unwrap();
        until(async || client.create("/saved/", "").sequential().await.is_ok()).await;
        assert_eq!(Wire::open(&node.servers()).await.call(&set).await, 0);
        node.member(1).kill().await;
        node.run(&["verify", data.to_str().unwrap()]).await.success();
        node.member(1).spawn();
        assert_eq!(node.client().await.children("/saved").await.unwrap().len(), saved + 1);
        node.member(1).kill().await;
        shell(&format!("umount {}", data.display()));
    })
    .await;
}

#[tokio::test]
async fn a_flipped_bit_is_named_and_the_member_heals_from_its_peers() {
    let mut cluster = Cluster::start(3, "").await;
    // In a batch of its own, the value lies within one sector.
    let client = cluster.client().await;
    cluster.settle().await;
    client.create("/value", VALUE).await.unwrap();
    cluster.settle().await;
    cluster.member(3).kill().await;
    let data = cluster.member(3).data_dir();
    let segment = files_ending(&data, ".wal").remove(0);
    let mut bytes = fs::read(&segment).unwrap();
    let at = position(&bytes).unwrap();
    bytes[at] ^= 1;
    fs::write(&segment, bytes).unwrap();

    let config = cluster.member(3).home.join("zoo.cfg");
    for command in [&["verify", data.to_str().unwrap()][..], &["serve", "--config", config.to_str().unwrap()]]
    {
        let finished = cluster.run(command).await;
        assert!(finished.stderr.contains(&(at - at % 512).to_string()), "{finished:?}");
        finished.failure(1, &format!("{} is damaged", segment.display()));
    }
    cluster.member(3).wipe();
    cluster.member(3).spawn();
    assert_eq!(cluster.member(3).client().await.get("/value").await.unwrap().bytes(), VALUE);
}

#[tokio::test]
async fn a_member_whose_state_differs_raises_the_alarm_until_it_is_replaced() {
    let mut cluster = Cluster::start(3, "latchd.digestInterval=300ms\nsnapSizeLimitInKb=512\n").await;
    let client = cluster.client().await;
    client.create("/value", VALUE).await.unwrap();
    cluster.leader().await;
    // Worth one snapshot. More would drop the log, and member 3 would be healed as it returns.
    client.transaction().then(client.set("/", vec![0; 600 << 10])).then(client.set("/", "")).await.unwrap();
    for member in &cluster.members {
        until(async || member.metric("latchd_state_comparisons_total").await >= 4).await;
        assert!(!member.log().contains("state differs"));
    }

    // A fault that came before the checksum, as one in memory would.
    let data = cluster.member(3).data_dir();
    let has_value = async || position(&fs::read(files_ending(&data, ".snap").pop()?).ok()?);
    eventually(has_value).await;
    cluster.settle().await;
    cluster.member(3).kill().await;
    let newest = files_ending(&data, ".snap").pop().unwrap();
    let file = fs::read(&newest).unwrap();
    let mut changed = records(&file);
    let at = position(&changed).unwrap();
    changed[at] ^= 1;
    fs::write(newest, with_records(&file, &changed)).unwrap();
    cluster.member(3).spawn();
    cluster.leader().await;
    for (member, differing) in cluster.members.iter().zip([1, 1, 2]) {
        until(async || member.metric(DIVERGENCE).await == differing).await;
        assert!(member.log().contains("state differs"));
    }

    cluster.member(3).kill().await;
    cluster.member(3).wipe();
    cluster.member(3).spawn();
    until(async || cluster.members[0].metric(DIVERGENCE).await == 0).await;
}
