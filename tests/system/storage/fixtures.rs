//! Files that earlier versions wrote, which every later one must open.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use latchd_client::{Acl, Client, ErrorKind};
use latchd_replica::Backup;

use crate::harness::files::{copy_files, files_ending};
use crate::harness::{Cluster, refusal, until};

const LONG: Duration = Duration::from_secs(3600);

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures")
}

fn versions() -> Vec<PathBuf> {
    let versions: Vec<_> = files_ending(&root(), "").into_iter().filter(|path| path.is_dir()).collect();
    assert!(!versions.is_empty());
    versions
}

/// One half goes into the snapshot, and the other stays in the log.
const HALVES: [&str; 2] = ["early", "late"];

async fn fill(client: &Client, half: &str) -> impl Sized + use<> {
    let path = |name: &str| format!("/{half}/{name}");
    client.create(path("value"), "first").parents().await.unwrap();
    client.set(path("value"), "second").await.unwrap();
    client.create(path("null"), "").null_data().await.unwrap();
    client.create(path("données"), "").acl(Acl::creator_only()).await.unwrap();
    client.set_acl(path("null"), "ip:127.0.0.0/8:r".parse().unwrap()).await.unwrap();
    client.create(path("container"), "").container().await.unwrap();
    client.create(path("ttl"), "").ttl(LONG * 24 * 365 * 30).await.unwrap();
    let gone = client.create(path("numbers/"), "").parents().sequential().await.unwrap();
    client.delete(gone.path).await.unwrap();
    for value in ["one", "two"] {
        client.config(half).publish(value).await.unwrap();
    }
    client.service(half).register_persistent("a:1").await.unwrap();
    let lock = client.lock(path("lock")).label("holder");
    (lock.acquire().await.unwrap(), client.service(half).pick().await.unwrap())
}

async fn check(node: &Cluster, has_sessions: bool) {
    let client = node.builder().digest("ada", "secret").connect().await.unwrap();
    for half in HALVES {
        let path = |name: &str| format!("/{half}/{name}");
        let value = client.get(path("value")).await.unwrap();
        assert_eq!((value.bytes(), value.stat.version), (&b"second"[..], 1));
        assert_eq!(client.get(path("null")).await.unwrap().data, None);
        assert_eq!(refusal(client.set(path("null"), "").await), ErrorKind::NoAuth);
        let ada_alone = Acl::default().allow_user("ada", "secret", Acl::ALL);
        assert_eq!(client.get_acl(path("données")).await.unwrap().0, ada_alone);
        for name in ["container", "ttl"] {
            client.get(path(name)).await.unwrap();
        }
        let next = client.create(path("numbers/"), "").sequential().await.unwrap();
        assert!(next.path.ends_with("/0000000001") && next.stat.czxid > value.stat.mzxid);
        assert_eq!(client.config(half).get().revision(1).await.unwrap().value, b"one");
        assert_eq!(client.config(half).get().await.unwrap().value, b"two");
        let instance = client.service(half).instances().await.unwrap().remove(0);
        assert_eq!((instance.address.as_str(), instance.load), ("a:1", has_sessions.into()));
        assert_eq!(client.lock(path("lock")).try_acquire().await.unwrap().is_none(), has_sessions);
    }
}

#[tokio::test]
async fn every_earlier_data_directory_opens() {
    for version in versions() {
        let mut node = Cluster::configure(1, "");
        let data = node.member(1).data_dir();
        copy_files(&version.join("data"), &data);
        node.run(&["verify", data.to_str().unwrap()]).await.success();
        node.member(1).spawn();
        check(&node, true).await;
    }
}

#[tokio::test]
async fn every_earlier_backup_restores() {
    for version in versions() {
        let mut node = Cluster::configure(1, "");
        node.revive(version.join("backup").to_str().unwrap()).await;
        check(&node, false).await;
    }
}

#[tokio::test]
#[ignore = "changes the source tree: run tests/fixtures/write"]
async fn write() {
    let mut node = Cluster::start(1, "maxSessionTimeout=1h\nsnapSizeLimitInKb=32\n").await;
    let client = node.builder().digest("ada", "secret").session_timeout(LONG).connect().await.unwrap();
    let (data, out) = (node.member(1).data_dir(), root().join(env!("CARGO_PKG_VERSION")));
    let _early = fill(&client, HALVES[0]).await;
    let seed = files_ending(&data, ".snap");
    client.set("/", vec![0; 40_000]).await.unwrap();
    client.set("/", "").await.unwrap();
    until(async || files_ending(&data, ".snap") != seed).await;
    let _late = fill(&client, HALVES[1]).await;
    node.run(&["backup", "backup"]).await.success();
    node.member(1).kill().await;

    drop(fs::remove_dir_all(&out));
    fs::create_dir_all(out.join("data")).unwrap();
    [".lock", ".token"]
        .iter()
        .flat_map(|kind| files_ending(&data, kind))
        .try_for_each(fs::remove_file)
        .unwrap();
    copy_files(&data, &out.join("data"));
    // A restore waits out the longest session, and refuses a backup from the future.
    let mut backup = Backup::read(File::open(node.folder.path().join("backup")).unwrap(), "backup").unwrap();
    (backup.summary.longest_timeout, backup.summary.taken_ms) =
        (Duration::from_millis(100), 1_700_000_000_000);
    backup.write(File::create(out.join("backup")).unwrap(), || ()).unwrap();
}
