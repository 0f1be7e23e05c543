//! Tasks that acquire and release locks.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use anyhow::{Result, ensure};

use super::run::{Measured, Run, Task};
use super::session::Session;

#[derive(Clone, Copy)]
pub enum Shape {
    Solo,
    Spread,
    Hot,
    Herd,
}

/// What a lock protects.
#[derive(Default)]
struct Room {
    path: String,
    is_occupied: AtomicBool,
    last_token: AtomicU64,
}

impl Room {
    async fn visit(&self, token: u64) -> Result<()> {
        ensure!(!self.is_occupied.swap(true, SeqCst), "two holders of {} at once", self.path);
        let last = self.last_token.swap(token, SeqCst);
        ensure!(last < token, "{} was granted with token {token} after token {last}", self.path);
        // Without this, no second holder on the same thread could be caught inside.
        tokio::task::yield_now().await;
        self.is_occupied.store(false, SeqCst);
        Ok(())
    }
}

struct Contender<S> {
    session: S,
    room: Arc<Room>,
}

impl<S: Session> Task for Contender<S> {
    async fn step(&mut self) -> Result<()> {
        let (guard, token) = self.session.acquire(&self.room.path).await?;
        self.room.visit(token).await?;
        self.session.release(guard).await
    }
}

pub async fn measure<S: Session>(run: &mut Run<'_, S>, shape: Shape) -> Result<Measured> {
    let crowd = run.size_or(64);
    let herd = run.size_or(1000);
    let (tasks, sessions, locks) = match shape {
        Shape::Solo => (1, 1, 1),
        Shape::Spread => (crowd, 8, crowd),
        Shape::Hot => (crowd, crowd, 1),
        Shape::Herd => (herd, 8, 1),
    };
    let sessions = run.open(sessions).await?;
    let room = |index| Arc::new(Room { path: format!("{}/{index}", run.root), ..Room::default() });
    let rooms: Vec<_> = (0..locks).map(room).collect();
    let pairs = sessions.into_iter().cycle().zip(rooms.into_iter().cycle());
    run.measure(pairs.take(tasks).map(|(session, room)| Contender { session, room })).await
}

#[tokio::test]
async fn a_second_holder_or_an_older_token_fails_the_run() {
    let room = Room::default();
    let (first, second) = tokio::join!(room.visit(5), room.visit(6));
    assert!(first.is_ok());
    assert!(second.unwrap_err().to_string().contains("two holders"));
    assert!(room.visit(4).await.unwrap_err().to_string().contains("token 4 after token 5"));
}
