//! Who changed a config and how, and what its schema keeps out.

use latchd_client::Audience;
use latchd_client::ErrorKind::{BadArgument, BadValue, SchemaRace, TooLarge};
use serde_json::json;
use zookeeper_client::{Error, MultiWriteError};

use crate::harness::http::post;
use crate::harness::{BRIEF_SESSIONS, Cluster, refusal};

const PORT: &str = r#"{"properties": {"port": {"type": "integer"}}, "required": ["port"]}"#;

fn everyone() -> Audience {
    Audience { percent: 100, ..Audience::default() }
}

#[tokio::test]
async fn each_revision_has_its_author_and_message_and_can_be_compared() {
    let cluster = Cluster::lone().await;
    let ada = cluster.builder().digest("ada", "secret").connect().await.unwrap();
    let config = ada.config("c");
    let mut updates = config.subscribe().await.unwrap();
    config.publish("a\nb\n").message("first").await.unwrap();
    cluster.client().await.set("/config/c", "a\nc\n").await.unwrap();
    cluster.run(&["config", "rollback", "c", "1", "-m", "undo"]).await.success();
    config.start_gray("d\n", everyone()).message("try").await.unwrap();
    assert!(config.diff().up_to(4).await.unwrap().ends_with("-a\n-b\n+d\n"));
    config.promote_gray().await.unwrap();
    assert_eq!(refusal(config.publish("").message("x".repeat(1025)).await), TooLarge);

    let history = config.history().await.unwrap();
    let notes: Vec<_> = history.iter().map(|it| format!("{} {}", it.author, it.message)).collect();
    assert_eq!(notes, ["ada first", "127.0.0.1 ", "127.0.0.1 undo", "ada try"]);
    updates.next().await.unwrap();
    assert_eq!(updates.next().await.unwrap().current.as_ref(), history.first());
    let diff = cluster.run(&["config", "diff", "c", "1", "2"]).await.success();
    assert_eq!(diff, "--- revision 1\n+++ revision 2\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
    assert_eq!(cluster.run(&["config", "diff", "c", "1", "3"]).await.success(), "");
}

#[tokio::test]
async fn a_bad_value_is_refused_on_every_way_in() {
    let cluster = Cluster::lone().await;
    let client = cluster.client().await;
    let (config, path, bad) = (client.config("c"), "/config/c", "name: x\nport: eighty\n");
    config.publish(bad).await.unwrap();
    assert_eq!(refusal(config.set_schema("yaml", PORT).await), BadValue);
    config.publish("port: 1").await.unwrap();
    config.start_gray(bad, everyone()).await.unwrap();
    assert_eq!(refusal(config.set_schema("yaml", PORT).await), BadValue);
    config.abort_gray().await.unwrap();
    std::fs::write(cluster.folder.path().join("port.json"), PORT).unwrap();
    cluster.run(&["config", "schema", "c", "--format", "yaml", "--file", "port.json"]).await.success();

    cluster.run(&["config", "publish", "c", bad]).await.failure(1, "line 2: /port: value is not of type");
    assert_eq!(refusal(config.start_gray(bad, everyone()).await), BadValue);
    assert_eq!(refusal(config.rollback(1).await), BadValue);
    assert_eq!(refusal(client.set(path, bad).await), BadValue);
    let both = client.transaction().then(client.set(path, "port: 2")).then(client.set(path, bad));
    assert_eq!(refusal(both.await), BadValue);
    let set = json!({ "path": path, "data": "cG9ydDogeA==" });
    let answer = post(&cluster.servers(), "Tree/Set", set).await;
    assert!(answer.refusal().0 == 400 && answer.says("line 1: /port"));
    assert_eq!(refusal(client.delete(path).await), BadArgument);
    let zookeeper = zookeeper_client::Client::connect(&cluster.servers()).await.unwrap();
    assert!(matches!(zookeeper.set_data(path, bad.as_bytes(), None).await, Err(Error::BadArguments(_))));
    let mut multi = zookeeper.new_multi_writer();
    multi.add_set_data(path, b"port: 2", None).unwrap();
    multi.add_set_data(path, bad.as_bytes(), None).unwrap();
    assert!(matches!(multi.commit().await, Err(MultiWriteError::OperationFailed { index: 1, .. })));
    assert_eq!(config.get().await.unwrap().revision, 2);

    zookeeper.set_data(path, b"port: 3", None).await.unwrap();
    config.start_gray("port: 4", everyone()).await.unwrap();
    assert_eq!((config.promote_gray().await, config.rollback(2).await), (Ok(4), Ok(5)));
    config.set_schema("", "").await.unwrap();
    config.publish(bad).await.unwrap();
}

#[tokio::test]
async fn a_write_never_passes_a_schema_that_is_declared_just_before_it() {
    let mut cluster = Cluster::start(3, "").await;
    cluster.settle().await;
    let (one, other) = (cluster.members[0].client().await, cluster.members[1].client().await);
    for round in 0..20 {
        let name = format!("c{round}");
        let (config, writer) = (one.config(&name), if round % 2 == 0 { &one } else { &other });
        let (declared, written) =
            (config.set_schema("json", "").send(), writer.config(&name).publish("{").send());
        let (declared, written) = tokio::join!(declared, written);
        let refusals: Vec<_> = declared.err().into_iter().chain(written.err()).map(|it| it.kind()).collect();
        assert!(matches!(refusals[..], [BadValue | SchemaRace]), "{refusals:?}");
    }
}

#[tokio::test]
async fn a_backup_has_the_schema_and_the_authors() {
    let mut cluster = Cluster::start(1, BRIEF_SESSIONS).await;
    let config = cluster.builder().without_session().connect().await.unwrap().config("c");
    config.set_schema("toml", PORT).await.unwrap();
    config.publish("port = 1").message("first").await.unwrap();
    config.publish("port = 2").message("second").await.unwrap();
    config.start_gray("port = 3", everyone()).message("third").await.unwrap();
    cluster.run(&["backup", "saved"]).await.success();
    let before = (config.history().await, config.gray().await);
    cluster.members[0].kill().await;
    cluster.revive("saved").await;
    let copy = cluster.client().await.config("c");
    assert_eq!((copy.history().await, copy.gray().await), before);
    assert_eq!(refusal(copy.publish("port = 'x'").await), BadValue);
    copy.delete().await.unwrap();
    assert_eq!(copy.schema().await, Ok(None));
}
