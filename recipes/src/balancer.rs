//! Least-load balancing over a registered service. The choice is made as the entry is applied, so it
//! counts the picks of all callers exactly.

use latchd_core::{BalancerStep, Effect, Error, Hold, Node, Path, Step, TreeView};

use crate::plan::Plan;
use crate::recipe::{Recipe, Verdict, reused_id};
use crate::registry::{Metadata, Registered};

pub struct Pick {
    pub service: Path,
    /// Only an instance that has all of it.
    pub matching: Metadata,
    /// The caller's zone, or empty.
    pub zone: String,
}

impl Recipe for Pick {
    /// The instance as it was when it was picked.
    type Grant = Registered;

    fn plan(&self) -> Plan {
        let (service, wanted) = (self.service.clone(), self.matching.clone());
        let step = match self.zone.clone() {
            zone if zone.is_empty() => BalancerStep::Pick { service, wanted },
            zone => BalancerStep::PickInZone { service, wanted, zone },
        };
        [step.into()].into()
    }

    fn made(&self, hold: &Hold) -> bool {
        let is_instance = |path: &Path| path.parent().as_ref() == Some(&self.service);
        matches!(hold.effects().last(), Some(Effect::Selected { path, .. }) if is_instance(path))
            && hold.nodes().next().is_none()
    }

    fn evaluate(&self, view: TreeView<'_>, hold: &Hold) -> Result<Verdict<Registered>, Error> {
        let Some(Effect::Selected { path, data, stat }) = hold.effects().last() else {
            return Err(reused_id());
        };
        let junk = || Error::BadArgument(format!("{path} is among the instances, but does not hold one"));
        let is_unchanged =
            |service: &&Node| service.child(path.name()).is_some_and(|node| node.mzxid == stat.mzxid);
        let registered = match view.read(&self.service).ok().filter(is_unchanged) {
            Some(service) => Registered::in_service(service, path.name()).map(|(registered, _)| registered),
            None => Registered::parse(path.name(), data, stat),
        };
        registered.map(Verdict::Granted).ok_or_else(junk)
    }
}

/// Load that the instance has beside its picks. It stands until the next report.
pub fn report(instance: Path, load: u32) -> Plan {
    [Step::Balancer(BalancerStep::ReportLoad { path: instance, load })].into()
}
