//! Bad input gets a clear refusal, and the node goes on.

use latchd_client::ErrorKind::{BadPath, TooLarge};
use tokio::net::TcpListener;

use crate::harness::{Cluster, Port, Process, latchd, refusal, soon};

#[tokio::test]
async fn large_values_and_bad_paths_are_refused_on_a_connection_that_goes_on() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let session = client.session_id();
    for size in [(1 << 20) + 1, 3_000_000, 20_000_000] {
        let error = soon(client.create("/a", vec![0; size])).await.unwrap_err();
        assert_eq!(error.kind(), TooLarge);
        assert!(["1 MiB", "1048576"].iter().any(|limit| error.to_string().contains(limit)), "{error}");
        assert_eq!(refusal(soon(client.config("c").publish(vec![0; size])).await), TooLarge);
    }
    for path in ["/a/../b", "a", "", "/a/", "/a//b", "/a\0", &"/a".repeat(20_000)] {
        let error = client.create(path, "").parents().await.unwrap_err();
        assert!(error.kind() == BadPath && error.to_string().len() < 500, "{error}");
        assert_eq!(refusal(client.lock(path).acquire().await), BadPath);
        assert_eq!(refusal(client.watch(path).start().await), BadPath);
    }
    client.create("/a", "").await.unwrap();
    assert_eq!(client.session_id(), session);
}

#[tokio::test]
async fn the_command_line_says_what_is_wrong() {
    let cluster = Cluster::lone().await;
    std::fs::write(cluster.folder.path().join("big"), vec![0; 3_000_000]).unwrap();
    cluster.run(&["config", "publish", "c", "--file", "big"]).await.failure(1, "3000000");
    cluster.run(&["create", "/a", "--file", "/dev/zero"]).await.failure(1, "too large");
    cluster.run(&["create", "/a", "--file", "absent"]).await.failure(1, "cannot read absent");
    cluster.run(&["get", "/a/../b"]).await.failure(1, "..");
    cluster.run(&["lock", "/a/../b", "--", "true"]).await.failure(1, "..");
    cluster.run(&["set", "/a"]).await.failure(2, "VALUE");
    cluster.run(&["set-acl", "/", "world:anyone:x"]).await.failure(2, "world:anyone:cdrwa");
    cluster.run(&["ls", "--auth", "nobody"]).await.failure(1, "USER:PASSWORD");
    cluster.run(&["ls", "--server", "host:port"]).await.failure(1, "is not host:port");
}

#[tokio::test]
async fn with_no_server_a_command_says_so() {
    let (closed, silent) = (Port::reserve(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let mut commands = Vec::new();
    for address in [closed.address(), silent.local_addr().unwrap().to_string()] {
        for command in [&["get", "/"][..], &["lock", "/l", "--", "true"], &["cluster", "status"]] {
            commands.push((Process::spawn(latchd(["--server", &address]).args(command)), address.clone()));
        }
    }
    for (command, address) in commands {
        command.finish().await.failure(69, &format!("cannot reach a latchd server ({address}: "));
    }
}
