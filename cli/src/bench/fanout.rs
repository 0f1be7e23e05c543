//! One publisher, and many sessions that each get every value.

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::run::{Measured, Run, Task};
use super::session::{Publishing, VALUE};

struct Publisher<S> {
    session: S,
    path: String,
    round: u64,
    subscribers: usize,
    arrivals: mpsc::Receiver<Result<Vec<u8>>>,
}

impl<S: Publishing> Task for Publisher<S> {
    async fn step(&mut self) -> Result<()> {
        self.round += 1;
        let mut value = VALUE;
        value[..size_of::<u64>()].copy_from_slice(&self.round.to_be_bytes());
        self.session.publish(&self.path, &value).await?;
        for _ in 0..self.subscribers {
            let arrived = self.arrivals.recv().await.context("the subscribers have ended")??;
            ensure!(arrived == value, "a subscriber got another value than was published");
        }
        Ok(())
    }
}

pub async fn measure<S: Publishing>(run: &mut Run<'_, S>) -> Result<Measured> {
    let count = run.size_or(500);
    let mut sessions = run.open(1 + count).await?;
    let publisher = sessions.remove(0);
    let path = run.root.clone();
    publisher.begin_publishing(&path).await?;

    let subscriptions = try_join_all(sessions.iter().map(|session| session.subscribe(&path))).await?;
    let (arrived, arrivals) = mpsc::channel(count);
    let mut subscribers = JoinSet::new();
    for (session, mut updates) in sessions.into_iter().zip(subscriptions) {
        let arrived = arrived.clone();
        subscribers.spawn(async move {
            while arrived.send(session.next_value(&mut updates).await).await.is_ok() {}
        });
    }
    let measured = run
        .measure([Publisher {
            session: publisher.clone(),
            path: path.clone(),
            round: 0,
            subscribers: count,
            arrivals,
        }])
        .await;
    subscribers.shutdown().await;
    publisher.end_publishing(&path).await.and(measured)
}
