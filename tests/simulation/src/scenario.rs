//! One run: a random cluster and clients, some seconds of faults, and then calm, in which all must end well.

use std::time::Duration;

use latchd_replica::config::{Config, LogSizes, Suffrage};
use latchd_replica::host::Host;

use crate::faults::{self, CHANGE_MEMBERS, FAULTS, LOSE_DISK};
use crate::history;
use crate::simulation::{Simulation, member_config};
use crate::workloads::{self, Cast, PATIENT_CLIENT};
use crate::world::{self, check, millis, now, one_in, one_of};

pub const STORM: Duration = Duration::from_secs(3);
/// How long things may take to come right. Most runs need a small part of it.
const PATIENCE: Duration = Duration::from_secs(40);

pub fn play() {
    let voters = one_of(&[1, 3, 3, 3, 3, 3, 4, 5]);
    let mut faults: Vec<_> = FAULTS.into_iter().filter(|_| one_in(3)).chain([one_of(&FAULTS)]).collect();
    let changes_members = one_in(4);
    if changes_members {
        faults.extend([CHANGE_MEMBERS; 3]);
    } else if voters >= 3 && one_in(4) {
        faults.push(LOSE_DISK);
    }
    let mut simulation = set_up(voters, voters == 1 && !changes_members);
    simulation.run_for(millis(0..700));
    let gap = one_of(&[300, 700, 1500]);
    while now() < STORM && world::violation().is_none() {
        let (name, fault) = one_of(&faults);
        tracing::info!("{name}");
        world::tally(name);
        fault(&mut simulation);
        simulation.run_for(millis(0..gap).min(STORM - now()));
    }
    calm_down(&mut simulation);
}

fn set_up(voters: u64, lone: bool) -> Simulation {
    let observers = u64::from(!lone && one_in(6));
    let suffrage = |id| if id <= voters { Suffrage::Voter } else { Suffrage::Observer };
    let ids = 1..=voters + observers;
    let template = Config {
        members: ids.clone().filter(|_| !lone).map(|id| (id, member_config(id, suffrage(id)))).collect(),
        election_timeout: Duration::from_millis(one_of(&[200, 400, 400])),
        container_grace: millis(0..1000),
        snapshot_after_bytes: one_of(&[4 << 10, 16 << 10, 64 << 20]),
        log_sizes: LogSizes { first_segment: 4096, largest_segment: 8192, tail: one_of(&[512, 1 << 20]) },
        ..Config::lone("/data".into(), String::new())
    };
    let (members, clients, processes, ambush) = Default::default();
    let mut simulation = Simulation { members, clients, processes, ambush, template, cast: Cast::random() };
    ids.for_each(|id| simulation.add_member(id));
    (0..rand::random_range(3..=4)).for_each(|index| simulation.add_client(PATIENT_CLIENT + index));
    simulation
}

fn calm_down(simulation: &mut Simulation) {
    workloads::wind_down();
    wait_for(simulation, |_| world::has_actions_due().then(String::new));
    tracing::info!("the faults are over");
    let mut busy = wait_for(simulation, |_| workloads::unfinished());
    if busy.is_some() && has_only_early_timers(simulation) {
        faults::outlast_clock_steps(simulation);
        busy = wait_for(simulation, |_| workloads::unfinished());
    }
    check!("waiters are served", busy.is_none(), "{busy:?}");
    let dead = wait_for(simulation, |_| workloads::sessions::dead_one());
    check!("dead sessions expire", dead.is_none(), "{dead:?}");
    let left = wait_for(simulation, |_| workloads::left_behind());
    check!("nothing is left behind", left.is_none(), "{left:?}");
    let behind = wait_for(simulation, straggler);
    check!("members catch up", behind.is_none(), "{behind:?}");
    simulation.replicas().for_each(|(id, replica)| history::compare(id, replica));
    workloads::audit();
}

/// An item that was delayed under a leader whose wall clock was ahead is rightly late under the next.
fn has_only_early_timers(simulation: &Simulation) -> bool {
    let Some(leader) = simulation.leader() else { return false };
    let leaders_time = world::on(leader, || simulation.members[&leader].host.wall_clock_ms());
    let is_due_by = |time| history::read(|history| history.state.overdue(time).next().is_some());
    is_due_by(i64::MAX) && !is_due_by(leaders_time)
}

/// Runs until there is no obstacle, or gives the one that stays.
fn wait_for(simulation: &mut Simulation, obstacle: fn(&Simulation) -> Option<String>) -> Option<String> {
    let deadline = now() + PATIENCE;
    while world::violation().is_none() {
        let obstacle = obstacle(simulation)?;
        if now() > deadline {
            return Some(obstacle);
        }
        simulation.run_for(Duration::from_millis(50));
    }
    None
}

fn straggler(simulation: &Simulation) -> Option<String> {
    let status = |id| Some(simulation.members[&id].replica()?.status());
    let Some(leader) = simulation.leader().and_then(status) else { return Some("nobody leads".into()) };
    leader.members.iter().find_map(|member| match status(member.id) {
        Some(status) if status.leader == Some(leader.id) && status.own.applied == leader.own.applied => None,
        status => {
            Some(format!("the leader has applied {}, and a member says {status:?}", leader.own.applied))
        }
    })
}
