//! The machines of one run, and the loop that gives each its turn.

use std::collections::BTreeMap;
use std::time::Duration;

use latchd_replica::config::{Config, MemberConfig, Suffrage};
use latchd_replica::{Replica, Role};

use crate::disk::Image;
use crate::host::PEER_PORT;
use crate::member::{Crash, Member};
use crate::pipeline::CLIENT_PORT;
use crate::workloads::Cast;
use crate::world::process::Process;
use crate::world::{self, Due, Machine, check, millis, network, now, one_in, one_of};
use crate::{history, workloads};

/// How late a process may notice a timer, in milliseconds, when nothing else wakes it.
const TICK: std::ops::Range<u64> = 5..50;

pub struct Simulation {
    pub members: BTreeMap<Machine, Member>,
    pub clients: Vec<Machine>,
    pub processes: BTreeMap<Machine, Process>,
    /// What all members' settings share.
    pub template: Config,
    pub cast: Cast,
    /// A fault that waits for the next write to be committed.
    pub ambush: Option<fn(&mut Simulation)>,
}

impl Simulation {
    pub fn add_member(&mut self, id: Machine) {
        let mut config =
            Config { id, client_address: network::address(id, CLIENT_PORT), ..self.template.clone() };
        if !config.members.is_empty() {
            config.members.entry(id).or_insert(member_config(id, Suffrage::Observer));
        }
        self.members.insert(id, Member::new(config, one_of(&[1, 1, 3, 20])));
        self.switch_on(id);
    }

    pub fn add_client(&mut self, machine: Machine) {
        self.clients.push(machine);
        self.switch_on(machine);
    }

    fn switch_on(&mut self, machine: Machine) {
        world::schedule(now(), Due::Tick(machine));
        world::after(millis(0..100), move |simulation| simulation.start(machine));
    }

    fn start(&mut self, machine: Machine) {
        tracing::info!("machine {machine} starts");
        let process = Process::new(machine);
        match self.members.get(&machine) {
            Some(member) => process.spawn(member.main()),
            None => process.spawn(workloads::client(self.cast.clone())),
        }
        self.processes.insert(machine, process);
        self.run(machine);
    }

    /// Ends the machine's process, if it has one, and starts another after `downtime`.
    pub fn crash(&mut self, machine: Machine, crash: Crash, downtime: Duration) {
        let image = self.members.get(&machine).map(|member| member.disk.image());
        self.crash_at(machine, crash, image, downtime);
    }

    fn crash_at(&mut self, machine: Machine, crash: Crash, image: Option<Image>, downtime: Duration) {
        let Some(process) = self.processes.remove(&machine) else { return };
        tracing::info!("machine {machine} is down for {downtime:?}: {crash:?}");
        world::on(machine, || {
            network::close_after(|| {
                drop(process);
                if let Some((member, image)) = self.members.get_mut(&machine).zip(image) {
                    member.bury(&image, crash);
                }
            })
        });
        if crash == Crash::PowerCut {
            network::unsend(machine, now().saturating_sub(millis(0..2)));
            network::cut(
                self.machines().into_iter().flat_map(|other| [(other, machine), (machine, other)]).collect(),
                downtime,
            );
        }
        world::after(downtime, move |simulation| simulation.start(machine));
    }

    pub fn machines(&self) -> Vec<Machine> {
        self.members.keys().chain(&self.clients).copied().collect()
    }

    pub fn replicas(&self) -> impl Iterator<Item = (Machine, &Replica)> {
        self.members.iter().filter_map(|(id, member)| Some((*id, member.replica()?)))
    }

    /// The leader of the newest term, as far as any member knows itself to be one.
    pub fn leader(&self) -> Option<Machine> {
        let reports = self.replicas().map(|(id, replica)| (replica.status().own, id));
        reports.filter(|(own, _)| own.role == Role::Leader).max_by_key(|(own, _)| own.term).map(|(_, id)| id)
    }

    pub fn run_for(&mut self, time: Duration) {
        let end = now() + time;
        while world::violation().is_none()
            && let Some(due) = world::next_before(end)
        {
            match due {
                Due::Tick(machine) => {
                    world::schedule(now() + millis(TICK), Due::Tick(machine));
                    self.run(machine);
                }
                Due::Alarm(machine, ring) => {
                    if ring.send(()).is_ok() {
                        self.run(machine);
                    }
                }
                Due::Arrival(pipe) => network::arrive(pipe).into_iter().for_each(|to| self.run(to)),
                Due::Action(action) => action(self),
            }
        }
    }

    fn run(&mut self, machine: Machine) {
        let awake = self.processes.get_mut(&machine).filter(|process| process.frozen_until <= now());
        let Some(process) = awake else { return };
        world::trace(machine);
        process.run();
        let Some(member) = self.members.get_mut(&machine) else { return };
        let moments = member.disk.take_moments();
        if let Some(crash) = member.doom.filter(|_| !moments.is_empty() && one_in(2)) {
            world::tally("crash inside work on the disk");
            network::unsend(machine, now());
            return self.crash_at(machine, crash, Some(one_of(&moments)), millis(10..1000));
        }
        if let Some(replica) = member.replica() {
            if history::observe(machine, replica)
                && let Some(fault) = self.ambush.take()
            {
                world::after(millis(0..2), fault);
            }
            member.has_served = member.has_served || replica.link().is_ok();
        }
        if let Some(exit) = member.life.exit.get() {
            check!("stays up", exit.is_ok() || member.disk_was_bad, "member {machine} exited: {exit:?}");
            self.crash(machine, Crash::Kill, millis(10..500));
        }
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        self.machines().into_iter().for_each(|machine| self.crash(machine, Crash::Kill, Duration::ZERO));
    }
}

pub fn member_config(id: Machine, suffrage: Suffrage) -> MemberConfig {
    MemberConfig { peer_address: network::address(id, PEER_PORT), suffrage }
}
