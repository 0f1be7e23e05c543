//! A gray release: a config's next value, given to some subscribers until it is promoted or aborted.

use std::collections::BTreeMap;

use latchd_core::{ConfigStep, Data, Error, Path, Revision, Step, TreeView, Version, Zxid};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::plan::{Plan, json_data};

/// Who gets the value: `percent` of the subscribers that have all these labels.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audience {
    pub labels: BTreeMap<String, String>,
    pub percent: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subscriber {
    pub id: String,
    pub labels: BTreeMap<String, String>,
}

impl Audience {
    /// A subscriber's lot depends only on its id and the config, so a wider release keeps all who had it.
    pub fn includes(&self, config: &Path, subscriber: &Subscriber) -> bool {
        let lot = match subscriber.id.as_str() {
            "" => 99,
            id => Uuid::new_v5(&Uuid::NAMESPACE_URL, format!("{config}#{id}").as_bytes()).as_fields().0 % 100,
        };
        lot < self.percent && self.labels.iter().all(|(key, value)| subscriber.labels.get(key) == Some(value))
    }
}

pub struct Release {
    /// With the number that it will have if it is promoted.
    pub revision: Revision,
    pub audience: Audience,
}

/// It replaces any release that is under way.
pub fn start(path: Path, value: Data, audience: &Audience) -> Result<Plan, Error> {
    if !(1..=100).contains(&audience.percent) {
        return Err(Error::BadArgument("a gray release goes to between 1 and 100 percent".into()));
    }
    let audience = json_data(audience)?;
    Ok([Step::Config(ConfigStep::SetGray { path, data: value, audience })].into())
}

pub fn promote(path: Path) -> Plan {
    [Step::Config(ConfigStep::PromoteGray { path })].into()
}

pub fn abort(path: Path) -> Plan {
    [Step::Config(ConfigStep::SetGray { path, data: Data::NULL, audience: Data::NULL })].into()
}

pub fn release(view: TreeView<'_>, path: &Path) -> Result<Option<Release>, Error> {
    Ok(view.find(path)?.and_then(|node| {
        let gray = node.gray_release()?;
        let version = Version(node.version.0.wrapping_add(1));
        let (data, note) = (gray.data.clone(), gray.note.clone());
        let revision = Revision { version, data, zxid: gray.value_zxid, time: gray.time, note };
        Some(Release { revision, audience: serde_json::from_slice(gray.audience.bytes()).ok()? })
    }))
}

/// The gray release's value, if it is meant for this subscriber.
pub fn release_for(
    view: TreeView<'_>,
    path: &Path,
    subscriber: &Subscriber,
) -> Result<Option<Revision>, Error> {
    let release = release(view, path)?.filter(|release| release.audience.includes(path, subscriber));
    Ok(release.map(|release| release.revision))
}

/// Whether a release was started, changed or aborted after `zxid`.
pub fn changed_after(view: TreeView<'_>, path: &Path, zxid: Zxid) -> Result<bool, Error> {
    Ok(view.find(path)?.and_then(|node| node.gray_release()).is_some_and(|gray| gray.zxid > zxid))
}
