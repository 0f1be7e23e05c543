//! Each recipe goes on working where its nodes are imported.

use std::fs;
use std::time::Duration;

use latchd_client::{Acl, Client, ErrorKind};

use crate::harness::{Cluster, refusal, soon, until};

async fn import(file: impl AsRef<[u8]>) -> (Cluster, Client) {
    let node = Cluster::lone().await;
    fs::write(node.folder.path().join("file"), file).unwrap();
    node.run(&["import", "file", "--auth", "ada:secret"]).await.success();
    let client = node.client().await;
    (node, client)
}

async fn take(client: &Client) -> String {
    let delivery = soon(client.queue("/q").take()).await.unwrap();
    let item = String::from_utf8(delivery.data.clone()).unwrap();
    delivery.acknowledge().await.unwrap();
    item
}

#[tokio::test]
async fn every_recipe_works_after_an_import() {
    let source = Cluster::lone().await;
    let (client, queue) = (source.client().await, source.client().await.queue("/q"));
    for item in ["done", "taken", "ready"] {
        queue.put(item).await.unwrap();
    }
    take(&client).await;
    let _taken = queue.take().await.unwrap();
    queue.put("tomorrow").delay(Duration::from_secs(86_400)).await.unwrap();
    for value in ["one", "two"] {
        client.config("flags").publish(value).await.unwrap();
    }
    client.service("api").register_persistent("a:1").await.unwrap();
    source.run(&["service", "register", "api", "b:1", "--weight", "3", "--persistent"]).await.success();
    source
        .run(&["counter", "add", "/ids", "41", "--acl", "creator-only", "--auth", "ada:secret"])
        .await
        .success();
    let first = client.create("/numbers/n", "").parents().sequential().await.unwrap();
    client.delete(first.path).await.unwrap();
    let _held = client.lock("/lock").acquire().await.unwrap();

    let (node, copy) = import(source.run(&["export", "--auth", "ada:secret"]).await.success()).await;
    copy.queue("/q").put("new").await.unwrap();
    until(async || copy.queue("/q").counts().await.unwrap().taken == 0).await;
    assert_eq!([take(&copy).await, take(&copy).await, take(&copy).await], ["taken", "ready", "new"]);
    assert_eq!(copy.queue("/q").counts().await.unwrap().delayed, 1);
    assert_eq!(
        node.run(&["config", "publish", "flags", "three", "--if-revision", "2"]).await.success(),
        "3\n"
    );
    assert_eq!(copy.config("flags").get().revision(2).await.unwrap().value, b"two");
    let mut picks = Vec::new();
    for _ in 0..8 {
        picks.push(copy.service("api").pick().await.unwrap());
    }
    assert_eq!(picks.iter().filter(|pick| pick.address == "b:1").count(), 6);
    assert_eq!(node.run(&["ids", "/ids", "--auth", "ada:secret"]).await.success(), "42\n");
    assert_eq!(refusal(copy.delete("/ids").await), ErrorKind::NoAuth);
    assert_eq!(copy.create("/numbers/n", "").sequential().await.unwrap().path, "/numbers/n0000000001");
    assert!(copy.lock("/lock").try_acquire().await.unwrap().is_some());
    assert_eq!(copy.get_acl("/config/flags").await.unwrap().0, Acl::open());
    node.run(&["set-acl", "/q", "creator-only", "--auth", "ada:secret"]).await.success();
    assert_eq!(refusal(copy.children("/q/waiting").await), ErrorKind::NoAuth);
}

#[tokio::test]
async fn queues_keep_their_items_whatever_they_are_named_and_whoever_had_the_last() {
    let source = Cluster::lone().await;
    let client = source.client().await;
    for path in ["/q", "/q", "/q", "/orders/waiting", "/orders/taken"] {
        client.queue(path).put("old").await.unwrap();
    }
    take(&client).await;
    take(&client).await;
    let _last = client.queue("/q").take().await.unwrap();

    let (_node, copy) = import(source.run(&["export"]).await.success()).await;
    until(async || copy.queue("/q").counts().await.unwrap().taken == 0).await;
    for _ in 0..4 {
        copy.queue("/q").put("new").await.unwrap();
    }
    assert_eq!(take(&copy).await, "old");
    for path in ["/orders/waiting", "/orders/taken"] {
        assert_eq!(copy.queue(path).counts().await.unwrap().ready, 1, "{path}");
    }
}

#[tokio::test]
async fn a_protected_config_does_not_give_its_acl_to_the_root_of_all() {
    let source = Cluster::lone().await;
    source
        .run(&["config", "publish", "db", "x", "--acl", "creator-only", "--auth", "ada:secret"])
        .await
        .success();
    let (_node, copy) =
        import(source.run(&["export", "/config/db", "--auth", "ada:secret"]).await.success()).await;
    copy.config("other").publish("y").await.unwrap();
    assert_eq!(refusal(copy.config("db").get().await), ErrorKind::NoAuth);
}

#[tokio::test]
async fn a_file_with_only_paths_and_data_gives_a_working_queue_and_config() {
    let (node, client) = import(
        r#"[{"path": "/"}, {"path": "/q"}, {"path": "/q/qn-0000000001", "data": "ready"}, {"path": "/q/waiting"},
            {"path": "/q/waiting/qn-0000000000", "data": "delayed"},
            {"path": "/config"}, {"path": "/config/flags", "data": "one"}]"#,
    )
    .await;
    assert_eq!([take(&client).await, take(&client).await], ["ready", "delayed"]);
    client.queue("/q").put("new").await.unwrap();
    assert_eq!(take(&client).await, "new");
    client.queue("/q").put("tomorrow").delay(Duration::from_secs(86_400)).await.unwrap();
    node.run(&["set-acl", "/q", "creator-only", "--auth", "ada:secret"]).await.success();
    assert_eq!(refusal(client.children("/q/waiting").await), ErrorKind::NoAuth);
    node.run(&["config", "publish", "flags", "two", "--if-revision", "1"]).await.success();
}

#[tokio::test]
async fn no_number_in_json_is_one_that_javascript_would_round() {
    fn assert_exact(value: &serde_json::Value) {
        assert!(value.as_f64().is_none_or(|number| number.abs() < 2f64.powi(53)), "{value}");
        value.as_array().into_iter().flatten().for_each(assert_exact);
        value.as_object().into_iter().flat_map(|object| object.values()).for_each(assert_exact);
    }
    let node = Cluster::lone().await;
    let guard = node.client().await.lock("/l").acquire().await.unwrap();
    for command in [
        &["counter", "set", "/ids", "9007199254740993"][..],
        &["counter", "get", "/ids"],
        &["ids", "/ids"],
        &["config", "publish", "flags", "on"],
        &["config", "history", "flags"],
        &["create", "/a"],
        &["set", "/a", "b"],
        &["get", "/a"],
        &["stat", guard.node()],
        &["sync"],
        &["cluster", "status"],
        &["backup", "file"],
        &["verify", "file"],
        &["locks"],
    ] {
        node.run(&[command, &["--json"]].concat()).await.success().lines().for_each(|line| {
            assert_exact(&serde_json::from_str(line).unwrap());
        });
    }
    assert_eq!(
        node.run(&["locks", "--json"]).await.json()[0]["holders"][0]["token"],
        guard.token().to_string()
    );
}
