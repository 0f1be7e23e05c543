//! Zones. A caller gets the instances of its own zone while one of them can take its work, and otherwise all.

use super::instance::{Metadata, ZONE};
use super::service::Service;
use crate::tree::{Node, TreeView};

/// `wanted`, narrowed to a zone. `None` if the caller has no zone, or `wanted` names one already.
pub(super) fn within(wanted: &Metadata, zone: &str) -> Option<Metadata> {
    (!zone.is_empty() && !wanted.contains_key(ZONE))
        .then(|| wanted.clone().into_iter().chain([(ZONE.into(), zone.into())]).collect())
}

impl Node {
    /// For a service's node: `wanted`, narrowed to the zone if the caller could be given an instance there.
    pub fn preferring_zone(&self, view: TreeView<'_>, wanted: &Metadata, zone: &str) -> Option<Metadata> {
        let service = self.extension::<Service>()?;
        let narrowed = within(wanted, zone)?;
        let serves = |id: &str| {
            let instance = service.entries.get(id).and_then(|entry| entry.fit());
            instance.is_some_and(|instance| instance.matches(&narrowed) && instance.address().is_some())
                && self.child(id).is_some_and(|node| view.may_read(node))
        };
        let fit = service.pool.zone(zone)?;
        let is_served = if wanted.is_empty() {
            fit.keys().any(|(_, id)| serves(id))
        } else {
            service.labels.candidates(&narrowed, "").any(|id| serves(id))
        };
        is_served.then_some(narrowed)
    }
}
