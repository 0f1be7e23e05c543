//! What clients do, and what each then checks. Most use the Rust client's public API.

mod barriers;
mod config;
mod config_rollout;
mod health;
mod hold_calls;
mod holds;
mod leases;
mod locks;
mod numbers;
mod queue;
mod registers;
mod services;
pub mod sessions;
mod shared_locks;
mod stub;
mod unary;
mod watches;
mod zookeeper;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use latchd_client::{Client, ErrorKind, Result};

use crate::faults::MOST_MEMBERS;
use crate::history;
use crate::pipeline::{CLIENT_PORT, SimulatedTransport};
use crate::world::process::local_clock;
use crate::world::{Machine, here, millis, network, one_in, one_of, sleep};

/// The first client. Its session's timeout outlasts all faults, so it must never lose that session.
pub const PATIENT_CLIENT: Machine = 10;

type Workload = (&'static str, fn(Client) -> BoxFuture<'static, ()>);

const WORKLOADS: &[Workload] = &[
    ("registers", |client| registers::work(client).boxed()),
    ("watches", |client| watches::work(client).boxed()),
    ("lock", |client| lock_by_any_protocol(client).boxed()),
    ("latch", |client| beside_leases(locks::latch(client), leases::latch).boxed()),
    ("read-write lock", |client| shared_locks::read_write(client).boxed()),
    ("semaphore", |client| beside_leases(shared_locks::semaphore(client), leases::semaphore).boxed()),
    ("multi-lock", |client| shared_locks::multi_lock(client).boxed()),
    ("barrier", |client| barriers::single(client).boxed()),
    ("double barrier", |client| barriers::double(client).boxed()),
    ("queue", |client| queue::work(client).boxed()),
    ("counter", |client| numbers::counter(client).boxed()),
    ("ids", |client| numbers::ids(client).boxed()),
    ("group", |client| services::join(client).boxed()),
    ("config", |client| config::work(client).boxed()),
    ("config rollouts", |client| config_rollout::work(client).boxed()),
    ("registry", |client| beside_leases(services::register(client), leases::register).boxed()),
    ("health", |client| health::work(client).boxed()),
    ("balancer", |client| services::pick(client).boxed()),
];

/// All of them take turns on one lock.
async fn lock_by_any_protocol(client: Client) {
    let other_protocol = async {
        match rand::random_range(0..6) {
            0 => rounds_of_any_client(hold_calls::lock).await,
            1 => rounds_of_any_client(zookeeper::lock).await,
            2 | 3 => rounds_of_any_client(leases::lock).await,
            _ => rounds_of_any_client(unary::lock).await,
        }
    };
    tokio::join!(locks::lock(client), other_protocol);
}

async fn beside_leases<F: Future<Output = leases::Result<()>>>(
    work: impl Future<Output = ()>,
    round: fn() -> F,
) {
    tokio::join!(work, rounds_of_any_client(round));
}

/// Any member that may exist. Most clusters have only the first three.
fn any_member() -> Machine {
    if one_in(4) { rand::random_range(1..=MOST_MEMBERS) } else { rand::random_range(1..=3) }
}

/// The workloads of one run. With few of them, clients meet often.
#[derive(Clone)]
pub struct Cast(Vec<Workload>);

impl Cast {
    pub fn random() -> Self {
        Self(vec![one_of(&WORKLOADS[..3]), one_of(WORKLOADS)])
    }
}

thread_local! {
    static WINDING_DOWN: Cell<bool> = const { Cell::new(false) };
    /// Each lives for as long as its task has work to do.
    static AT_WORK: RefCell<Vec<Weak<(Machine, &'static str)>>> = RefCell::default();
    static UNIQUE: Cell<u64> = const { Cell::new(0) };
}

/// All that a client's process does.
pub async fn client(cast: Cast) {
    let connecting = at_work("connecting");
    let timeout = if here() == PATIENT_CLIENT { Duration::from_secs(16) } else { millis(600..2500) };
    let servers: Vec<_> = (1..=MOST_MEMBERS).map(|id| network::address(id, CLIENT_PORT)).collect();
    let mut builder = Client::builder(servers.join(",")).session_timeout(timeout);
    builder = builder.transport(SimulatedTransport).clock(local_clock);
    let client = Arc::new(persist(|| builder.clone().connect()).await);
    sessions::note(&client, timeout);
    let tasks = cast.0.into_iter().map(|(name, work)| {
        let (working, client) = (at_work(name), Client::clone(&client));
        work(client).map(|()| drop(working))
    });
    let tasks: Vec<_> = tasks.collect();
    drop(connecting);
    tokio::join!(join_all(tasks), sessions::keep_watch(&client));
}

fn at_work(on: &'static str) -> Arc<(Machine, &'static str)> {
    let working = Arc::new((here(), on));
    AT_WORK.with_borrow_mut(|all| all.push(Arc::downgrade(&working)));
    working
}

/// Each task is to end once it has done one more round of its work with success.
pub fn wind_down() {
    WINDING_DOWN.set(true);
}

pub fn unfinished() -> Option<String> {
    let busy: Vec<_> = AT_WORK.with_borrow(|all| all.iter().filter_map(Weak::upgrade).collect());
    (!busy.is_empty()).then(|| format!("these clients are still at work: {busy:?}"))
}

/// The checks that need the whole history.
pub fn audit() {
    registers::audit();
    queue::audit();
}

/// With all work done and the clients still there, no ephemeral node and no load may remain.
pub fn left_behind() -> Option<String> {
    history::read(|history| {
        let state = &history.state;
        let node = state.sessions().find_map(|(id, _)| state.ephemerals(id).next());
        let loaded = services::POOL.into_iter().find(|name| services::load_of(name) > 0);
        node.map(|node| format!("{node} remains")).or(loaded.map(|name| format!("{name} has load")))
    })
}

/// Does `round` again and again, with rests between, until it has succeeded after the faults.
async fn rounds<F: Future<Output = Result<()>>>(round: impl FnMut() -> F) {
    rounds_of_any_client(round).await;
}

async fn rounds_of_any_client<E: Debug, F: Future<Output = std::result::Result<(), E>>>(
    mut round: impl FnMut() -> F,
) {
    loop {
        let is_last = WINDING_DOWN.get();
        match round().await {
            Ok(()) if is_last => return,
            Ok(()) => {}
            Err(error) => tracing::info!("a round failed: {error:?}"),
        }
        sleep(millis(if one_in(3) { 0..10 } else { 10..600 })).await;
    }
}

async fn persist<T, F: Future<Output = Result<T>>>(mut attempt: impl FnMut() -> F) -> T {
    loop {
        match attempt().await {
            Ok(done) => return done,
            Err(_) => sleep(millis(10..200)).await,
        }
    }
}

async fn ensure(client: &Client, path: &str) {
    let create = || client.create(path, "").parents().send();
    let exists =
        |error: latchd_client::Error| if error.kind() == ErrorKind::NodeExists { Ok(()) } else { Err(error) };
    persist(|| create().map(|made| made.map(drop).or_else(exists))).await;
}

/// A value that nobody else writes.
fn unique() -> String {
    format!("v{}", UNIQUE.replace(UNIQUE.get() + 1))
}

/// Whether `value` is what all others who were told of `key` were told.
fn agree<K: Ord, V: PartialEq + Clone>(known: &mut BTreeMap<K, V>, key: K, value: &V) -> bool {
    known.entry(key).or_insert_with(|| value.clone()) == value
}
