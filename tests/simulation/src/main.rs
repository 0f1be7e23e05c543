use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Plays seeds one after another, and stops at the first violation.
#[derive(Parser)]
struct Args {
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many seeds to play. Without this or --for, it goes on until it is stopped.
    #[arg(long)]
    seeds: Option<u64>,
    /// How long to go on, such as 10m.
    #[arg(long = "for", value_name = "TIME", value_parser = humantime::parse_duration)]
    time: Option<Duration>,
    /// Plays this seed alone, and prints its faults and logs.
    #[arg(long, value_name = "SEED", conflicts_with_all = ["from", "seeds", "time"])]
    replay: Option<u64>,
    /// How much a replay prints.
    #[arg(long, default_value = "info")]
    log: tracing::Level,
    /// Goes on after a violation.
    #[arg(long)]
    keep_going: bool,
    /// Plays each seed twice, and fails if the runs differ.
    #[arg(long)]
    twice: bool,
    /// Ends with how often each fault was put in and each check was made.
    #[arg(long)]
    tally: bool,
}

fn main() -> ExitCode {
    let mut args = Args::parse();
    if let Some(seed) = args.replay {
        latchd_simulation::print_logs(args.log);
        (args.from, args.seeds) = (seed, Some(1));
    }
    let (started, mut tally) = (Instant::now(), BTreeMap::<_, u64>::new());
    let (mut played, mut failed, mut simulated) = (0, 0, Duration::ZERO);
    while args.seeds.is_none_or(|seeds| played < seeds)
        && args.time.is_none_or(|time| started.elapsed() < time)
        && (failed == 0 || args.keep_going)
    {
        let seed = args.from.wrapping_add(played);
        let run = latchd_simulation::run(seed);
        if let Some(violation) = &run.violation {
            println!("seed {seed}: {violation}");
            failed += 1;
        } else if args.twice && latchd_simulation::run(seed) != run {
            println!("seed {seed}: two runs differ");
            failed += 1;
        }
        (played, simulated) = (played + 1, simulated + run.simulated);
        run.tally.into_iter().for_each(|(what, count)| *tally.entry(what).or_default() += count);
        if played % 1000 == 0 {
            eprintln!("{played} seeds so far, {failed} failed");
        }
    }
    tally.iter().filter(|_| args.tally).for_each(|(what, count)| println!("{count:>10} {what}"));
    let (rate, simulated) = (played as f64 / started.elapsed().as_secs_f64(), simulated.as_secs());
    println!(
        "{played} seeds from {}, {failed} failed; {simulated} s simulated; {rate:.1} seeds a second",
        args.from
    );
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
