//! Gray releases, and configs kept in files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use latchd_client::{Audience, ConfigUpdate, ErrorKind, Subscription};

use crate::harness::{Cluster, Flow, Proxy, refusal, soon};

async fn next(updates: &mut Subscription<ConfigUpdate>) -> String {
    let current = soon(updates.next()).await.unwrap().current.unwrap();
    format!(
        "{} {}{}",
        current.revision,
        String::from_utf8(current.value).unwrap(),
        if current.gray { " gray" } else { "" }
    )
}

fn canaries() -> Audience {
    Audience { labels: [("ring".to_owned(), "canary".to_owned())].into(), percent: 100 }
}

#[tokio::test]
async fn only_the_chosen_get_a_gray_value_until_it_is_promoted_or_aborted() {
    let mut cluster = Cluster::start(3, "").await;
    cluster.settle().await;
    let on = async |index: usize| cluster.members[index].client().await.config("c");
    let config = on(0).await;
    config.publish("one").await.unwrap();
    let mut canary = on(1).await.subscriber_id("canary").label("ring", "canary").subscribe().await.unwrap();
    let mut other = on(2).await.subscriber_id("other").subscribe().await.unwrap();
    assert_eq!([next(&mut canary).await, next(&mut other).await], ["1 one"; 2]);

    cluster.run(&["config", "gray", "c", "bad", "--label", "ring=canary"]).await.success();
    assert_eq!(next(&mut canary).await, "2 bad gray");
    assert_eq!(config.get().await.unwrap().value, b"one");
    let listed = cluster.run(&["config", "subscribers", "c", "--json"]).await.json();
    let mut seen: Vec<_> = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|one| format!("{} {} {}", one["id"], one["revision"], one["gray"]))
        .collect();
    seen.sort();
    assert_eq!(seen, [r#""canary" 2 true"#, r#""other" 1 false"#]);
    cluster.run(&["config", "abort", "c"]).await.success();
    assert_eq!(next(&mut canary).await, "1 one");
    assert_eq!(refusal(config.promote_gray().await), ErrorKind::NoGrayRelease);

    config.start_gray("good", canaries()).await.unwrap();
    assert_eq!(next(&mut canary).await, "2 good gray");
    assert_eq!(cluster.run(&["config", "promote", "c"]).await.success(), "2\n");
    assert_eq!([next(&mut canary).await, next(&mut other).await], ["2 good"; 2]);
}

#[tokio::test]
async fn a_subscriber_that_was_away_hears_of_a_start_and_of_an_abort() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let config = cluster.client().await.config("c");
    config.publish("one").await.unwrap();
    let mut canary = proxy
        .builder()
        .connect()
        .await
        .unwrap()
        .config("c")
        .label("ring", "canary")
        .subscribe()
        .await
        .unwrap();
    assert_eq!(next(&mut canary).await, "1 one");
    proxy.set(Flow::Cut);
    config.publish("two").await.unwrap();
    config.start_gray("bad", canaries()).await.unwrap();
    proxy.set(Flow::Open);
    assert_eq!([next(&mut canary).await, next(&mut canary).await], ["2 two", "3 bad gray"]);
    proxy.set(Flow::Cut);
    config.abort_gray().await.unwrap();
    proxy.set(Flow::Open);
    assert_eq!(next(&mut canary).await, "2 two");
}

#[tokio::test]
async fn a_watched_file_is_replaced_whole_and_then_the_reload_runs() {
    let cluster = Cluster::lone().await;
    let (config, file) = (cluster.client().await.config("c"), cluster.folder.path().join("app.conf"));
    fs::write(&file, "stale").unwrap();
    fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    config.publish("one").await.unwrap();
    let reload = "echo $LATCHD_REVISION $(cat app.conf)";
    let mut watch =
        cluster.spawn(&["config", "watch", "c", "--output", "app.conf", "--", "sh", "-c", reload]);
    assert_eq!(watch.line().await, "1 one");
    let open = fs::File::open(&file).unwrap();
    config.publish("one").await.unwrap();
    config.publish("three").await.unwrap();
    assert_eq!(watch.line().await, "3 three");
    assert_eq!(std::io::read_to_string(open).unwrap(), "one");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
}

#[tokio::test]
async fn only_a_regular_file_is_replaced() {
    let cluster = Cluster::lone().await;
    cluster.run(&["config", "publish", "app", "one"]).await.success();
    let _socket = UnixListener::bind(cluster.folder.path().join("socket")).unwrap();
    for command in [&["config", "watch", "app", "--output", "socket"][..], &["backup", "socket"]] {
        cluster.run(command).await.failure(1, "not a regular file");
    }
}
