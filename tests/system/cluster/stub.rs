//! Generated stubs with no client library, as docs/grpc.md describes them.

use std::cell::Cell;

use futures_util::future::join_all;
use futures_util::stream;
use latchd_proto::v1::lock_client::LockClient;
use latchd_proto::v1::lock_hold_request::Action;
use latchd_proto::v1::lock_hold_response::Event;
use latchd_proto::v1::session_client::SessionClient;
use latchd_proto::v1::tree_client::TreeClient;
use latchd_proto::v1::{
    AcquireRequest, CreateRequest, HeartbeatRequest, LockHoldRequest, LockHoldResponse, Release,
    ReleaseRequest, SessionRequest,
};
use latchd_proto::{REQUEST_ID_HEADER, SESSION_HEADER};
use tokio::sync::mpsc;
use tonic::transport::Channel;
use tonic::{Request, Streaming};

use crate::harness::{Cluster, LONG_SESSION, Member, SHORT_SESSION, soon, until};

pub(super) fn session(resume_key: &str) -> SessionRequest {
    SessionRequest { timeout_ms: LONG_SESSION.as_millis() as u32, resume_key: resume_key.into() }
}

pub(super) fn acquire() -> AcquireRequest {
    AcquireRequest { path: "/l".into(), ..Default::default() }
}

pub(super) async fn channel(member: &Member) -> Channel {
    Channel::from_shared(format!("http://{}", member.address())).unwrap().connect().await.unwrap()
}

struct Hold {
    requests: mpsc::UnboundedSender<LockHoldRequest>,
    responses: Streaming<LockHoldResponse>,
}

impl Hold {
    /// Gives the session's key too.
    async fn open(member: &Member, session: SessionRequest) -> (Self, String) {
        Self::open_for(member, session, acquire()).await
    }

    async fn open_for(member: &Member, session: SessionRequest, request: AcquireRequest) -> (Self, String) {
        let (requests, mut queue) = mpsc::unbounded_channel();
        requests
            .send(LockHoldRequest { action: Some(Action::Acquire(request)), session: Some(session) })
            .unwrap();
        let call =
            LockClient::new(channel(member).await).hold(stream::poll_fn(move |cx| queue.poll_recv(cx))).await;
        let mut hold = Self { requests, responses: call.unwrap().into_inner() };
        let Some(Event::Session(session)) = hold.next().await else { panic!("the session comes first") };
        (hold, session.key)
    }

    /// And the token.
    async fn granted(member: &Member, resume_key: &str) -> (Self, String, u64) {
        let (mut hold, key) = Self::open(member, session(resume_key)).await;
        let Some(Event::Granted(grant)) = hold.next().await else { panic!("the lock was not granted") };
        (hold, key, grant.token)
    }

    fn release(&self) {
        self.requests
            .send(LockHoldRequest { action: Some(Action::Release(Release {})), session: None })
            .unwrap();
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

    second.release();
    assert_eq!(second.next().await, None);
    assert!(soon(waiter.granted()).await.unwrap().token() > token);
}

#[tokio::test]
async fn a_resume_that_names_another_path_is_refused_and_frees_nothing() {
    let node = Cluster::lone().await;
    let (_first, key, token) = Hold::granted(&node.members[0], "").await;
    for (path, reason) in [("/other", "BAD_ARGUMENT"), ("no-slash", "BAD_PATH")] {
        let request = AcquireRequest { path: path.into(), ..acquire() };
        let (mut resumed, _) = Hold::open_for(&node.members[0], session(&key), request).await;
        let refusal = soon(resumed.responses.message()).await.unwrap_err();
        assert_eq!(refusal.metadata().get("latchd-reason").unwrap(), reason);
    }
    assert_eq!(Hold::granted(&node.members[0], &key).await.2, token);
}

#[tokio::test]
async fn a_waiting_hold_call_whose_session_expires_is_never_granted() {
    let node = Cluster::lone().await;
    let lock = node.client().await.lock("/l");
    let guard = lock.acquire().await.unwrap();
    let short = SessionRequest { timeout_ms: SHORT_SESSION.as_millis() as u32, ..Default::default() };
    let (mut waiter, _) = Hold::open(&node.members[0], short).await;
    assert!(matches!(waiter.next().await, Some(Event::Waiting(_))));
    until(async || lock.inspect().await.unwrap().waiters.is_empty()).await;
    guard.release().await.unwrap();
    let end = soon(waiter.responses.message()).await.unwrap_err();
    assert_eq!(end.metadata().get("latchd-reason").unwrap(), "SESSION_EXPIRED");
}

#[tokio::test]
async fn a_hold_call_that_gives_up_just_as_it_is_granted_leaves_no_claim() {
    let node = Cluster::lone().await;
    let lock = node.client().await.lock("/l");
    for round in 0..20 {
        let guard = lock.try_acquire().await.unwrap().expect("a claim was left");
        let (mut waiter, _) = Hold::open(&node.members[0], session("")).await;
        let give_up = async {
            for _ in 0..round {
                tokio::task::yield_now().await;
            }
            waiter.release();
            while waiter.next().await.is_some() {}
        };
        tokio::join!(guard.release(), give_up).0.unwrap();
    }
}

pub(super) fn in_session<T>(key: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert(SESSION_HEADER, key.parse().unwrap());
    request
}

pub(super) fn numbered<T>(key: &str, number: u64, message: T) -> Request<T> {
    let mut request = in_session(key, message);
    request.metadata_mut().insert(REQUEST_ID_HEADER, number.into());
    request
}

/// A node, stubs for it, and the key of a session.
async fn unary_session() -> (Cluster, LockClient<Channel>, SessionClient<Channel>, String) {
    let node = Cluster::lone().await;
    let channel = channel(&node.members[0]).await;
    let mut sessions = SessionClient::new(channel.clone());
    let key = sessions.open(session("")).await.unwrap().into_inner().key;
    (node, LockClient::new(channel), sessions, key)
}

#[tokio::test]
async fn unary_acquires_and_releases_that_are_sent_again_count_once() {
    let (node, mut locks, mut sessions, key) = unary_session().await;
    let other = node.client().await.lock("/l");
    let mut holds = Vec::new();
    for number in [1, 1, 2] {
        let request = numbered(&key, number, AcquireRequest { owner: "me".into(), ..acquire() });
        holds.push(soon(locks.acquire(request)).await.unwrap().into_inner().hold);
    }
    assert!(holds[0] == holds[1] && holds[1] != holds[2]);
    for (number, hold, is_free) in [(3, holds[0], false), (3, holds[0], false), (4, holds[2], true)] {
        sessions.release(numbered(&key, number, ReleaseRequest { hold })).await.unwrap();
        assert_eq!(other.try_acquire().await.unwrap().is_some(), is_free);
    }
}

#[tokio::test]
async fn ten_unary_callers_in_one_session_enter_one_at_a_time() {
    let ((_node, locks, sessions, key), is_inside) = (unary_session().await, Cell::new(false));
    let task = async |_| {
        let hold = locks.clone().acquire(in_session(&key, acquire())).await.unwrap().into_inner().hold;
        assert!(!is_inside.replace(true));
        sessions.clone().heartbeat(in_session(&key, HeartbeatRequest::default())).await.unwrap();
        is_inside.set(false);
        sessions.clone().release(in_session(&key, ReleaseRequest { hold })).await.unwrap();
    };
    soon(join_all((0..10).map(task))).await;
}

#[tokio::test]
async fn a_session_of_unary_calls_moves_and_a_repeated_write_applies_once() {
    let mut cluster = Cluster::start(3, "").await;
    let (leader, follower) = (cluster.leader().await, cluster.follower().await);
    let (first, second) = (channel(cluster.member(leader)).await, channel(cluster.member(follower)).await);
    let opened = SessionClient::new(first.clone()).open(session("")).await.unwrap().into_inner();
    let create = CreateRequest { path: "/job-".into(), sequential: true, ..Default::default() };
    let created = TreeClient::new(first).create(numbered(&opened.key, 1, create.clone())).await.unwrap();

    cluster.member(leader).kill().await;
    let mut sessions = SessionClient::new(second.clone());
    let resumed = soon(sessions.open(session(&opened.key))).await.unwrap().into_inner();
    assert_eq!(resumed.id, opened.id);
    let again = TreeClient::new(second).create(numbered(&resumed.key, 1, create)).await.unwrap();
    assert_eq!(again.into_inner(), created.into_inner());
    sessions.heartbeat(in_session(&resumed.key, HeartbeatRequest::default())).await.unwrap();
    let outdated =
        sessions.heartbeat(in_session(&opened.key, HeartbeatRequest::default())).await.unwrap_err();
    assert_eq!(outdated.metadata().get("latchd-reason").unwrap(), "SESSION_MOVED");
}
