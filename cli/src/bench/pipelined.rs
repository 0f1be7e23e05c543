//! Sessions that send bursts of reads or writes, each on nodes of its own.

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;

use super::run::{Measured, Run, Task};
use super::session::{Session, VALUE};

pub const SESSIONS: usize = 6;
pub const BURST: usize = 200;
/// Bursts of large values are shorter.
const BURST_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub enum Request {
    Read,
    Write,
}

struct Burster<S> {
    session: S,
    paths: Vec<String>,
    request: Request,
    value: Vec<u8>,
}

impl<S: Session> Task for Burster<S> {
    fn operations(&self) -> u64 {
        self.paths.len() as u64
    }

    async fn step(&mut self) -> Result<()> {
        let Self { session, paths, request, value } = self;
        match request {
            Request::Read => {
                for reply in paths.iter().map(|path| session.read(path)).collect::<Vec<_>>() {
                    ensure!(reply.await? == value.len(), "a read gave another value than was written");
                }
            }
            Request::Write => {
                for reply in paths.iter().map(|path| session.write(path, value)).collect::<Vec<_>>() {
                    reply.await?;
                }
            }
        }
        Ok(())
    }
}

pub async fn measure<S: Session>(run: &mut Run<'_, S>, request: Request) -> Result<Measured> {
    let mut tasks = Vec::new();
    let value = vec![0; run.size_or(VALUE.len())];
    let burst = (BURST_BYTES / value.len()).clamp(1, BURST);
    for session in run.open(SESSIONS).await? {
        let paths: Vec<_> = (0..burst).map(|node| format!("{}/{}/{node}", run.root, tasks.len())).collect();
        try_join_all(paths.iter().map(|path| session.create(path, &value))).await?;
        tasks.push(Burster { session, paths, request, value: value.clone() });
    }
    run.measure(tasks).await
}
