use std::num::NonZero;
use std::time::Duration;

use futures_util::future::join_all;
use latchd_client::ErrorKind;
use latchd_proto::v1::queue_client::QueueClient;
use latchd_proto::v1::queue_hold_request::Action;
use latchd_proto::v1::queue_hold_response::Event;
use latchd_proto::v1::{AcknowledgeRequest, QueueHoldRequest, Release, TakeRequest};

use crate::harness::{Cluster, Flow, Proxy, SHORT_SESSION, refusal, soon, until};

#[tokio::test]
async fn forty_items_taken_by_eight_racing_commands_are_each_taken_once() {
    let cluster = Cluster::lone().await;
    let consume = async |_| {
        let mut items = Vec::new();
        for _ in 0..5 {
            items.push(cluster.run(&["queue", "take", "/q"]).await.success().trim().parse::<u32>().unwrap());
        }
        items
    };
    let produce = async {
        for item in 0..40 {
            cluster.run(&["queue", "put", "/q", &item.to_string()]).await.success();
        }
    };
    let mut taken = tokio::join!(join_all((0..8).map(consume)), produce).0.concat();
    taken.sort_unstable();
    assert_eq!(taken, Vec::from_iter(0..40));
    cluster.run(&["queue", "take", "/q", "--wait", "0s"]).await.failure(75, "/q");
}

#[tokio::test]
async fn an_item_returns_only_once_its_consumers_session_has_ended() {
    let cluster = Cluster::lone().await;
    let proxy = Proxy::to(cluster.servers()).await;
    let (client, doomed) =
        (cluster.client().await, proxy.builder().session_timeout(SHORT_SESSION).connect().await.unwrap());
    client.queue("/q").put("job").await.unwrap();
    let first = doomed.queue("/q").take().await.unwrap();
    proxy.set(Flow::Cut);
    let second = soon(client.queue("/q").take()).await.unwrap();
    assert_eq!(first.state(), latchd_client::HoldState::Lost);
    assert_eq!((&second.data[..], second.returns), (&b"job"[..], 1));
    second.acknowledge().await.unwrap();
    assert_eq!(client.queue("/q").counts().await.unwrap(), Default::default());
}

#[tokio::test]
async fn items_go_by_priority_after_their_delay_and_within_the_bound() {
    let cluster = Cluster::lone().await;
    let queue = cluster.client().await.queue("/q");
    queue.put("never").priority(9).delay(Duration::from_secs(3600)).await.unwrap();
    for (item, priority) in [("c", 0), ("a", u32::MAX), ("d", 0), ("b", 1)] {
        queue.put(item).priority(priority).await.unwrap();
    }
    assert_eq!(refusal(queue.put("over").bound(NonZero::new(5).unwrap()).await), ErrorKind::QueueFull);
    queue.put("e").delay(Duration::from_millis(100)).bound(NonZero::new(6).unwrap()).await.unwrap();
    drop(queue.take().await.unwrap());
    assert_eq!(queue.pop().await.unwrap().unwrap().data, b"a");
    for expected in [b"b", b"c", b"d", b"e"] {
        let item = soon(queue.take()).await.unwrap();
        assert_eq!(item.data, expected);
        item.acknowledge().await.unwrap();
    }
    assert_eq!(queue.pop().await.unwrap(), None);
}

#[tokio::test]
async fn an_item_goes_back_unless_its_command_succeeds() {
    let cluster = Cluster::lone().await;
    cluster.run(&["queue", "put", "/q", "job"]).await.success();
    cluster.run(&["queue", "take", "/q", "--", "false"]).await.failure(1, "");
    assert_eq!(
        cluster.run(&["queue", "take", "/q", "--", "sh", "-c", "cat $LATCHD_ITEM"]).await.success(),
        "job"
    );
    assert!(
        cluster.run(&["queue", "count", "/q"]).await.success().starts_with("0 ready, 0 delayed, 0 taken")
    );
}

#[tokio::test]
async fn a_stub_takes_and_acknowledges_on_one_call() {
    let cluster = Cluster::lone().await;
    let queue = cluster.client().await.queue("/q");
    let mut stub = QueueClient::connect(format!("http://{}", cluster.servers())).await.unwrap();
    queue.put("job").await.unwrap();
    for (ending, left) in
        [(Action::Release(Release {}), 1), (Action::Acknowledge(AcknowledgeRequest::default()), 0)]
    {
        let (actions, mut sent) = tokio::sync::mpsc::unbounded_channel();
        let say = |action| actions.send(QueueHoldRequest { action: Some(action), session: None }).unwrap();
        say(Action::Take(TakeRequest { path: "/q".into(), ..Default::default() }));
        let mut events = stub
            .hold(futures_util::stream::poll_fn(move |task| sent.poll_recv(task)))
            .await
            .unwrap()
            .into_inner();
        while !matches!(soon(events.message()).await.unwrap().unwrap().event, Some(Event::Taken(item)) if item.data == b"job")
        {
        }
        say(ending);
        while soon(events.message()).await.unwrap().is_some() {}
        until(async || queue.counts().await.is_ok_and(|counts| (counts.ready, counts.taken) == (left, 0)))
            .await;
    }
}
