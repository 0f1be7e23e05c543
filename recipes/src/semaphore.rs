//! A fair semaphore in Curator's layout: each permit is a node in `leases`, and those who wait have a claim
//! in `locks`. Only the first of them watches for room, and then takes all its permits at once.

use latchd_core::{
    ClaimKind, Condition, Create, Error, Hold, LEASES, Lifetime, LockKind, LockStep, PERMIT_WAITERS, Path,
    Step, Target, TreeView,
};

use crate::claim;
use crate::claim::{ClaimOptions, GrantedClaim};
use crate::plan::{Plan, protect};
use crate::recipe::{Recipe, Verdict, first_node, only_node};

/// Each is a node.
pub const MOST_PERMITS_AT_ONCE: u32 = 10_000;
/// Each has its own copy of the path, the label and the ACL.
const PERMITS_BYTES: usize = 16 << 20;

pub struct Semaphore {
    path: Path,
    leases: Path,
    waiters: Path,
    size: u32,
    permits: u32,
    claim: ClaimOptions,
}

impl Semaphore {
    pub fn new(path: Path, size: u32, permits: u32, claim: ClaimOptions) -> Result<Self, Error> {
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
        let leases = path.join(LEASES)?;
        let waiters = path.join(PERMIT_WAITERS)?;
        Ok(Self { path, leases, waiters, size, permits, claim })
    }

    fn room(&self) -> Condition {
        Condition::ChildrenAtMost(self.leases.clone(), self.size - self.permits)
    }

    fn ensure_leases(&self) -> Step {
        Step::EnsureFolder { path: self.leases.clone(), acl: self.claim.acl.clone() }
    }

    fn agree_on_size(&self) -> Step {
        let idle = vec![is_empty(&self.leases), is_empty(&self.waiters)];
        Step::AgreeOnSize { path: self.path.clone(), size: self.size, idle }
    }

    fn take_permits(&self) -> Vec<Step> {
        let ClaimOptions { owner, label, acl, .. } = self.claim.clone();
        let target = Target::Sequential {
            parent: self.leases.clone(),
            prefix: owner.prefix(ClaimKind::Lease.marker()),
        };
        vec![
            Step::CreateHeld(Create { target, data: label, acl, lifetime: Lifetime::Persistent });
            self.permits as usize
        ]
    }
}

fn is_empty(folder: &Path) -> Condition {
    Condition::ChildrenAtMost(folder.clone(), 0)
}

impl Recipe for Semaphore {
    /// The first of its permits.
    type Grant = GrantedClaim;

    fn plan(&self) -> Plan {
        let steps = [
            Step::Lock(LockStep::CheckKind { path: self.path.clone(), wanted: LockKind::Semaphore }),
            self.ensure_leases(),
            self.agree_on_size(),
            Step::If {
                all: vec![is_empty(&self.waiters), self.room()],
                then: self.take_permits(),
                otherwise: self.claim.join_in_folder(&self.waiters, ClaimKind::PermitWaiter.marker()).into(),
            },
        ];
        protect(&self.path, &self.claim.acl).into_iter().chain(steps).collect()
    }

    fn most_nodes(&self) -> usize {
        self.permits as usize
    }

    fn made(&self, hold: &Hold) -> bool {
        let is_permit = |node| claim::is_claim(node, &self.leases, ClaimKind::Lease.marker());
        only_node(hold)
            .is_some_and(|node| claim::is_claim(node, &self.waiters, ClaimKind::PermitWaiter.marker()))
            || (hold.nodes().count() == self.permits as usize && hold.nodes().all(is_permit))
    }

    fn granted_if(&self) -> Vec<Condition> {
        vec![is_empty(&self.waiters)]
    }

    fn evaluate(&self, view: TreeView<'_>, hold: &Hold) -> Result<Verdict<GrantedClaim>, Error> {
        let node = first_node(hold)?;
        Ok(match claim::evaluate(view, node)? {
            lease if ClaimKind::of(node.name()) == ClaimKind::Lease => lease,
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
