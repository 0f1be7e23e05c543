//! Histories of concurrent calls under faults, checked against a register and a lock.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use latchd_client::{Client, ErrorKind};
use porcupine_rs::{Operation, check_operations};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;

use super::network::Network;
use crate::harness::history::{Call, RegisterAndLock};
use crate::harness::{Cluster, soon, until};

const CLIENTS: u32 = 6;

/// Sessions outlast every fault, so each call has a known outcome.
struct History {
    began: Instant,
    calls: RefCell<Vec<Operation<RegisterAndLock>>>,
    is_over: Cell<bool>,
}

impl History {
    async fn record(&self, call: impl Future<Output = Call>) {
        let now = || self.began.elapsed().as_nanos() as i64;
        let (call_time, op, return_time) = (now(), soon(call).await, now());
        self.calls.borrow_mut().push(Operation {
            client_id: None,
            call_time,
            return_time,
            op,
            metadata: None,
        });
    }

    async fn grows(&self) {
        let goal = self.calls.borrow().len() + 100;
        until(async || self.calls.borrow().len() >= goal).await;
    }

    async fn work(&self, client: Client, seed: u32) {
        let (mut random, mut expected) = (StdRng::seed_from_u64(seed.into()), 0);
        while !self.is_over.get() {
            let value: u64 = random.random();
            let write = || client.set("/register", value.to_be_bytes());
            match random.random_range(0..10) {
                0..5 => {
                    self.record(async {
                        let node = client.get("/register").await.unwrap();
                        expected = node.stat.version;
                        Call::Read {
                            value: u64::from_be_bytes(node.bytes().try_into().unwrap()),
                            version: expected,
                        }
                    })
                    .await
                }
                5..7 => {
                    self.record(async { Call::Write { value, version: write().await.unwrap().version } })
                        .await
                }
                7..9 => {
                    self.record(async {
                        let result = write().version(expected).await.map_err(|error| error.kind());
                        assert!(matches!(result, Ok(_) | Err(ErrorKind::BadVersion)), "{result:?}");
                        Call::Swap { value, expected, swapped: result.is_ok() }
                    })
                    .await
                }
                // Half of the clients never lock, so that a holder on a frozen member does not idle them all.
                _ if seed.is_multiple_of(2) => {}
                _ => self.lock_and_release(&client).await,
            }
        }
    }

    async fn lock_and_release(&self, client: &Client) {
        let mut held = None;
        self.record(async {
            Call::Acquire { token: held.insert(client.lock("/lock").acquire().await.unwrap()).token() }
        })
        .await;
        let (token, guard) = held.map(|guard| (guard.token(), guard)).unwrap();
        // Without this, a second holder could be explained by an early release.
        tokio::time::sleep(Duration::from_millis(2)).await;
        self.record(async { guard.release().await.map(|()| Call::Release { token }).unwrap() }).await;
    }
}

async fn make_trouble(cluster: &mut Cluster, network: &Network, history: &History) {
    for round in 0..8 {
        history.grows().await;
        let victim = if round % 4 == 3 { cluster.follower().await } else { cluster.leader().await };
        let others: Vec<_> = (1..=3).filter(|id| *id != victim).collect();
        let others_go_on = async |cluster: &Cluster| {
            let leads =
                async |id: u64| cluster.members[id as usize - 1].mode().await.as_deref() == Some("leader");
            until(async || leads(others[0]).await || leads(others[1]).await).await;
            history.grows().await;
        };
        match round % 3 {
            0 => {
                cluster.member(victim).kill().await;
                others_go_on(cluster).await;
                cluster.member(victim).spawn();
            }
            1 => {
                cluster.member(victim).signal(Signal::STOP);
                others_go_on(cluster).await;
                cluster.member(victim).signal(Signal::CONT);
            }
            _ => {
                network.isolate(victim);
                others_go_on(cluster).await;
                network.heal();
            }
        }
        cluster.leader().await;
    }
    history.grows().await;
    history.is_over.set(true);
}

#[tokio::test]
async fn reads_writes_and_locks_are_linearizable_under_kills_freezes_and_partitions() {
    let (network, mut cluster) = Network::with_cluster(3).await;
    cluster.client().await.create("/register", 0u64.to_be_bytes()).await.unwrap();
    let history = History { began: Instant::now(), calls: RefCell::default(), is_over: Cell::new(false) };
    let mut workers = Vec::new();
    for seed in 0..CLIENTS {
        // Those that stay put keep every member under question, a deposed leader too.
        let builder = cluster.member(u64::from(seed % 3) + 1).builder();
        let builder = if seed.is_multiple_of(2) { builder.only_given_servers() } else { builder };
        workers.push(history.work(builder.connect().await.unwrap(), seed));
    }
    tokio::join!(join_all(workers), make_trouble(&mut cluster, &network, &history));

    let is_lock = |call: &Operation<_>| {
        matches!(call, Operation::<RegisterAndLock> { op: Call::Acquire { .. } | Call::Release { .. }, .. })
    };
    let (lock, mut register): (Vec<_>, Vec<_>) = history.calls.take().into_iter().partition(is_lock);
    assert!(lock.len() > 10 && check_operations(&lock), "{lock:?}");
    assert!(check_operations(&register), "{register:?}");

    // The check can fail: a read of the first value, once all is over, is stale.
    let stale = Call::Read { value: 0, version: 0 };
    register.push(Operation {
        call_time: i64::MAX - 1,
        return_time: i64::MAX,
        op: stale,
        ..register[0].clone()
    });
    assert!(!check_operations(&register));
}
