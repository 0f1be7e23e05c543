//! A session's id and its holds' ids are no secret, and are no use without its password.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use latchd_proto::v1::*;
use prost::Message;

use super::calls::{Ask, Caller, typed};
use super::{STRANGER, guarded_node};
use crate::harness::Cluster;
use crate::harness::wire::{Wire, exchange};

#[tokio::test]
async fn no_caller_uses_anothers_session_or_gives_back_its_holds() {
    let (node, admin) = guarded_node("").await;
    let (mut owner, mut other) = (Caller::new(&node, STRANGER).await, Caller::new(&node, STRANGER).await);
    owner
        .pipelined(&Ask::of(AcquireRequest { path: "/l".into(), owner: "me".into(), ..Default::default() }))
        .await
        .unwrap();
    let release = Ask::of(ReleaseRequest { hold: owner.last_id });
    owner.pipelined(&Ask::of(PutRequest { path: "/q".into(), ..Default::default() })).await.unwrap();
    owner.pipelined(&Ask::of(TakeRequest { path: "/q".into(), ..Default::default() })).await.unwrap();
    let acknowledge = Ask::of(AcknowledgeRequest { hold: owner.last_id });

    other.last_id = 100;
    for ask in [&release, &acknowledge] {
        assert_eq!(other.pipelined(ask).await, Err("NOT_HOLDER".into()));
        assert_eq!(other.typed(ask).await, Err("NOT_HOLDER".into()));
    }
    let same_name =
        AcquireRequest { path: "/l".into(), owner: "me".into(), wait_ms: Some(0), ..Default::default() };
    assert_eq!(other.typed(&Ask::of(same_name)).await, Err("NOT_ACQUIRED".into()));

    // The owner's id and epoch, with the other's password.
    let [theirs, own] = [&owner.key, &other.key].map(|key| BASE64_URL_SAFE_NO_PAD.decode(key).unwrap());
    let forged = BASE64_URL_SAFE_NO_PAD.encode([&theirs[..16], &own[16..]].concat());
    let session = SessionRequest { resume_key: forged.clone(), ..Default::default() };
    let pipeline = Calls { session: Some(session.clone()), ..Default::default() }.encode_to_vec();
    let acquire =
        lock_hold_request::Action::Acquire(AcquireRequest { path: "/l".into(), ..Default::default() });
    let hold = LockHoldRequest { action: Some(acquire), session: Some(session.clone()) }.encode_to_vec();
    for ask in [
        Ask::of(session),
        Ask::of(HeartbeatRequest::default()),
        Ask::of(CloseRequest {}),
        Ask { method: "Session/Pipeline", request: pipeline },
        Ask { method: "Lock/Hold", request: hold },
        release.clone(),
        acknowledge.clone(),
    ] {
        let answer = typed(&other.channel, (STRANGER, &forged), &ask).await;
        assert_eq!(answer, Err("SESSION_EXPIRED".into()), "{}", ask.method);
    }
    for password in [&own[16..], &[]] {
        let told = Wire::connect(&node.servers(), 0, theirs[..8].try_into().unwrap(), password).await;
        assert_eq!(told.unwrap().session, [0; 8]);
    }

    assert_eq!(admin.children("/l").await.unwrap().len(), 1);
    for ask in [&release, &acknowledge] {
        owner.pipelined(ask).await.unwrap();
    }
}

#[tokio::test]
async fn the_peer_port_serves_no_client() {
    let cluster = Cluster::start(2, "latchd.clusterSecret=only for this test\n").await;
    let peer_port = cluster.members[0].peer_port.address();
    for request in [&b"GET /metrics HTTP/1.0\r\n\r\n"[..], b"srvr", &[0; 200]] {
        // Its greeting is a nonce.
        assert!(exchange(&peer_port, request).await.chars().count() <= 20);
    }
    cluster.client().await.create("/alive", "").await.unwrap();
}
