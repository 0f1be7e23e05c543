//! The work of one round, on nodes of its own, and the checks of its history.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::{Duration, Instant};

use latchd_client::Client;
use porcupine_rs::{Operation, check_operations};
use tokio::time::sleep;

use super::client::{AnyClient, Hold, Protocol, Written};
use crate::harness::history::{Call, RegisterAndLock};
use crate::harness::{Cluster, soon};

/// All workers call on the same beat, so that few calls make many overlaps.
const BEAT: Duration = Duration::from_millis(125);
const NEVER: i64 = i64::MAX;

type History = Vec<Operation<RegisterAndLock>>;

struct Write {
    value: u64,
    expected: Option<i32>,
    outcome: Written,
    span: (i64, i64),
}

#[derive(Debug, Default)]
pub struct Tally {
    pub register_calls: usize,
    pub unknown_outcomes: usize,
    pub grants: usize,
    pub stale_tokens_refused: usize,
}

#[derive(Default)]
struct Records {
    register: History,
    writes: Vec<Write>,
    lock: History,
    /// The fenced resource: it refuses any token below this.
    highest_token: u64,
    refused: usize,
}

pub struct Round {
    root: String,
    began: Instant,
    records: RefCell<Records>,
    pub is_over: Cell<bool>,
}

fn operation(op: Call, (call_time, return_time): (i64, i64)) -> Operation<RegisterAndLock> {
    Operation { client_id: None, call_time, return_time, op, metadata: None }
}

/// The children of a node, each named for a number, in the order of their creation.
async fn numbers(client: &Client, path: &str) -> Vec<u64> {
    let mut names = client.children(path).await.unwrap();
    names.sort_by_key(|name| name[name.len() - 10..].to_owned());
    names.iter().map(|name| name[..name.len() - 11].parse().unwrap()).collect()
}

impl Round {
    pub async fn begin(client: &Client, number: usize) -> Self {
        let root = format!("/round-{number}");
        for name in ["register", "lock", "signatures"] {
            client.create(format!("{root}/{name}"), 0u64.to_be_bytes()).parents().await.unwrap();
        }
        Self { root, began: Instant::now(), records: RefCell::default(), is_over: Cell::new(false) }
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.root)
    }

    fn now(&self) -> i64 {
        self.began.elapsed().as_nanos() as i64
    }

    pub async fn beat(&self) {
        sleep(BEAT - Duration::from_nanos(self.now() as u64 % BEAT.as_nanos() as u64)).await;
    }

    pub async fn connect(&self, protocol: Protocol, servers: &str) -> AnyClient {
        loop {
            self.beat().await;
            if let Some(client) = AnyClient::open(protocol, servers).await {
                return client;
            }
        }
    }

    /// `served` counts the calls that had an answer.
    pub async fn use_register(&self, protocol: Protocol, servers: &str, served: &Cell<u64>) {
        let (path, mut version) = (self.path("register"), 0);
        while !self.is_over.get() {
            let client = self.connect(protocol, servers).await;
            while !self.is_over.get() && !client.is_spent() {
                self.beat().await;
                let called = self.now();
                if rand::random() {
                    let Some((value, found)) = soon(client.read(&path)).await else { continue };
                    version = found;
                    let read = operation(Call::Read { value, version }, (called, self.now()));
                    self.records.borrow_mut().register.push(read);
                    served.update(|count| count + 1);
                } else {
                    let (value, expected) = (rand::random(), rand::random::<bool>().then_some(version));
                    let outcome = soon(client.write(&path, value, expected)).await;
                    let span = (called, if outcome == Written::Unknown { NEVER } else { self.now() });
                    self.records.borrow_mut().writes.push(Write { value, expected, outcome, span });
                }
            }
        }
    }

    pub async fn use_lock(&self, protocol: Protocol, servers: &str, served: &Cell<u64>) {
        while !self.is_over.get() {
            let client = self.connect(protocol, servers).await;
            while !self.is_over.get() && self.hold(&client, sleep(BEAT / 8)).await {
                served.update(|count| count + 1);
                self.beat().await;
            }
        }
    }

    /// Takes the lock, and writes with its token before and after `pause`, whatever has happened since.
    /// True if the lock was released in good order.
    pub async fn hold(&self, client: &AnyClient, pause: impl Future<Output = ()>) -> bool {
        let asked = self.now();
        let Some(hold) = soon(client.acquire(&self.path("lock"))).await else { return false };
        let token = hold.token();
        self.records.borrow_mut().lock.push(operation(Call::Acquire { token }, (asked, self.now())));
        // The last moment at which the holder was entitled to believe that it held the lock.
        let sure_at = Cell::new(asked);
        self.write_fenced(&hold, &sure_at).await;
        let keep_asking = async {
            loop {
                sleep(BEAT / 4).await;
                let now = self.now();
                sure_at.update(|before| if hold.is_sure() { now } else { before });
            }
        };
        tokio::select! {
            () = pause => {}
            () = keep_asking => {}
        }
        self.write_fenced(&hold, &sure_at).await;
        let released = soon(hold.release()).await;
        let span = (sure_at.get(), if released { self.now() } else { NEVER });
        self.records.borrow_mut().lock.push(operation(Call::Release { token }, span));
        released
    }

    async fn write_fenced(&self, hold: &Hold<'_>, sure_at: &Cell<i64>) {
        let (now, token) = (self.now(), hold.token());
        let is_stale = token < self.records.borrow().highest_token;
        let highest = token.max(self.highest_token());
        self.records.borrow_mut().highest_token = highest;
        self.records.borrow_mut().refused += usize::from(is_stale);
        if hold.is_sure() | soon(hold.sign(&self.path("signatures"))).await {
            assert!(!is_stale, "token {token} was still good after a later one was granted");
            sure_at.set(now);
        }
    }

    pub fn highest_token(&self) -> u64 {
        self.records.borrow().highest_token
    }

    /// Once the workers have stopped and the cluster is whole.
    pub async fn check(self, cluster: &Cluster, client: &Client, tally: &mut Tally) {
        let applied = numbers(client, &self.path("register")).await;
        for member in &cluster.members {
            let own = member.builder().only_given_servers().without_session().connect().await.unwrap();
            let found = numbers(&own, &self.path("register")).await;
            assert!(found.starts_with(&applied), "member {} has other writes", member.id);
        }
        let signatures = numbers(client, &self.path("signatures")).await;
        assert!(signatures.is_sorted(), "a deposed holder wrote: {signatures:?}");

        let Records { mut register, writes, lock, refused, .. } = self.records.take();
        let versions: HashMap<u64, i32> = applied.iter().copied().zip(1..).collect();
        assert_eq!(versions.len(), applied.len(), "a write was applied twice: {applied:?}");
        for Write { value, expected, outcome, span } in writes {
            tally.unknown_outcomes += usize::from(outcome == Written::Unknown);
            let call = match (outcome, versions.get(&value), expected) {
                (Written::Yes | Written::Unknown, Some(&version), None) => Call::Write { value, version },
                (Written::Yes | Written::Unknown, Some(_), Some(expected)) => {
                    Call::Swap { value, expected, swapped: true }
                }
                (Written::BadVersion, None, Some(expected)) => Call::Swap { value, expected, swapped: false },
                (Written::No | Written::Unknown, None, _) => continue,
                (_, version, _) => {
                    panic!("the write of {value} was answered {outcome:?}, and has version {version:?}")
                }
            };
            register.push(operation(call, span));
        }
        assert!(check_operations(&register), "the register is not linearizable: {register:?}");
        assert!(check_operations(&lock), "the lock is not linearizable: {lock:?}");
        tally.register_calls += register.len();
        tally.grants += lock.len() / 2;
        tally.stale_tokens_refused += refused;
        client.delete(self.root).recursive().await.unwrap();
    }
}
