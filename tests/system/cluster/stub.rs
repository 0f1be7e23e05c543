//! Generated stubs with no client library, as docs/grpc.md describes them.

use futures_util::stream;
use latchd_proto::v1::lock_client::LockClient;
use latchd_proto::v1::lock_hold_request::Action;
use latchd_proto::v1::lock_hold_response::Event;
use latchd_proto::v1::session_client::SessionClient;
use latchd_proto::v1::tree_client::TreeClient;
use latchd_proto::v1::{
    AcquireRequest, CreateRequest, HeartbeatRequest, LockHoldRequest, LockHoldResponse, Release,
    SessionRequest,
};
use latchd_proto::{REQUEST_ID_HEADER, SESSION_HEADER};
use tokio::sync::mpsc;
use tonic::transport::Channel;
use tonic::{Request, Streaming};

use crate::harness::{Cluster, Member, soon};

fn session(resume_key: &str) -> SessionRequest {
    SessionRequest { timeout_ms: 40_000, resume_key: resume_key.into() }
}

async fn channel(member: &Member) -> Channel {
    Channel::from_shared(format!("http://{}", member.address())).unwrap().connect().await.unwrap()
}

struct Hold {
    requests: mpsc::UnboundedSender<LockHoldRequest>,
    responses: Streaming<LockHoldResponse>,
}

impl Hold {
    /// Gives the session's key and the token too.
    async fn granted(member: &Member, resume_key: &str) -> (Self, String, u64) {
        let (requests, mut queue) = mpsc::unbounded_channel();
        let acquire = Action::Acquire(AcquireRequest { path: "/l".into(), ..Default::default() });
        requests.send(LockHoldRequest { action: Some(acquire), session: Some(session(resume_key)) }).unwrap();
        let call =
            LockClient::new(channel(member).await).hold(stream::poll_fn(move |cx| queue.poll_recv(cx))).await;
        let mut hold = Self { requests, responses: call.unwrap().into_inner() };
        let Some(Event::Session(session)) = hold.next().await else { panic!("the session comes first") };
        let Some(Event::Granted(grant)) = hold.next().await else { panic!("the lock was not granted") };
        (hold, session.key, grant.token)
    }

    async fn next(&mut self) -> Option<Event> {
        soon(self.responses.message()).await.unwrap()?.event
    }
}

#[tokio::test]
async fn a_hold_call_resumes_on_another_member_with_the_same_token() {
    let mut cluster = Cluster::start(3, "").await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let (mut first, key, token) = Hold::granted(cluster.member(leader), "").await;
    let waiter = cluster.client().await.lock("/l").request().in_line().await.unwrap();

    cluster.member(leader).kill().await;
    soon(first.responses.message()).await.unwrap_err();
    let (mut second, _, same_token) = Hold::granted(cluster.member(follower), &key).await;
    assert!(same_token == token && waiter.is_waiting());

    second
        .requests
        .send(LockHoldRequest { action: Some(Action::Release(Release {})), session: None })
        .unwrap();
    assert_eq!(second.next().await, None);
    assert!(soon(waiter.granted()).await.unwrap().token() > token);
}

fn in_session<T>(key: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert(SESSION_HEADER, key.parse().unwrap());
    request.metadata_mut().insert(REQUEST_ID_HEADER, 1.into());
    request
}

#[tokio::test]
async fn a_session_of_unary_calls_moves_and_a_repeated_write_applies_once() {
    let mut cluster = Cluster::start(3, "").await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let (first, second) = (channel(cluster.member(leader)).await, channel(cluster.member(follower)).await);
    let opened = SessionClient::new(first.clone()).open(session("")).await.unwrap().into_inner();
    let create = CreateRequest { path: "/job-".into(), sequential: true, ..Default::default() };
    let created = TreeClient::new(first).create(in_session(&opened.key, create.clone())).await.unwrap();

    cluster.member(leader).kill().await;
    let mut sessions = SessionClient::new(second.clone());
    let resumed = soon(sessions.open(session(&opened.key))).await.unwrap().into_inner();
    assert_eq!(resumed.id, opened.id);
    let again = TreeClient::new(second).create(in_session(&resumed.key, create)).await.unwrap();
    assert_eq!(again.into_inner(), created.into_inner());
    sessions.heartbeat(in_session(&resumed.key, HeartbeatRequest::default())).await.unwrap();
    let outdated =
        sessions.heartbeat(in_session(&opened.key, HeartbeatRequest::default())).await.unwrap_err();
    assert_eq!(outdated.metadata().get("latchd-reason").unwrap(), "SESSION_MOVED");
}
