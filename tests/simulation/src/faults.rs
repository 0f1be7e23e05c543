//! All that can go wrong. Each fault mends itself within a few seconds.

use std::time::Duration;

use latchd_replica::Change;
use latchd_replica::config::Suffrage;

use crate::member::Crash;
use crate::scenario::STORM;
use crate::simulation::{Simulation, member_config};
use crate::workloads::{PATIENT_CLIENT, sessions};
use crate::world::network::{self, Weather};
use crate::world::{Machine, after, millis, now, one_in, one_of, tally};

const LONGEST: u64 = 2500;
const CLOCK_STEP_MS: i64 = 3_600_000;
pub const MOST_MEMBERS: Machine = 6;

pub type Fault = (&'static str, fn(&mut Simulation));

pub const FAULTS: [Fault; 20] = [
    ("fault: delay", |_| bad_weather(Weather { delay: millis(10..300), loss: 0.0 })),
    ("fault: loss", |_| bad_weather(Weather { delay: Duration::ZERO, loss: rand::random_range(0.01..0.3) })),
    ("fault: broken connections", |simulation| network::reset(one_of(&simulation.machines()))),
    ("fault: two-way partition", |simulation| partition(simulation, |a, b| vec![(a, b), (b, a)])),
    ("fault: one-way partition, in", |simulation| partition(simulation, |a, b| vec![(b, a)])),
    ("fault: one-way partition, out", |simulation| partition(simulation, |a, b| vec![(a, b)])),
    ("fault: leader cut off from its peers", isolate_leader),
    ("fault: fading link", fade),
    ("fault: member crash", crash_member),
    ("fault: power cut everywhere", cut_all_power),
    ("fault: power cut at a commit", cut_power_at_commit),
    ("fault: client crash", crash_client),
    ("fault: member pause", |simulation| pause(simulation, target(simulation), false)),
    ("fault: client pause or suspend", |simulation| {
        pause(simulation, one_of(&simulation.clients), one_in(2))
    }),
    ("fault: stepped wall clock", step_wall_clock),
    ("fault: stalled disk", stall_disk),
    ("fault: full disk", fill_disk),
    ("fault: failing disk", fail_disk),
    ("fault: leader transfer", |simulation| order(simulation, Change::TransferLeader(None))),
    ("fault: clean restart", restart),
];

/// A run has at most one of these two, since a lost disk is borne only while the other voters stay.
pub const CHANGE_MEMBERS: Fault = ("fault: membership change", change_members);
pub const LOSE_DISK: Fault = ("fault: lost disk", lose_disk);

fn a_while() -> Duration {
    millis(if one_in(3) { 1..300 } else { 300..LONGEST })
}

fn any_crash() -> Crash {
    one_of(&[Crash::Kill, Crash::PowerCut])
}

fn any_member(simulation: &Simulation) -> Machine {
    one_of(&Vec::from_iter(simulation.members.keys().copied()))
}

/// Most often the leader.
fn target(simulation: &Simulation) -> Machine {
    simulation.leader().filter(|_| one_in(2)).unwrap_or_else(|| any_member(simulation))
}

fn bad_weather(weather: Weather) {
    network::set_weather(weather);
    after(a_while(), |_| network::set_weather(Weather::default()));
}

/// Parts a member or a client, with some company, from the rest or from some of them.
fn partition(simulation: &mut Simulation, directions: fn(Machine, Machine) -> Vec<(Machine, Machine)>) {
    let first = if one_in(4) { one_of(&simulation.clients) } else { target(simulation) };
    let (inside, mut outside): (Vec<_>, Vec<_>) =
        simulation.machines().into_iter().partition(|machine| *machine == first || one_in(5));
    if one_in(3) {
        outside.retain(|_| one_in(2));
    }
    tracing::info!("{inside:?} are parted from {outside:?}");
    let pairs = inside.iter().flat_map(|a| outside.iter().flat_map(|b| directions(*a, *b)));
    network::cut(pairs.collect(), a_while());
}

/// For long enough to be deposed, and to take its clients for silent.
fn isolate_leader(simulation: &mut Simulation) {
    let Some(leader) = simulation.leader() else { return };
    let peers = simulation.members.keys().filter(|id| **id != leader);
    network::cut(peers.flat_map(|id| [(leader, *id), (*id, leader)]).collect(), millis(1000..LONGEST));
}

/// A client's answers come almost too late, and then nobody hears it for longer than its timeout.
fn fade(simulation: &mut Simulation) {
    let client = one_of(&simulation.clients[1..]);
    let Some(timeout) = sessions::timeout_of(client) else { return };
    tracing::info!("the link of client {client} fades");
    network::set_lag(client, timeout.mul_f64(rand::random_range(0.18..0.26)));
    after(timeout.mul_f64(rand::random_range(0.1..0.3)), move |simulation| {
        network::set_lag(client, Duration::ZERO);
        network::cut(simulation.members.keys().map(|id| (client, *id)).collect(), timeout + millis(0..500));
    });
}

fn crash_member(simulation: &mut Simulation) {
    let id = target(simulation);
    if one_in(2) {
        return simulation.crash(id, any_crash(), a_while());
    }
    simulation.members.entry(id).and_modify(|member| member.doom = Some(any_crash()));
    after(millis(500..1000), move |simulation| {
        simulation.members.entry(id).and_modify(|member| member.doom = None);
    });
}

fn cut_all_power(simulation: &mut Simulation) {
    for id in Vec::from_iter(simulation.members.keys().copied()) {
        simulation.crash(id, Crash::PowerCut, millis(1..500));
    }
}

/// The disks are slow until then, so that a sync that nobody waited for is still under way.
fn cut_power_at_commit(simulation: &mut Simulation) {
    simulation.ambush = Some(cut_all_power);
    let until = now() + millis(500..1000);
    simulation.members.values().for_each(|member| member.host.0.lock().disk_slow_until = until);
    after(until - now(), |simulation| simulation.ambush = None);
}

fn crash_client(simulation: &mut Simulation) {
    let machine = one_of(&simulation.clients);
    if machine != PATIENT_CLIENT {
        simulation.crash(machine, any_crash(), a_while());
    }
}

fn pause(simulation: &mut Simulation, machine: Machine, timers_stop: bool) {
    if let Some(process) = simulation.processes.get_mut(&machine) {
        (process.frozen_until, process.timers_stopped) = (now() + a_while(), timers_stop);
        tracing::info!("machine {machine} stands still until {:?}", process.frozen_until);
    }
}

/// Pauses a member just after a call has reached it, until that call's time is up. Chance alone seldom does.
pub fn stall_with_call(member: Machine, wait: Duration) {
    if now() < STORM {
        after(millis(10..50), move |simulation| {
            if let Some(process) = simulation.processes.get_mut(&member) {
                tally("fault: member stalls with a call");
                process.frozen_until = process.frozen_until.max(now() + wait);
            }
        });
    }
}

fn step_wall_clock(simulation: &mut Simulation) {
    simulation.members[&target(simulation)].host.0.lock().wall_clock_error_ms =
        rand::random_range(-CLOCK_STEP_MS..CLOCK_STEP_MS);
}

/// Sets every wall clock ahead of any that was stepped.
pub fn outlast_clock_steps(simulation: &mut Simulation) {
    simulation.members.values().for_each(|member| member.host.0.lock().wall_clock_error_ms = CLOCK_STEP_MS);
}

fn stall_disk(simulation: &mut Simulation) {
    simulation.members[&target(simulation)].host.0.lock().disk_stalled_until = now() + a_while();
}

fn fill_disk(simulation: &mut Simulation) {
    let id = target(simulation);
    simulation.members[&id].disk.machine().full = true;
    simulation.members.entry(id).and_modify(|member| member.disk_was_bad = true);
    after(a_while(), move |simulation| simulation.members[&id].disk.machine().full = false);
}

fn fail_disk(simulation: &mut Simulation) {
    let id = target(simulation);
    simulation.members[&id].disk.machine().failing_syncs = true;
    simulation.members.entry(id).and_modify(|member| member.disk_was_bad = true);
    after(millis(1..300), move |simulation| simulation.members[&id].disk.machine().failing_syncs = false);
}

fn lose_disk(simulation: &mut Simulation) {
    let id = target(simulation);
    if simulation.members.values().all(|member| member.has_served) && simulation.processes.contains_key(&id) {
        simulation.crash(id, any_crash(), a_while());
        simulation
            .members
            .entry(id)
            .and_modify(|member| (member.disk, member.has_served) = Default::default());
    }
}

fn restart(simulation: &mut Simulation) {
    let id = target(simulation);
    let life = simulation.members[&id].life.clone();
    if let Some((process, context)) = simulation.processes.get(&id).zip(life.context.get().cloned()) {
        process.spawn(async move {
            let _ = tokio::time::timeout(millis(500..1500), context.replica.hand_over()).await;
            context.stopping.cancel();
            crate::world::sleep(millis(0..20)).await;
            let _ = life.exit.set(Ok(()));
        });
    }
}

fn change_members(simulation: &mut Simulation) {
    let (known, next) = (any_member(simulation), simulation.members.len() as Machine + 1);
    let change = match rand::random_range(0..5) {
        0 | 1 if next <= MOST_MEMBERS => {
            simulation.add_member(next);
            Change::Add(
                next,
                member_config(next, one_of(&[Suffrage::Voter, Suffrage::Voter, Suffrage::Observer])),
            )
        }
        2 => Change::Promote(known),
        _ => Change::Remove(known),
    };
    after(millis(100..200), |simulation| order(simulation, change));
}

/// Asks any member for the change, as an operator would.
fn order(simulation: &mut Simulation, change: Change) {
    let id = any_member(simulation);
    if let Some((process, replica)) =
        simulation.processes.get(&id).zip(simulation.members[&id].replica().cloned())
    {
        process.spawn(async move {
            let result = replica.change(change.clone()).await;
            tracing::info!("{change:?}: {result:?}");
            match change {
                _ if result.is_err() => {}
                Change::Add(..) => crate::world::tally("member added"),
                Change::Remove(_) => crate::world::tally("member removed"),
                _ => {}
            }
        });
    }
}
