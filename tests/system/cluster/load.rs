//! Writes that go on while a test does its worst.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::join_all;
use latchd_client::{Client, Error};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::harness::{Cluster, patient, soon};

const WRITERS: usize = 3;
const WRITES_AT_ONCE: usize = 8;

#[derive(Default)]
struct Tally {
    /// The names, below /load, whose creation was acknowledged.
    acknowledged: BTreeSet<String>,
    errors: Vec<Error>,
}

pub struct Load {
    tally: watch::Sender<Tally>,
    stop: Arc<AtomicBool>,
    writers: JoinSet<()>,
}

impl Load {
    /// Returns once writes are flowing. The writers begin on different members.
    pub async fn start(cluster: &mut Cluster) -> Self {
        cluster.client().await.create("/load", "").await.unwrap();
        let mut load =
            Self { tally: watch::Sender::default(), stop: Arc::default(), writers: JoinSet::new() };
        for writer in 0..WRITERS {
            let mut servers: Vec<_> = cluster.members.iter().map(|member| member.address()).collect();
            servers.rotate_left(writer % cluster.members.len());
            let client = patient(&servers.join(",")).in_order().connect().await.unwrap();
            load.writers.spawn(write(client, writer, load.tally.clone(), load.stop.clone()));
        }
        load.goes_on().await;
        load
    }

    /// Waits for more acknowledgements than could have been on their way.
    pub async fn goes_on(&self) {
        let goal = self.tally.borrow().acknowledged.len() + 4 * WRITERS * WRITES_AT_ONCE;
        soon(self.tally.subscribe().wait_for(|tally| tally.acknowledged.len() >= goal)).await.unwrap();
    }

    /// Checks that no write failed, and that each of these members has every one.
    pub async fn finish(mut self, cluster: &mut Cluster, members: impl IntoIterator<Item = u64>) {
        self.goes_on().await;
        self.stop.store(true, Ordering::Relaxed);
        soon(std::mem::take(&mut self.writers).join_all()).await;
        let tally = self.tally.send_replace(Tally::default());
        assert_eq!(tally.errors, []);
        for id in members {
            let found = cluster.member(id).client().await.children("/load").await.unwrap();
            let found = BTreeSet::from_iter(found);
            assert_eq!(found.symmetric_difference(&tally.acknowledged).next(), None, "on member {id}");
        }
    }
}

async fn write(client: Client, writer: usize, tally: watch::Sender<Tally>, stop: Arc<AtomicBool>) {
    for round in (0..).take_while(|_| !stop.load(Ordering::Relaxed)) {
        let create = async |index| {
            let name = format!("{writer}-{round}-{index}");
            let created = client.create(format!("/load/{name}"), [0; 100]).await;
            tally.send_modify(|tally| match created {
                Ok(_) => _ = tally.acknowledged.insert(name),
                Err(error) => tally.errors.push(error),
            });
        };
        join_all((0..WRITES_AT_ONCE).map(create)).await;
    }
}
