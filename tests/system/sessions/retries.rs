//! What a resumed stream may send again.

use futures_util::{StreamExt, stream};
use latchd_proto::Method;
use latchd_proto::v1::session_client::SessionClient;
use latchd_proto::v1::{Call, Calls, CreateRequest, SessionRequest};
use prost::Message;

use crate::harness::{Cluster, soon};

/// Creates a node under each id on a new stream, and gives the session's key and each failure's reason.
async fn create(cluster: &Cluster, resume_key: String, ids: &[u64]) -> (String, Vec<Option<String>>) {
    let call = |&id: &u64| {
        let request = CreateRequest { path: format!("/{id}"), ..Default::default() }.encode_to_vec().into();
        Call { id, method: CreateRequest::NAME.into(), request, ..Default::default() }
    };
    let session = Some(SessionRequest { timeout_ms: 40_000, resume_key });
    let calls = Calls { session, calls: ids.iter().map(call).collect(), ..Default::default() };
    let mut stub = SessionClient::connect(format!("http://{}", cluster.servers())).await.unwrap();
    let messages = stub.pipeline(stream::iter([calls])).await.unwrap().into_inner();
    let messages: Vec<_> = soon(messages.map(Result::unwrap).collect()).await;
    let replies = messages.iter().flat_map(|message| &message.replies);
    let reasons = replies.map(|reply| Some(reply.failure.clone()?.reason)).collect();
    (messages[0].session.clone().unwrap().key, reasons)
}

#[tokio::test]
async fn a_write_that_missed_its_turn_is_not_applied_after_later_ones() {
    let cluster = Cluster::lone().await;
    let (key, _) = create(&cluster, String::new(), &[1, 3]).await;
    let (_, reasons) = create(&cluster, key, &[1, 2, 3, 4]).await;
    assert_eq!(reasons, [None, Some("OVERTAKEN".into()), None, None]);
    assert_eq!(cluster.client().await.exists("/2").await.unwrap(), None);
}

#[tokio::test]
async fn requests_keep_their_order_and_apply_once_past_32_bits() {
    let (cluster, edge) = (Cluster::lone().await, 1 << 32);
    let (key, _) = create(&cluster, String::new(), &[edge - 1, edge + 1]).await;
    let (_, reasons) = create(&cluster, key, &[edge - 1, edge, edge + 1, edge + 2]).await;
    assert_eq!(reasons, [None, Some("OVERTAKEN".into()), None, None]);
}
