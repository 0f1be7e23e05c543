use futures_util::future::{join_all, try_join_all};

use crate::harness::{Cluster, Proxy, soon};

#[tokio::test]
async fn adds_and_ids_count_once_each_through_reconnects() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let (client, mut watch) = (
        proxy.builder().connect().await.unwrap(),
        cluster.client().await.counter("/c").watch().await.unwrap(),
    );
    let (counter, mut blocks) = (client.counter("/c"), Vec::new());
    for _ in 0..5 {
        let (adds, ids): (Vec<_>, Vec<_>) =
            (0..20).map(|_| (counter.add(1).send(), client.reserve_ids("/ids", 10).send())).unzip();
        tokio::task::yield_now().await;
        proxy.reset();
        soon(try_join_all(adds)).await.unwrap();
        blocks.extend(soon(try_join_all(ids)).await.unwrap());
    }
    assert!(blocks.into_iter().flatten().eq(1..=1000));
    for value in 0..=100 {
        assert_eq!(soon(watch.next()).await, Ok(value));
    }
    let attempts = join_all((1..=4).map(|value| counter.compare_and_set(100, value).send())).await;
    assert_eq!(attempts.into_iter().map(|change| change.unwrap().before).collect::<Vec<_>>(), [100, 1, 1, 1]);
}

#[tokio::test]
async fn the_commands_print_values_and_name_what_is_wrong() {
    let cluster = Cluster::lone().await;
    assert_eq!(cluster.run(&["counter", "add", "/c", "-5"]).await.success(), "-5\n");
    cluster.run(&["counter", "set", "/c", "7", "--if-value", "0"]).await.failure(1, "/c is -5");
    cluster.run(&["counter", "set", "/c", &i64::MAX.to_string(), "--if-value", "-5"]).await.success();
    cluster.run(&["counter", "add", "/c"]).await.failure(1, "overflow");
    assert_eq!(cluster.run(&["ids", "/ids", "2"]).await.success(), "1\n2\n");
    cluster.run(&["create", "/text", "abc"]).await.success();
    cluster.run(&["counter", "get", "/text"]).await.failure(1, "/text is not a counter");
}
