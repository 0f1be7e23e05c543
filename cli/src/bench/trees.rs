//! Wide trees, large trees, and many watches.

use anyhow::{Result, ensure};
use latchd_client::{Changes, Client, Subscription};

use super::pipelined::{BURST, SESSIONS};
use super::run::{Measured, Run, Task, many};
use super::session::VALUE;

const FOLDER: usize = 1000;
/// A prime, so that steps of it reach every node, and none near the last.
const STRIDE: usize = 1_000_003;

pub async fn children(run: &mut Run<'_, Client>) -> Result<Measured> {
    let client = run.open(1).await?.remove(0);
    let count = run.size_or(100_000);
    many(count, |index| client.create(format!("{}/child-{index}", run.root), VALUE).parents()).await?;
    run.repeat([(client, run.root.clone(), count)], |(client, path, count)| async move {
        ensure!(client.children(&path).await?.len() == count, "the list is not whole");
        Ok(())
    })
    .await
}

fn leaf(root: &str, index: usize) -> String {
    format!("{root}/{}/{}", index / FOLDER, index % FOLDER)
}

struct Scribbler {
    client: Client,
    root: String,
    nodes: usize,
    at: usize,
}

impl Task for Scribbler {
    fn operations(&self) -> u64 {
        BURST as u64
    }

    async fn step(&mut self) -> Result<()> {
        let write = |_| {
            self.at = (self.at + STRIDE) % self.nodes;
            self.client.set(leaf(&self.root, self.at), VALUE).send()
        };
        for reply in (0..BURST).map(write).collect::<Vec<_>>() {
            reply.await?;
        }
        Ok(())
    }
}

pub async fn big_tree(run: &mut Run<'_, Client>) -> Result<Measured> {
    let sessions = run.open(SESSIONS).await?;
    let nodes = run.size_or(1_000_000);
    let root = run.root.clone();
    let client = &sessions[0];
    many(nodes, async |index| client.create(leaf(&root, index), VALUE).parents().await.map(drop)).await?;
    let scribbler = |(index, client): (usize, &Client)| Scribbler {
        client: client.clone(),
        root: root.clone(),
        nodes,
        at: index * nodes / SESSIONS,
    };
    run.measure(sessions.iter().enumerate().map(scribbler)).await
}

struct Listener {
    client: Client,
    path: String,
    watch: Subscription<Changes>,
}

impl Task for Listener {
    async fn step(&mut self) -> Result<()> {
        let written = self.client.set(&self.path, VALUE).await?;
        ensure!(self.watch.next().await?.zxid == written.mzxid, "a watcher heard of another write");
        Ok(())
    }
}

pub async fn watches(run: &mut Run<'_, Client>) -> Result<Measured> {
    let sessions = run.open(8).await?;
    let root = run.root.clone();
    let session = |index: usize| &sessions[index % sessions.len()];
    let mut idle =
        many(run.size_or(100_000), |index| session(index).watch(leaf(&root, index)).start()).await?;
    let mut tasks = Vec::new();
    for (index, mut watch) in idle.drain(..idle.len().min(64)).enumerate() {
        let client = session(index).clone();
        let path = leaf(&root, index);
        client.create(&path, VALUE).parents().await?;
        while watch.next().await?.events.is_empty() {}
        tasks.push(Listener { client, path, watch });
    }
    run.measure(tasks).await
}
