//! Round after round of work through both protocols, each with a fault in the middle.

use std::cell::Cell;
use std::time::{Instant, SystemTime};

use futures_util::future::join_all;
use rand::seq::IndexedRandom;
use rustix::process::Signal;
use tokio::time::sleep;

use super::client::{Protocol, SESSION};
use super::lab::{self, MEMBERS};
use super::round::{Round, Tally};
use crate::harness::{Cluster, Member, in_sandbox, soon, until};

const DAY: i64 = 86_400;
const CLOCK_STEPS: [i64; 7] = [0, 5, -5, 3600, -3600, 400 * DAY, -400 * DAY];
const PROTOCOLS: [Protocol; 2] = [Protocol::Grpc, Protocol::ZooKeeper];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    CutFromAll,
    Kill,
    Freeze,
    CutFromPeers,
    KillAll,
    /// It hears its peers, and they do not hear it.
    Mute,
    Deaf,
    /// It and one peer cannot talk, while both reach the third.
    OneLink,
    Lossy,
    RepliesLost,
}

const FAULTS: [Fault; 10] = {
    use Fault::*;
    [CutFromAll, Kill, Freeze, CutFromPeers, KillAll, Mute, Deaf, OneLink, Lossy, RepliesLost]
};

impl Fault {
    async fn last_for(self, cluster: &mut Cluster, victim: u64, time: impl Future<Output = ()>) {
        let peers = || (1..=MEMBERS).filter(move |id| *id != victim);
        let lose = |sent: u32, received: u32, count: usize| {
            for peer in peers().take(count) {
                for (from, to, percent) in [(victim, peer, sent), (peer, victim, received)] {
                    if percent > 0 {
                        lab::lose(from, to, percent);
                    }
                }
            }
        };
        let dies =
            |member: &&mut Member| self == Self::KillAll || (self == Self::Kill && member.id == victim);
        match self {
            Self::Kill | Self::KillAll => {
                drop(join_all(cluster.members.iter_mut().filter(dies).map(Member::kill)).await)
            }
            Self::Freeze => cluster.member(victim).signal(Signal::STOP),
            Self::CutFromPeers => lose(100, 100, 2),
            Self::Mute => lose(100, 0, 2),
            Self::Deaf => lose(0, 100, 2),
            Self::OneLink => lose(100, 100, 1),
            Self::Lossy => lose(25, 25, 2),
            Self::RepliesLost => lab::cut_from_clients(victim, false),
            Self::CutFromAll => {
                lose(100, 100, 2);
                lab::cut_from_clients(victim, true);
            }
        }
        time.await;
        lab::heal();
        cluster.members.iter_mut().filter(dies).for_each(Member::spawn);
        cluster.member(victim).signal(Signal::CONT);
    }
}

/// Waits until every worker has been served again.
async fn all_are_served(round: &Round, served: &[Cell<u64>]) {
    let before = served.to_vec();
    soon(async {
        while served.iter().zip(&before).any(|(now, before)| now.get() < before.get() + 2) {
            round.beat().await;
        }
    })
    .await;
}

async fn make_trouble(cluster: &mut Cluster, round: &Round, number: usize, served: &[Cell<u64>]) {
    all_are_served(round, served).await;
    let fault = FAULTS[number % FAULTS.len()];
    let leader = cluster.leader().await;
    let victim = if rand::random() { leader } else { rand::random_range(1..=MEMBERS) };
    let time = SESSION.mul_f64(rand::random_range(0.1..2.2));
    let (stepped, step) = (rand::random_range(1..=MEMBERS), *CLOCK_STEPS.choose(&mut rand::rng()).unwrap());
    println!(
        "round {number}: {fault:?} of {victim} for {time:.1?}, leader {leader}, clock of {stepped} at {step:+} s"
    );
    lab::step_clock(cluster.member(stepped), step);

    if fault == Fault::CutFromAll || rand::random_ratio(1, 3) {
        // A client of the victim holds the lock all through the fault, and then goes on as if it still did.
        let (address, struck) = (cluster.member(victim).address(), Cell::new(false));
        while !struck.get() {
            let client = round.connect(PROTOCOLS[rand::random_range(0..2)], &address).await;
            let strike = async {
                struck.set(true);
                let token = round.highest_token();
                let time = async {
                    sleep(time).await;
                    until(async || fault != Fault::CutFromAll || round.highest_token() > token).await;
                };
                fault.last_for(cluster, victim, time).await;
            };
            round.hold(&client, strike).await;
        }
    } else {
        fault.last_for(cluster, victim, sleep(time)).await;
    }
    all_are_served(round, served).await;
    round.is_over.set(true);
}

/// Shows that the members do read the clocks that the test sets.
async fn check_that_clocks_step(cluster: &Cluster) {
    cluster.members.iter().for_each(|member| lab::step_clock(member, 2 * DAY));
    let client = cluster.client().await;
    let tomorrow = (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 + DAY) * 1000;
    until(async || client.set("/", "").await.unwrap().mtime_ms > tomorrow).await;
}

#[tokio::test]
#[ignore = "needs user namespaces, nftables and libfaketime: run tests/soak"]
async fn histories_stay_linearizable() {
    in_sandbox(async {
        let mut cluster = lab::start().await;
        check_that_clocks_step(&cluster).await;
        // Workers that stay put keep every member under question, a deposed leader too.
        let servers: Vec<_> =
            cluster.members.iter().map(Member::address).chain([cluster.servers()]).collect();
        let readers: Vec<_> =
            PROTOCOLS.iter().flat_map(|protocol| servers.iter().map(move |to| (*protocol, to))).collect();
        let lockers = PROTOCOLS.repeat(2);
        let (began, all, mut tally) = (Instant::now(), cluster.servers(), Tally::default());
        let client = cluster.client().await;
        for number in (0..).take_while(|_| began.elapsed() < super::duration()) {
            let round = Round::begin(&client, number).await;
            let served = vec![Cell::new(0); readers.len() + lockers.len()];
            let (of_readers, of_lockers) = served.split_at(readers.len());
            tokio::join!(
                join_all(
                    readers
                        .iter()
                        .zip(of_readers)
                        .map(|((protocol, to), served)| round.use_register(*protocol, to, served))
                ),
                join_all(
                    lockers
                        .iter()
                        .zip(of_lockers)
                        .map(|(protocol, served)| round.use_lock(*protocol, &all, served))
                ),
                make_trouble(&mut cluster, &round, number, &served),
            );
            cluster.leader().await;
            round.check(&cluster, &client, &mut tally).await;
            for member in &cluster.members {
                assert!(!member.log().contains("state differs"), "on member {}", member.id);
            }
        }
        println!("no violation in {:.0?}: {tally:?}", began.elapsed());
        assert!(tally.stale_tokens_refused > 0);
    })
    .await;
}
