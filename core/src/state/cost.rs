//! About how much work a command is, so that a member can share its time out before it has done that work.

use super::command::Command;
use super::import::Import;
use super::state_machine::State;
use super::step::Step;
use crate::recipes::{
    BalancerStep, CounterStep, LockStep, RegistryStep, cost_of_indexing, cost_of_pick, cost_of_pick_in_zone,
};
use crate::transaction::{Create, Target, acls_to_check};
use crate::tree::{Node, subject_of};
use crate::types::{Caller, Path};

impl Command {
    /// In changes to one node, each of which takes a microsecond or two. It stops counting at about `most`.
    pub fn cost(&self, state: &State, most: usize) -> usize {
        self.estimate(Some(state), most).unwrap_or(most)
    }

    /// `None` if the cost depends on the state.
    pub fn fixed_cost(&self, most: usize) -> Option<usize> {
        self.estimate(None, most)
    }

    fn estimate(&self, state: Option<&State>, most: usize) -> Option<usize> {
        Some(match self {
            Self::Write(write) | Self::Acquire { write, .. } | Self::Exchange { write, .. } => {
                Estimate { state, caller: &write.caller, most }.of_steps(&write.steps)?
            }
            Self::Release { by, hold, .. } | Self::ChangeWait { by, hold, .. } => {
                state?.hold(by.session, *hold).map_or(1, |hold| hold.parts.len())
            }
            Self::CloseSession(crate::Attachment { session, .. }) | Self::ExpireSession(session) => {
                1 + state?.resource_count(*session)
            }
            Self::Import(_, Import::Add(nodes)) => nodes.len(),
            Self::Import(..) => most,
            Self::OpenSession { .. }
            | Self::ResumeSession { .. }
            | Self::NoteSilence(..)
            | Self::Reap { .. } => 1,
        })
    }
}

struct Estimate<'a> {
    state: Option<&'a State>,
    caller: &'a Caller,
    most: usize,
}

impl Estimate<'_> {
    fn of_steps(&self, steps: &[Step]) -> Option<usize> {
        let mut sum = 0;
        for step in steps {
            if sum < self.most {
                sum += self.of_step(step)?;
            }
        }
        Some(sum)
    }

    fn of_step(&self, step: &Step) -> Option<usize> {
        let node = |path: &Path| self.state.map(|state| state.tree.get(path.as_str()));
        let of_rewriting = |path: &Path| {
            Some(1 + node(path)?.map_or(0, |node| cost_of_indexing(path.as_str(), node.data.bytes().len())))
        };
        Some(match step {
            Step::If { then, otherwise, .. } => self.of_steps(then)?.max(self.of_steps(otherwise)?),
            Step::WithInstance(_, step) => self.of_step(step)?,
            // These may check the ACLs of the subtree that a quota is for.
            Step::Create(Create { target: Target::Exact(path), .. }) | Step::SetData { path, .. }
                if let Some(subject) = subject_of(path) =>
            {
                1 + self.state?.tree.get(subject).map_or(0, |top| acls_to_check(top, self.caller))
            }
            Step::Create(create)
            | Step::CreateOfKind(create, _)
            | Step::CreateHeld(create)
            | Step::CreateHeldWhenAbsent(create) => {
                let (Target::Exact(path) | Target::Sequential { parent: path, .. }) = &create.target;
                1 + cost_of_indexing(path.as_str(), create.data.bytes().len())
            }
            Step::SetData { path, data, .. } => 1 + cost_of_indexing(path.as_str(), data.bytes().len()),
            Step::Registry(RegistryStep::SetFields { path, .. }) => of_rewriting(path)?,
            Step::Status(step) => of_rewriting(step.path())?,
            Step::DeleteTree { path, .. } | Step::DeletePart { path, .. } => {
                1 + node(path)?.map_or(0, |top| top.descendant_count().min(self.most))
            }
            Step::Protect { path, .. } => {
                let is_scanned = |node: &&Node| node.acl.is_open() && node.wait_queue().is_empty();
                1 + node(path)?.filter(is_scanned).map_or(0, |node| node.child_count() / 32)
            }
            Step::Balancer(BalancerStep::Pick { service, wanted }) => {
                cost_of_pick(self.state?.view(self.caller), service, wanted)
            }
            Step::Balancer(BalancerStep::PickInZone { service, wanted, zone }) => {
                cost_of_pick_in_zone(self.state?.view(self.caller), service, wanted, zone)
            }
            Step::Ensure { path, .. }
            | Step::EnsureFolder { path, .. }
            | Step::Counter(CounterStep::Change { path, .. }) => with_parents(path),
            Step::Lock(LockStep::Join(join)) => with_parents(&join.parent),
            _ => 1,
        })
    }
}

/// Most parents exist already.
fn with_parents(path: &Path) -> usize {
    1 + path.as_str().bytes().filter(|byte| *byte == b'/').count() / 4
}
