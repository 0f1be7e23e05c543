//! A double barrier in Curator's layout: each member is an ephemeral child, and the one that completes the
//! group creates `ready`. A round is named after that node's czxid.

use latchd_core::{
    Condition, Create, Data, Error, Hold, Lifetime, NodeKind, Path, Step, Target, TreeView, Zxid,
};

use crate::claim::ClaimOptions;
use crate::plan::{Plan, protect};
use crate::recipe::{Recipe, Verdict, only_node};

const READY: &str = "ready";

pub struct DoubleBarrier {
    path: Path,
    own: Path,
    size: u32,
    member: ClaimOptions,
}

impl DoubleBarrier {
    pub fn new(path: Path, size: u32, member: ClaimOptions) -> Result<Self, Error> {
        if size == 0 {
            return Err(Error::BadArgument("a double barrier has a size of at least 1".into()));
        }
        Ok(Self { own: path.join(&member.owner.0.to_string())?, path, size, member })
    }

    fn node(&self, path: Path, data: Data) -> Create {
        Create {
            target: Target::Exact(path),
            data,
            acl: self.member.acl.clone(),
            lifetime: Lifetime::Persistent,
        }
    }
}

impl Recipe for DoubleBarrier {
    /// The round.
    type Grant = Zxid;

    fn plan(&self) -> Plan {
        let path = &self.path;
        let ready = self.path.child(READY);
        let at_most = |count| vec![Condition::ChildrenAtMost(path.clone(), count)];
        let unless = |all, step| Step::If { all, then: Vec::new(), otherwise: vec![step] };
        let is_ready = vec![Condition::HasChild { parent: path.clone(), prefix: READY.into() }];
        let open = unless(
            is_ready,
            Step::CreateOfKind(self.node(ready.clone(), Data::NULL), NodeKind::BarrierReady),
        );
        let steps = [
            Step::Ensure { path: path.clone(), lifetime: Lifetime::Container, acl: self.member.acl.clone() },
            // Curator's members leave it behind when they die.
            Step::If { all: at_most(1), then: vec![Step::Discard { path: ready }], otherwise: Vec::new() },
            Step::AgreeOnSize { path: path.clone(), size: self.size, idle: at_most(0) },
            Step::CreateHeld(self.node(self.own.clone(), self.member.label.clone())),
            unless(at_most(self.size - 1), open),
        ];
        protect(path, &self.member.acl).into_iter().chain(steps).collect()
    }

    fn made(&self, hold: &Hold) -> bool {
        let is_member = |name: &str| name.parse::<uuid::Uuid>().is_ok();
        only_node(hold)
            .is_some_and(|node| node.parent().as_ref() == Some(&self.path) && is_member(node.name()))
    }

    fn granted_if(&self) -> Vec<Condition> {
        vec![Condition::HasChild { parent: self.path.clone(), prefix: READY.into() }]
    }

    fn evaluate(&self, view: TreeView<'_>, _: &Hold) -> Result<Verdict<Zxid>, Error> {
        let ready = view.read(&self.path)?.child(READY);
        Ok(ready
            .map_or_else(|| Verdict::WaitFor(self.path.child(READY)), |ready| Verdict::Granted(ready.czxid)))
    }
}

/// Whether every member of the round has left.
pub fn is_over(view: TreeView<'_>, path: &Path, round: Zxid) -> Result<bool, Error> {
    let is_going = |barrier: &latchd_core::Node| {
        barrier.child_count() > 1 && barrier.child(READY).is_some_and(|ready| ready.czxid == round)
    };
    Ok(!view.find(path)?.is_some_and(is_going))
}
