//! The locks that several may hold at once, or one may hold several of.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Result, ensure};
use latchd_client::Client;

use super::run::{Measured, Run};

const PERMITS: u32 = 8;
const LOCKS: usize = 64;
/// More than there can be readers.
const WHOLE: u32 = 1 << 24;

/// Takes `share` of each room for a moment, and fails if one then has more than `capacity` taken.
async fn visit(rooms: &[Arc<AtomicU32>], share: u32, capacity: u32) -> Result<()> {
    for room in rooms {
        ensure!(room.fetch_add(share, SeqCst) + share <= capacity, "too many holders at once");
    }
    tokio::task::yield_now().await;
    rooms.iter().for_each(|room| _ = room.fetch_sub(share, SeqCst));
    Ok(())
}

pub async fn read_write_lock(run: &mut Run<'_, Client>) -> Result<Measured> {
    let sessions = run.share_sessions(run.size_or(64)).await?;
    let room = [Arc::default()];
    // Each session has its share of the writers.
    let tasks = sessions
        .into_iter()
        .enumerate()
        .map(|(index, client)| (client, run.root.clone(), index % 8 == index / 8 % 8, room.clone()));
    run.repeat(tasks, |(client, path, writes, room)| async move {
        if writes {
            let guard = client.write_lock(path).acquire().await?;
            visit(&room, WHOLE, WHOLE).await?;
            Ok(guard.release().await?)
        } else {
            let guard = client.read_lock(path).acquire().await?;
            visit(&room, 1, WHOLE).await?;
            Ok(guard.release().await?)
        }
    })
    .await
}

pub async fn semaphore(run: &mut Run<'_, Client>) -> Result<Measured> {
    let sessions = run.share_sessions(run.size_or(64)).await?;
    let room = [Arc::default()];
    run.repeat(
        sessions.iter().map(|client| (client.semaphore(&run.root, PERMITS), room.clone())),
        |(semaphore, room)| async move {
            let guard = semaphore.acquire().await?;
            visit(&room, 1, PERMITS).await?;
            Ok(guard.release().await?)
        },
    )
    .await
}

pub async fn multi_lock(run: &mut Run<'_, Client>) -> Result<Measured> {
    let sessions = run.share_sessions(run.size_or(64)).await?;
    let rooms: Vec<Arc<AtomicU32>> = (0..LOCKS).map(|_| Arc::default()).collect();
    let tasks = sessions.iter().enumerate().map(|(index, client)| {
        let own = [0, 21, 40].map(|offset| (index + offset) % LOCKS);
        (
            client.multi_lock(own.map(|lock| format!("{}/{lock}", run.root))),
            own.map(|lock| rooms[lock].clone()),
        )
    });
    run.repeat(tasks, |(locks, rooms)| async move {
        let guard = locks.acquire().await?;
        visit(&rooms, 1, 1).await?;
        Ok(guard.release().await?)
    })
    .await
}

#[tokio::test]
async fn a_reader_beside_a_writer_fails_the_run() {
    let room = [Arc::default()];
    assert!(tokio::try_join!(visit(&room, 1, WHOLE), visit(&room, 1, WHOLE)).is_ok());
    assert!(tokio::try_join!(visit(&room, 1, WHOLE), visit(&room, WHOLE, WHOLE)).is_err());
}
