//! A fair semaphore in Curator's layout: each permit is a node in `leases`, and those who wait stand in
//! line in `locks`. Only the first of them watches for room, and then takes all its permits at once.

use latchd_core::{Condition, Create, Discipline, Error, Hold, Lifetime, Mode, Path, Step, Target, View};

use crate::line::{self, Claim, Turn};
use crate::{Plan, Recipe, Verdict, first_node, only_node, protect};

/// Each is a node.
pub const MOST_PERMITS_AT_ONCE: u32 = 10_000;
/// Each has its own copy of the path, the label and the ACL.
const PERMITS_BYTES: usize = 16 << 20;

pub struct Semaphore {
    path: Path,
    leases: Path,
    applicants: Path,
    size: u32,
    permits: u32,
    claim: Claim,
}

impl Semaphore {
    pub fn new(path: Path, size: u32, permits: u32, claim: Claim) -> Result<Self, Error> {
        if !(1..=size.min(MOST_PERMITS_AT_ONCE)).contains(&permits) {
            let why = format!(
                "cannot take {permits} of {size} permits: take from 1 to the size, and at most {MOST_PERMITS_AT_ONCE}"
            );
            return Err(Error::BadArgument(why));
        }
        let acl_bytes: usize =
            claim.acl.entries().iter().map(|entry| size_of_val(entry) + entry.identity.id().len()).sum();
        let each = path.as_str().len() + claim.label.bytes().len() + acl_bytes;
        Error::check_size(
            "the path, label and ACL of all the permits together",
            each * permits as usize,
            PERMITS_BYTES,
        )?;
        let (leases, applicants) = (path.join(Discipline::LEASES)?, path.join(Discipline::APPLICANTS)?);
        Ok(Self { path, leases, applicants, size, permits, claim })
    }

    fn room(&self) -> Condition {
        Condition::ChildrenAtMost(self.leases.clone(), self.size - self.permits)
    }

    fn ensure_leases(&self) -> Step {
        Step::EnsureFolder { path: self.leases.clone(), acl: self.claim.acl.clone() }
    }

    fn agree_on_size(&self) -> Step {
        let idle = vec![is_empty(&self.leases), is_empty(&self.applicants)];
        Step::Agree { path: self.path.clone(), terms: self.size, idle }
    }

    fn take_permits(&self) -> Vec<Step> {
        let Claim { owner, label, acl, .. } = self.claim.clone();
        let target =
            Target::Sequential { parent: self.leases.clone(), prefix: owner.prefix(Mode::Lease.marker()) };
        vec![
            Step::Hold(Create { target, data: label, acl, lifetime: Lifetime::Persistent });
            self.permits as usize
        ]
    }
}

fn is_empty(folder: &Path) -> Condition {
    Condition::ChildrenAtMost(folder.clone(), 0)
}

impl Recipe for Semaphore {
    /// The first of its permits.
    type Grant = Turn;

    fn plan(&self) -> Plan {
        let steps = [
            Step::CheckDiscipline { path: self.path.clone(), wanted: Discipline::Semaphore },
            self.ensure_leases(),
            self.agree_on_size(),
            Step::If {
                all: vec![is_empty(&self.applicants), self.room()],
                then: self.take_permits(),
                otherwise: self.claim.join_in_folder(&self.applicants, Mode::Applicant.marker()).into(),
            },
        ];
        protect(&self.path, &self.claim.acl).into_iter().chain(steps).collect()
    }

    fn made(&self, hold: &Hold) -> bool {
        let is_permit = |node| line::is_claim(node, &self.leases, Mode::Lease.marker());
        only_node(hold).is_some_and(|node| line::is_claim(node, &self.applicants, Mode::Applicant.marker()))
            || (hold.nodes().count() == self.permits as usize && hold.nodes().all(is_permit))
    }

    fn granted_if(&self) -> Vec<Condition> {
        vec![is_empty(&self.applicants)]
    }

    fn evaluate(&self, view: View<'_>, hold: &Hold) -> Result<Verdict<Turn>, Error> {
        let node = first_node(hold)?;
        Ok(match line::turn(view, node)? {
            lease if Mode::of(node.name()) == Mode::Lease => lease,
            Verdict::Granted(_) if self.room().holds(view)? => {
                let take =
                    Step::If { all: vec![self.room()], then: self.take_permits(), otherwise: Vec::new() };
                // A request that was sent again may name another size.
                Verdict::Exchange(vec![self.ensure_leases(), self.agree_on_size(), take])
            }
            Verdict::Granted(_) => Verdict::WaitBelow(self.leases.clone()),
            waiting => waiting,
        })
    }
}
