//! ZooKeeper's protocol, where ZooKeeper 3.8 is no oracle: bad frames, 3.9's rules, and our limits.

use crate::harness::wire::*;
use crate::harness::{Cluster, until};

const NO_WATCHER: i32 = -121;

fn create_unreadable(path: &str, mode: i32) -> Vec<u8> {
    request(1, &[sized(path), sized(""), world(30), int(mode)])
}

fn watch(path: &str) -> Vec<u8> {
    exists(path, true)
}

#[tokio::test]
async fn a_bad_frame_ends_only_its_own_connection() {
    let node = Cluster::lone().await;
    let mut bystander = Wire::open(&node.servers()).await;
    let frames = [
        int(0),
        int(-1),
        int(i32::MAX),
        set("/", vec![0; 3_000_000]),
        request(4, &[]),
        request(4, &[int(i32::MAX)]),
        request(4, &[int(-2), vec![0]]),
        request(4, &[sized([b'/', 0xff]), vec![0]]),
        request(1, &[sized("/a"), sized(""), int(i32::MAX)]),
        request(14, &[int(14), vec![0], int(-1)]),
        request(101, &[vec![0; 8], int(i32::MAX)]),
    ];
    for frame in frames {
        let mut wire = Wire::open(&node.servers()).await;
        wire.send(&frame).await;
        assert_eq!(wire.receive().await, None, "{:?}", &frame[..frame.len().min(40)]);
    }
    let mut truncated = Wire::open(&node.servers()).await;
    truncated.send(&create("/half", PERSISTENT)[..30]).await;
    drop(truncated);
    assert_eq!(bystander.call(&get("/half")).await, NO_NODE);
}

#[tokio::test]
async fn bad_arguments_get_an_error_and_unknown_operations_a_last_one() {
    let node = Cluster::lone().await;
    let mut wire = Wire::open(&node.servers()).await;
    for bad in [create("/a/../b", PERSISTENT), get(&"/a".repeat(20_000)), set("/", vec![0; (1 << 20) + 1])] {
        assert_eq!(wire.call(&bad).await, BAD_ARGUMENTS);
    }
    for (op, error) in [(20, -6), (999, -6), (102, -115)] {
        let mut wire = Wire::open(&node.servers()).await;
        assert_eq!(wire.call(&request(op, &[sized("/")])).await, error);
        assert_eq!(wire.receive().await, None);
    }
}

#[tokio::test]
async fn a_session_moves_only_with_its_password_and_never_back_in_time() {
    let mut cluster = Cluster::start(3, "").await;
    let (here, there) = (cluster.member(1).address(), cluster.member(2).address());
    let mut first = Wire::open(&here).await;
    assert_eq!(Wire::connect(&there, 0, first.session, &[7; 16]).await.unwrap().session, [0; 8]);
    assert!(Wire::connect(&there, 1 << 62, first.session, &first.password).await.is_none());
    assert_eq!(first.call(&create("/a", PERSISTENT)).await, 0);

    let mut second = Wire::connect(&there, 0, first.session, &first.password).await.unwrap();
    assert_eq!(second.session, first.session);
    assert_eq!(second.call(&get("/a")).await, 0);
    assert_eq!(first.receive().await, None);
}

#[tokio::test]
async fn pipelined_requests_keep_their_order_on_a_follower() {
    let mut cluster = Cluster::start(3, "").await;
    let follower = cluster.follower().await;
    let mut wire = Wire::open(&cluster.member(follower).address()).await;
    wire.call(&create("/n", PERSISTENT)).await;
    let rounds = (0..500).flat_map(|n| [watch("/n"), set("/n", int(n)), get("/n")]);
    let forbid = request(7, &[sized("/n"), world(1), int(-1)]);
    wire.send(&rounds.chain([forbid, set("/n", "late")]).collect::<Vec<_>>().concat()).await;
    for n in 0..500 {
        assert_eq!(wire.receive().await.unwrap().xid, 3);
        assert_eq!(wire.receive().await, event(3, "/n"));
        assert_eq!(wire.receive().await.unwrap().xid, 5);
        assert!(wire.receive().await.unwrap().body.starts_with(&sized(int(n))));
    }
    assert_eq!([wire.receive().await.unwrap().error, wire.receive().await.unwrap().error], [0, NO_AUTH]);
}

#[tokio::test]
async fn more_than_the_buffers_hold_reaches_a_client_that_reads_late() {
    let node = Cluster::lone().await;
    let mut wire = Wire::open(&node.servers()).await;
    wire.send(&[set("/", vec![1; 1 << 20]), get("/").repeat(200)].concat()).await;
    assert_eq!(Wire::open(&node.servers()).await.call(&create("/other", PERSISTENT)).await, 0);
    assert_eq!(wire.receive().await.unwrap().xid, 5);
    for _ in 0..200 {
        assert!(wire.receive().await.unwrap().body.len() > 1 << 20);
    }
}

#[tokio::test]
async fn without_read_there_is_no_stat_no_event_and_no_listing() {
    let node = Cluster::start(1, "4lw.commands.whitelist=dump").await;
    let mut wire = Wire::open(&node.servers()).await;
    assert_eq!(wire.call(&watch("/secret")).await, NO_NODE);
    for recursive in [false, true] {
        wire.call(&add_watch("/secret", recursive)).await;
    }
    let ephemeral = create_unreadable("/secret/name", EPHEMERAL);
    let missed = request(101, &[vec![0; 8], int(1), sized("/secret"), int(1), sized("/secret"), int(0)]);
    // `call` fails if an event comes before the reply.
    for change in [create_unreadable("/secret", PERSISTENT), set("/secret", "x"), ephemeral, missed] {
        assert_eq!(wire.call(&change).await, 0);
    }
    assert_eq!(wire.call(&watch("/secret")).await, NO_AUTH);
    let dump = exchange(&node.servers(), b"dump").await;
    assert!(dump.starts_with("SessionTracker") && !dump.contains("/secret/name"), "{dump}");
}

#[tokio::test]
async fn kinds_of_watch_share_a_path_and_survive_a_reconnect() {
    let node = Cluster::lone().await;
    let (mut wire, mut writer) = (Wire::open(&node.servers()).await, Wire::open(&node.servers()).await);
    let (check, remove) =
        (|kind| request(17, &[sized("/a"), int(kind)]), |kind| request(18, &[sized("/a"), int(kind)]));
    let only_a = [int(1), sized("/a")].concat();
    wire.call(&request(105, &[vec![0; 8], int(0), only_a.clone(), int(0), only_a.clone(), only_a])).await;
    assert_eq!(writer.call(&check(3)).await, NO_WATCHER);
    for (kind, error) in [(1, NO_WATCHER), (2, 0), (3, 0), (4, 0), (5, 0)] {
        assert_eq!(wire.call(&check(kind)).await, error);
    }
    writer.call(&create("/a", PERSISTENT)).await;
    writer.call(&create("/a/b", PERSISTENT)).await;
    for expected in [event(1, "/a"), event(1, "/a/b"), event(4, "/a")] {
        assert_eq!(wire.receive().await, expected);
    }
    assert_eq!([wire.call(&check(2)).await, wire.call(&remove(5)).await], [NO_WATCHER, 0]);
    writer.call(&create("/a/c", PERSISTENT)).await;
    assert_eq!(wire.receive().await, event(4, "/a"));

    drop((wire, writer));
    until(async || node.members[0].page("/metrics").await.contains("\nlatchd_watches 0\n")).await;
}

#[tokio::test]
async fn required_authentication_holds_on_this_protocol() {
    let node = Cluster::start(1, "latchd.requireAuth=true\nlatchd.users=app:secret").await;
    for (first, error) in [(get("/"), -124), (log_in("app:guess"), -115), (log_in("made:up"), -115)] {
        let mut wire = Wire::open(&node.servers()).await;
        assert_eq!(wire.call(&first).await, error);
        assert_eq!(wire.receive().await, None);
    }
    let mut wire = Wire::open(&node.servers()).await;
    assert_eq!([wire.call(&log_in("app:secret")).await, wire.call(&get("/")).await], [0, 0]);
}

#[tokio::test]
async fn a_sasl_acl_is_kept_and_matches_nobody() {
    let node = Cluster::lone().await;
    node.run(&["create", "/a", "--acl", "sasl:ada:r,world:anyone:a"]).await.success();
    assert_eq!(node.run(&["get-acl", "/a"]).await.success(), "sasl:ada:r,world:anyone:a\n");
    let mut wire = Wire::open(&node.servers()).await;
    assert_eq!([wire.call(&log_in("ada:secret")).await, wire.call(&get("/a")).await], [0, NO_AUTH]);
}
