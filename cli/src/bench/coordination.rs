//! Barriers, counters, queues and groups.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use latchd_client::{Client, Waiting};

use super::run::{Measured, Run, many};
use super::session::VALUE;

const TASKS: usize = 16;

pub async fn barrier(run: &mut Run<'_, Client>) -> Result<Measured> {
    let sessions = run.open(1 + run.size_or(16)).await?;
    let barriers: Arc<[_]> = sessions.iter().map(|client| client.barrier(&run.root)).collect();
    run.repeat([barriers], |barriers| async move {
        barriers[0].set().await?;
        let waiting = try_join_all(barriers[1..].iter().map(|barrier| barrier.arrive())).await?;
        tokio::try_join!(barriers[0].remove(), try_join_all(waiting.into_iter().map(Waiting::passed)))?;
        Ok(())
    })
    .await
}

pub async fn double_barrier(run: &mut Run<'_, Client>) -> Result<Measured> {
    let sessions = run.open(run.size_or(8)).await?;
    let barriers: Arc<[_]> =
        sessions.iter().map(|client| client.double_barrier(&run.root, sessions.len() as u32)).collect();
    run.repeat([barriers], |barriers| async move {
        let rounds = try_join_all(barriers.iter().map(|barrier| barrier.enter())).await?;
        try_join_all(rounds.into_iter().map(|round| round.leave())).await?;
        Ok(())
    })
    .await
}

pub async fn counter(run: &mut Run<'_, Client>) -> Result<Measured> {
    let sessions = run.share_sessions(run.size_or(8)).await?;
    let adds = Arc::new(AtomicU64::new(0));
    let tasks = sessions.iter().map(|client| (client.counter(&run.root), adds.clone()));
    let measured = run
        .repeat(tasks, |(counter, adds)| async move {
            adds.fetch_add(1, Relaxed);
            Ok(counter.add(1).await.map(drop)?)
        })
        .await?;
    ensure!(
        sessions[0].counter(&run.root).get().await? as u64 == adds.load(Relaxed),
        "the counter has another sum than was added"
    );
    Ok(measured)
}

pub async fn ids(run: &mut Run<'_, Client>) -> Result<Measured> {
    let sessions = run.share_sessions(run.size_or(8)).await?;
    let tasks = sessions.into_iter().map(|client| (client, run.root.clone()));
    run.repeat(tasks, |(client, path)| async move { Ok(client.reserve_ids(path, 100).await.map(drop)?) })
        .await
}

pub async fn queue(run: &mut Run<'_, Client>) -> Result<Measured> {
    let queues: Vec<_> =
        run.share_sessions(TASKS).await?.iter().map(|client| client.queue(&run.root)).collect();
    let backlog = many(run.size_or(0), |_| queues[0].put(VALUE)).await?.len();
    let measured = run
        .repeat(queues.clone(), |queue| async move {
            queue.put(VALUE).await?;
            Ok(queue.take().await?.acknowledge().await?)
        })
        .await?;
    ensure!(queues[0].counts().await?.ready == backlog as u64, "an item was lost, or taken twice");
    Ok(measured)
}

pub async fn group(run: &mut Run<'_, Client>) -> Result<Measured> {
    let groups: Vec<_> =
        run.share_sessions(TASKS).await?.iter().map(|client| client.group(&run.root)).collect();
    let _others =
        many(run.size_or(100), |index| groups[index % TASKS].join(format!("other-{index}"), VALUE)).await?;
    run.repeat(groups.iter().cloned().enumerate(), |(index, group)| async move {
        let membership = group.join(index.to_string(), VALUE).await?;
        membership.update(VALUE).await?;
        Ok(membership.leave().await?)
    })
    .await
}
