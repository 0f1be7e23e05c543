//! Acknowledgements, the wait for them, and subscribers that start from a file.

use std::time::Duration;

use latchd_client::proto::{AcknowledgeConfigRequest, SubscribeRequest, config_client::ConfigClient};
use latchd_client::{Audience, Config, ConfigUpdate, ErrorKind, Subscriber, Subscription};

use crate::harness::{Cluster, Flow, Proxy, refusal, soon, until};

const LONG: Duration = Duration::from_secs(600);

async fn next(updates: &mut Subscription<ConfigUpdate>) -> ConfigUpdate {
    soon(updates.next()).await.unwrap()
}

async fn listed(config: &Config) -> Vec<Subscriber> {
    config.subscribers().await.unwrap().into_values().flatten().flatten().collect()
}

#[tokio::test]
async fn a_wait_succeeds_only_once_the_subscribers_on_all_members_have_applied() {
    let mut cluster = Cluster::start(3, "").await;
    cluster.settle().await;
    let on = async |index: usize| cluster.members[index].client().await.config("c");
    let config = on(0).await;
    config.publish("one").await.unwrap();
    let mut quick = on(1).await.subscriber_id("quick").subscribe().await.unwrap();
    let mut slow = on(2).await.subscriber_id("slow").subscribe().await.unwrap();
    next(&mut quick).await.acknowledge();
    next(&mut slow).await.acknowledge();
    assert_eq!(soon(config.wait_applied(1, LONG)).await.unwrap().applied, 2);

    let late = cluster.run(&["config", "publish", "c", "two", "--wait", "100ms"]).await;
    late.failure(1, "slow at 127.0.0.1");
    next(&mut quick).await.acknowledge();
    next(&mut slow).await.reject("port in use");
    let rollout = soon(config.wait_applied(2, LONG)).await.unwrap();
    assert_eq!((rollout.complete, rollout.applied, rollout.remaining), (false, 1, 1));
    assert_eq!(rollout.subscribers[0].rejection, "port in use");
    let rows = cluster.run(&["config", "subscribers", "c", "--json"]).await.json();
    let row = |at: usize| ["id", "applied", "last_applied", "rejection"].map(|key| rows[at][key].to_string());
    assert_eq!(
        [row(0).join(" "), row(1).join(" ")],
        [r#""quick" true 2 null"#, r#""slow" false 1 "port in use""#]
    );

    let applying = async {
        next(&mut quick).await.acknowledge();
        let update = next(&mut slow).await;
        update.reject_for_now("busy");
        until(async || listed(&config).await.iter().any(|it| it.rejection == "busy")).await;
        update.acknowledge();
    };
    let (ran, ()) =
        tokio::join!(cluster.run(&["config", "publish", "c", "three", "--wait", "10m"]), applying);
    assert_eq!(ran.success(), "3\n");
    assert!(!soon(config.wait_applied(2, LONG)).await.unwrap().complete);
}

#[tokio::test]
async fn a_member_that_is_down_is_named_and_never_counts_as_success() {
    let mut cluster = Cluster::start(3, "").await;
    cluster.settle().await;
    cluster.members[2].kill().await;
    let config = cluster.members[0].client().await.config("c");
    config.publish("one").await.unwrap();
    let rollout = config.wait_applied(1, Duration::ZERO).await.unwrap();
    assert!(!rollout.complete && rollout.unanswered.contains(&3), "{rollout:?}");
    assert!(config.subscribers().await.unwrap()[&3].is_err());
}

#[tokio::test]
async fn a_gray_wait_is_for_its_audience_and_outlasts_a_widening() {
    let cluster = Cluster::lone().await;
    let config = cluster.client().await.config("c");
    config.publish("one").await.unwrap();
    let mut canary = config.clone().subscriber_id("canary").label("ring", "0").subscribe().await.unwrap();
    let _other = config.clone().subscriber_id("other").subscribe().await.unwrap();
    next(&mut canary).await;
    let applying = async { next(&mut canary).await.acknowledge() };
    let gray = ["config", "gray", "c", "two", "--label", "ring=0", "--wait", "10m"];
    tokio::join!(cluster.run(&gray), applying).0.success();

    config.start_gray("two", Audience { percent: 100, ..Audience::default() }).await.unwrap();
    let rollout = config.wait_gray_applied(Duration::ZERO).await.unwrap();
    assert_eq!((rollout.applied, rollout.remaining, &rollout.subscribers[0].id[..]), (1, 1, "other"));
}

#[tokio::test]
async fn a_subscriber_that_is_cut_off_still_counts_and_one_that_leaves_does_not() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let config = cluster.client().await.config("c");
    let away = proxy.builder().session_timeout(Duration::from_secs(40)).connect().await.unwrap();
    let mut updates = away.config("c").subscribe().await.unwrap();
    next(&mut updates).await;
    proxy.set(Flow::Cut);
    until(async || listed(&config).await[0].disconnected).await;
    config.publish("one").await.unwrap();
    assert_eq!(config.wait_applied(1, Duration::ZERO).await.unwrap().remaining, 1);
    proxy.set(Flow::Open);
    next(&mut updates).await.acknowledge();
    assert_eq!(soon(config.wait_applied(1, LONG)).await.unwrap().applied, 1);
    away.close().await.unwrap();
    until(async || listed(&config).await.is_empty()).await;
}

#[tokio::test]
async fn an_acknowledgement_outlives_a_restart_of_the_member() {
    let mut cluster = Cluster::lone().await;
    let config = cluster.client().await.config("c");
    config.publish("one").await.unwrap();
    let mut updates = config.subscribe().await.unwrap();
    next(&mut updates).await.acknowledge();
    assert!(soon(config.wait_applied(1, LONG)).await.unwrap().complete);
    cluster.members[0].restart().await;
    tokio::select! {
        update = updates.next() => panic!("{update:?} is a repeat"),
        rollout = soon(config.wait_applied(1, LONG)) => assert_eq!(rollout.unwrap().applied, 1),
    }
}

#[tokio::test]
async fn a_stub_may_acknowledge_through_any_member() {
    let mut cluster = Cluster::start(3, "").await;
    cluster.settle().await;
    let other = cluster.members[1].client().await;
    other.config("c").publish("one").await.unwrap();
    let server = cluster.members[0].client().await.server().unwrap();
    let mut stub = ConfigClient::connect(format!("http://{server}")).await.unwrap();
    let request = SubscribeRequest { name: "c".into(), key: "secret".into(), ..Default::default() };
    let mut updates = stub.subscribe(request).await.unwrap().into_inner();
    let zxid = updates.message().await.unwrap().unwrap().current.unwrap().zxid;
    for (key, is_right) in [("guess", false), ("secret", true)] {
        let answer =
            AcknowledgeConfigRequest { name: "c".into(), key: key.into(), zxid, ..Default::default() };
        assert_eq!(other.call(&answer).await.unwrap().subscribed, is_right);
        assert_eq!(listed(&other.config("c")).await[0].applied, is_right);
    }
}

#[tokio::test]
async fn a_long_list_has_each_subscriber_once() {
    let mut cluster = Cluster::start(3, "").await;
    cluster.settle().await;
    let mut subscriptions = Vec::new();
    for (index, count) in [(0, 300), (1, 40)] {
        let config = cluster.members[index].client().await.config("c").label("padding", "x".repeat(7000));
        subscriptions.extend(futures_util::future::join_all((0..count).map(|_| config.subscribe())).await);
    }
    let all = listed(&cluster.client().await.config("c")).await;
    let ids: std::collections::BTreeSet<_> = all.iter().map(|subscriber| &subscriber.id).collect();
    assert_eq!((all.len(), ids.len()), (340, 340));
}

#[tokio::test]
async fn a_subscriber_starts_from_its_last_good_value_while_the_cluster_is_down() {
    let cluster = Cluster::lone().await;
    let (config, file) = (cluster.client().await.config("c"), cluster.folder.path().join("cache"));
    assert_eq!(refusal(config.clone().cache_file(file.join("a")).subscribe().await), ErrorKind::BadArgument);
    std::fs::write(&file, "damaged").unwrap();
    config.publish("good").await.unwrap();
    let mut updates = config.clone().cache_file(&file).subscribe().await.unwrap();
    assert!(!next(&mut updates).await.stale);
    config.publish("bad").await.unwrap();
    next(&mut updates).await.reject("no");
    drop(updates);

    let proxy = Proxy::to(cluster.servers()).await;
    proxy.set(Flow::Cut);
    let offline = proxy.builder().connect_timeout(Duration::from_millis(50)).allow_offline();
    let mut updates =
        offline.connect().await.unwrap().config("c").cache_file(&file).subscribe().await.unwrap();
    let seen =
        |update: ConfigUpdate| (update.stale, String::from_utf8(update.current.unwrap().value).unwrap());
    assert_eq!(seen(next(&mut updates).await), (true, "good".into()));
    config.publish("better").await.unwrap();
    proxy.set(Flow::Open);
    assert_eq!(seen(next(&mut updates).await), (false, "better".into()));
}

#[tokio::test]
async fn watchers_and_templates_answer_by_how_their_reloads_end() {
    let cluster = Cluster::lone().await;
    let (config, folder) = (cluster.client().await.config("c"), cluster.folder.path());
    config.publish("one").await.unwrap();
    std::fs::write(folder.join("t.j2"), "{{ config('c') }}").unwrap();
    let reload = ["--", "test", "!", "-e", "broken"];
    let _watch = cluster.spawn(&[&["config", "watch", "c", "-o", "a"][..], &reload].concat());
    let _template = cluster.spawn(&[&["template", "t.j2", "-o", "b"][..], &reload].concat());
    let both = async |is: fn(&Subscriber) -> bool| listed(&config).await.into_iter().filter(is).count() == 2;
    until(async || both(|it| it.applied).await).await;

    std::fs::write(folder.join("broken"), "").unwrap();
    config.publish("two").await.unwrap();
    until(async || both(|it| it.rejection == "test exited with 1").await).await;
    std::fs::remove_file(folder.join("broken")).unwrap();
    assert_eq!(soon(config.wait_applied(2, LONG)).await.unwrap().applied, 2);
}

#[tokio::test]
async fn a_watcher_starts_from_its_cache_while_the_cluster_is_down() {
    let mut cluster = Cluster::lone().await;
    cluster.run(&["config", "publish", "c", "one"]).await.success();
    let watch = ["config", "watch", "c", "--cache", "cache", "--json"];
    assert!(cluster.spawn(&watch).line().await.contains(r#""stale":false"#));
    cluster.members[0].kill().await;
    let mut watch = cluster.spawn(&[&watch[..], &["--connect-timeout", "50ms"]].concat());
    let line = watch.line().await;
    assert!(line.contains(r#""stale":true"#) && line.contains(r#""value":"one""#), "{line}");
    cluster.members[0].spawn();
    assert!(watch.line().await.contains(r#""stale":false"#));
}
