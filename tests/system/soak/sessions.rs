//! Very many sessions, each with a lock, live through the death of the leader.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use latchd_proto::Method;
use latchd_proto::v1::{AcquireRequest, Call, Calls, Grant, HeartbeatRequest, Replies, SessionRequest};
use prost::Message;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout_at;

use crate::harness::h2::{Connection, framed};
use crate::harness::{Cluster, until};

/// The members and the clients share one machine, which must have time left after the heartbeats.
const TIMEOUT: Duration = Duration::from_secs(120);
const SESSIONS_PER_CONNECTION: usize = 1000;
/// Clients on many machines would not wait for each other, but they would not share the members' processors either.
const OPENING_AT_ONCE: usize = 2000;

#[derive(Default)]
struct Counts {
    holding: AtomicUsize,
    grants: AtomicUsize,
    lost: AtomicUsize,
}

/// A client of the pipeline that takes one lock.
struct Holder {
    path: String,
    key: String,
    token: Option<u64>,
    /// Until when it may rely on its session.
    deadline: Option<Instant>,
    counts: Arc<Counts>,
}

impl Holder {
    /// Returns when the lock is lost.
    async fn hold(mut self, mut connections: impl Iterator<Item = Connection>, opening: Arc<Semaphore>) {
        while self.deadline.is_none_or(|deadline| Instant::now() < deadline) {
            let mut is_counted = false;
            let ended = self.converse(connections.next().unwrap(), &opening, &mut is_counted).await;
            self.counts.holding.fetch_sub(is_counted.into(), Ordering::Relaxed);
            if ended.is_ok() || ended == Err("SESSION_EXPIRED".into()) {
                break;
            }
        }
        self.counts.lost.fetch_add(1, Ordering::Relaxed);
    }

    /// `Ok` means that its deadline has passed, or that the grant was another.
    async fn converse(
        &mut self,
        mut connection: Connection,
        opening: &Semaphore,
        is_counted: &mut bool,
    ) -> Result<(), String> {
        let permit = opening.acquire().await;
        let session = SessionRequest { timeout_ms: TIMEOUT.as_millis() as u32, resume_key: self.key.clone() };
        let request = AcquireRequest { path: self.path.clone(), ..Default::default() }.encode_to_vec().into();
        let acquire = Call { id: 1, method: AcquireRequest::NAME.into(), request, ..Default::default() };
        let first = framed(&Calls { session: Some(session), calls: vec![acquire], ..Default::default() });
        let (heartbeats, mut later) = mpsc::channel::<Bytes>(1);
        let messages = stream::iter([first]).chain(stream::poll_fn(move |context| later.poll_recv(context)));

        let mut asked = Instant::now();
        let mut replies = connection.call("Session/Pipeline", &[], messages).await?;
        let mut permit = Some(permit);
        let mut next_heartbeat = None;
        loop {
            let wake_at = next_heartbeat.or(self.deadline).unwrap_or(asked + TIMEOUT);
            let Ok(message) = timeout_at(wake_at.into(), replies.message::<Replies>()).await else {
                if next_heartbeat.take().is_none() {
                    return Ok(());
                }
                asked = Instant::now();
                drop(
                    heartbeats
                        .send(framed(&Calls {
                            heartbeat: Some(HeartbeatRequest { id: 1 }),
                            ..Default::default()
                        }))
                        .await,
                );
                continue;
            };
            let Replies { session, validity, replies, .. } = message?;
            if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Ok(());
            }
            self.key = session.as_ref().map_or(&self.key, |session| &session.key).clone();
            if let Some(validity) = validity.or(session.and_then(|session| session.validity)) {
                self.deadline = Some(asked + Duration::from_millis(validity.valid_for_ms.into()));
                next_heartbeat = Some(asked + TIMEOUT / 3);
            }
            for reply in replies {
                let token = Grant::decode(reply.response).unwrap().token;
                if token == 0 || *self.token.get_or_insert(token) != token {
                    return Ok(());
                }
                drop(permit.take());
                *is_counted = true;
                self.counts.grants.fetch_add(1, Ordering::Relaxed);
                self.counts.holding.fetch_add(1, Ordering::Relaxed);
            }
        }
    }
}

#[tokio::test]
#[ignore = "tests/soak runs it"]
async fn no_session_is_lost_when_the_leader_is_killed() {
    const FULL_SIZE: usize = 200_000;
    let sessions = super::size_or(FULL_SIZE);
    let timing = if sessions >= FULL_SIZE { "latchd.electionTimeout=400ms" } else { "" };
    let mut cluster = Cluster::start(3, &format!("maxSessionTimeout=1h\n{timing}")).await;
    let leader = cluster.leader().await;
    let counts = Arc::new(Counts::default());
    let opening = Arc::new(Semaphore::new(OPENING_AT_ONCE));
    let mut connections = Vec::new();
    for number in 0..sessions {
        if number % SESSIONS_PER_CONNECTION == 0 {
            connections.clear();
            for member in &cluster.members {
                connections.push(Connection::open(&member.address()).await.unwrap());
            }
        }
        // Those of each member move to both others.
        let order = if number % 2 == 0 { [0, 1, 2] } else { [0, 2, 1] }
            .map(|step| connections[(number + step) % 3].clone());
        let holder = Holder {
            path: format!("/held/{number}"),
            key: String::new(),
            token: None,
            deadline: None,
            counts: counts.clone(),
        };
        tokio::spawn(holder.hold(order.into_iter().cycle(), opening.clone()));
        if number % OPENING_AT_ONCE == 0 {
            until(async || counts.holding.load(Ordering::Relaxed) + OPENING_AT_ONCE >= number).await;
        }
    }
    let all_hold = async || {
        assert_eq!(counts.lost.load(Ordering::Relaxed), 0, "sessions were lost");
        counts.holding.load(Ordering::Relaxed) == sessions
    };
    until(all_hold).await;

    cluster.member(leader).kill().await;
    let killed = Instant::now();
    until(async || all_hold().await && counts.grants.load(Ordering::Relaxed) > sessions).await;
    println!("{sessions} sessions held their locks again {:.1?} after the kill", killed.elapsed());
    tokio::time::sleep(super::duration()).await;
    assert!(all_hold().await);
    for member in cluster.members.iter().filter(|member| member.id != leader) {
        let (resident, tree, clients) = (
            member.memory("RssAnon"),
            member.metric("latchd_tree_bytes").await,
            member.metric("latchd_client_bytes").await,
        );
        println!(
            "member {}: {} MiB resident, {} of tree, {} of clients",
            member.id,
            resident >> 20,
            tree >> 20,
            clients >> 20
        );
        assert_eq!(member.metric("latchd_sessions").await, sessions as u64);
        assert_eq!(member.metric("latchd_session_expiries_total").await, 0);
    }
}
