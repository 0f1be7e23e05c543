//! Sessions that send bursts of reads or writes, each on nodes of its own.

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;

use super::run::{Measured, Run, Task};
use super::session::{Session, VALUE};

const SESSIONS: usize = 6;
const BURST: usize = 200;

#[derive(Clone, Copy)]
pub enum Request {
    Read,
    Write,
}

struct Burster<S> {
    session: S,
    paths: Vec<String>,
    request: Request,
}

impl<S: Session> Task for Burster<S> {
    const OPERATIONS: usize = BURST;

    async fn step(&mut self) -> Result<()> {
        let Self { session, paths, request } = self;
        match request {
            Request::Read => {
                for reply in paths.iter().map(|path| session.read(path)).collect::<Vec<_>>() {
                    ensure!(reply.await? == VALUE.len(), "a read gave another value than was written");
                }
            }
            Request::Write => {
                for reply in paths.iter().map(|path| session.write(path)).collect::<Vec<_>>() {
                    reply.await?;
                }
            }
        }
        Ok(())
    }
}

pub async fn measure<S: Session>(run: &mut Run<'_, S>, request: Request) -> Result<Measured> {
    let mut tasks = Vec::new();
    for session in run.open(SESSIONS).await? {
        let paths: Vec<_> = (0..BURST).map(|node| format!("{}/{}/{node}", run.root, tasks.len())).collect();
        try_join_all(paths.iter().map(|path| session.create(path))).await?;
        tasks.push(Burster { session, paths, request });
    }
    run.measure(tasks).await
}
