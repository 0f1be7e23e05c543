//! Random histories, with a power cut and a kill before every write, sync, rename and removal.

use openraft::storage::IOFlushed;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::simulated::Image;
use super::*;

struct History {
    random: StdRng,
    storage: Storage,
    term: u64,
    kept: Kept,
    /// What a crash may leave: the last acknowledged state, and those asked for since.
    allowed: Vec<Kept>,
}

impl History {
    async fn step(&mut self, number: u64) {
        self.allowed = vec![self.kept.clone()];
        let Storage { log, dir, .. } = &mut self.storage;
        let kept = &mut self.kept;
        let random = &mut self.random;
        match random.random_range(0..14) {
            0 => {
                self.term += 1;
                kept.vote = Some(Vote::new(self.term, 1));
                log.save_vote(&Vote::new(self.term, 1)).await.unwrap();
            }
            1 => {
                self.term += 1;
                kept.entries.truncate(random.random_range(0..=kept.entries.len()));
                log.truncate_after(kept.last()).await.unwrap();
            }
            2 | 3 => {
                let position = random.random_range(0..=kept.entries.len());
                let past_the_end = log_id(self.term, kept.next_index() + 5);
                let upto = kept.entries.get(position).map_or(past_the_end, |entry| entry.log_id);
                kept.entries.retain(|entry| entry.log_id.index > upto.index);
                kept.purged = Some(upto);
                log.purge(upto).await.unwrap();
            }
            4 => {
                kept.value = Some(number);
                dir.write("value", &number).unwrap();
            }
            5 => {
                kept.snapshot = Some(number);
                write_snapshot(&self.storage, number).unwrap();
            }
            6 => {
                kept.snapshot = Some(number);
                let sent = write_snapshot(&open_tiny(&SimulatedDisk::default()).unwrap(), number).unwrap();
                let snapshots = &self.storage.snapshots;
                snapshots.adopt(&receive(snapshots, sent.bytes().unwrap()).unwrap()).unwrap();
            }
            _ => {
                for still_to_come in (0..random.random_range(1..4)).rev() {
                    let most = [50, 1500, 1500, 6000][random.random_range(0..4)];
                    let entry = entry(self.term, kept.next_index(), random.random_range(0..most));
                    kept.entries.push(entry.clone());
                    self.allowed.push(kept.clone());
                    match still_to_come {
                        0 => log.blocking_append([entry]).await.unwrap(),
                        _ => log.append([entry], IOFlushed::noop()).await.unwrap(),
                    }
                }
            }
        }
        self.allowed.push(self.kept.clone());
    }
}

async fn expect_one_of(allowed: &[Kept], disk: &SimulatedDisk) -> Kept {
    let found = Kept::on(disk).await.unwrap();
    let lasts: Vec<_> = allowed.iter().map(Kept::last).collect();
    assert!(allowed.contains(&found), "a state that ends at {:?} is none of {lasts:?}", found.last());
    found
}

async fn crash_at(moment: &Image, allowed: &[Kept], random: &mut StdRng) {
    let disk = if random.random_bool(0.25) { moment.after_kill() } else { moment.after_power_cut(random) };
    let mut found = expect_one_of(allowed, &disk).await;

    // Recovery may itself be cut short; once it is done, what it showed must last.
    let during_recovery = disk.take_moments();
    let interrupted = &during_recovery[random.random_range(0..during_recovery.len())];
    expect_one_of(allowed, &interrupted.after_power_cut(random)).await;
    expect_one_of(std::slice::from_ref(&found), &disk.image().after_power_cut(random)).await;

    // No remnant of a torn write may spoil the writes that take its place.
    let mut log = open_tiny(&disk).unwrap().log;
    for _ in 0..2 {
        let next = entry(u64::MAX, found.next_index(), 10);
        log.blocking_append([next.clone()]).await.unwrap();
        found.entries.push(next);
    }
    expect_one_of(&[found], &disk.image().after_power_cut(random)).await;
}

#[tokio::test]
async fn whatever_was_acknowledged_survives_a_crash_at_any_moment() {
    let seeds = std::env::var("LATCHD_CRASH_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let disk = SimulatedDisk::default();
        let mut history = History {
            random: StdRng::seed_from_u64(seed),
            storage: open_tiny(&disk).unwrap(),
            term: 1,
            kept: Kept::default(),
            allowed: vec![Kept::default()],
        };
        let mut random = StdRng::seed_from_u64(!seed);
        for number in 0..60 {
            let acknowledged = disk.image();
            for moment in disk.take_moments() {
                crash_at(&moment, &history.allowed, &mut random).await;
            }
            crash_at(&acknowledged, std::slice::from_ref(&history.kept), &mut random).await;
            assert!(Kept::by(&mut history.storage).await.unwrap() == history.kept);
            history.step(number).await;
        }
    }
}
