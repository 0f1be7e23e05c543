//! The lock by ZooKeeper's protocol and Curator's recipe. A holder keeps reading, and so sends few pings.

use std::sync::Arc;
use std::time::Duration;

use latchd_client::HoldState;
use parking_lot::Mutex;

use super::any_member;
use super::holds::{Held, believe, time_at_work};
use super::locks::exclusive;
use super::stub::LOCK;
use crate::world::{millis, now, one_in, sleep, tally};
use crate::zookeeper::{CONTAINER, Connection, EPHEMERAL_SEQUENTIAL, NO_NODE, Session};

/// Until when the client says CONNECTED.
#[derive(Default)]
struct Connected(Mutex<Duration>);

impl Held for Connected {
    fn state(&self) -> HoldState {
        if now() < *self.0.lock() { HoldState::Held } else { HoldState::Lost }
    }
}

/// One turn, in a session of its own. A session that is given up expires.
pub async fn lock() -> Result<(), &'static str> {
    let session = Session { timeout: millis(600..1500), ..Session::default() };
    let mut connection = Connection::open(any_member(), session).await.ok_or("no member answered")?;
    let (claim, token) = join_queue(&mut connection).await.ok_or("the claim may not have been made")?;
    let mut work = Work { claim, token, done: None };
    while work.go_on(&mut connection).await.is_none() {
        tally("ZooKeeper session resumed");
        connection = resume(connection.session).await.ok_or("the session was lost")?;
    }
    connection.close().await.ok_or("the session was not closed")
}

/// Gives the claim's name and czxid.
async fn join_queue(connection: &mut Connection) -> Option<(String, u64)> {
    let prefix = format!("{LOCK}/_c_{:08x}-0000-4000-8000-000000000000-lock-", rand::random::<u32>());
    loop {
        match connection.create(&prefix, EPHEMERAL_SEQUENTIAL).await? {
            Ok((path, czxid)) => return Some((path[LOCK.len() + 1..].to_owned(), czxid)),
            Err(NO_NODE) => drop(connection.create(LOCK, CONTAINER).await?),
            Err(_) => return None,
        }
    }
}

async fn resume(session: Session) -> Option<Connection> {
    for _ in 0..5 {
        if let Some(connection) = Connection::open(any_member(), session.clone()).await {
            return (connection.session.id != 0).then_some(connection);
        }
    }
    None
}

struct Work {
    claim: String,
    token: u64,
    /// Set once it has the lock.
    done: Option<Duration>,
}

impl Work {
    /// Waits for its turn and does its work, or gives `None` when the connection is lost.
    async fn go_on(&mut self, connection: &mut Connection) -> Option<()> {
        let connected = Arc::new(Connected::default());
        while self.done.is_none_or(|done| now() < done) {
            let claims = connection.children(LOCK).await?;
            let is_first = claims.iter().min_by_key(|name| &name[name.len() - 10..]) == Some(&self.claim);
            if is_first && now() < connection.is_sure_until() {
                if self.done.is_none() {
                    exclusive(LOCK, self.token);
                    self.done = Some(now() + time_at_work() * 2);
                }
                let was_connected = connected.state() == HoldState::Held;
                *connected.0.lock() = connection.is_sure_until();
                if !was_connected {
                    believe(LOCK, connection.session.id, &connected);
                }
            }
            sleep(millis(20..120)).await;
            if one_in(20) {
                connection.ping().await?;
            }
        }
        Some(())
    }
}
