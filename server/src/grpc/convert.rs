//! Between the messages of `types.proto` and the tree's own types.

use latchd_core::{Acl, Caller, Error, Path, Permissions, Stat, Step, Zxid};
use latchd_proto::v1::{self, Permission};
use latchd_recipes::{Plan, claim, lock_admin};

const PERMISSIONS: [(Permission, Permissions); 5] = [
    (Permission::Read, Permissions::READ),
    (Permission::Write, Permissions::WRITE),
    (Permission::Create, Permissions::CREATE),
    (Permission::Delete, Permissions::DELETE),
    (Permission::Admin, Permissions::ADMIN),
];

pub(super) fn stat(stat: Stat) -> v1::Stat {
    v1::Stat {
        czxid: stat.czxid.0,
        mzxid: stat.mzxid.0,
        pzxid: stat.pzxid.0,
        ctime_ms: stat.ctime,
        mtime_ms: stat.mtime,
        version: stat.version.0,
        cversion: stat.cversion.0,
        aversion: stat.aversion.0,
        ephemeral_owner: stat.ephemeral_owner,
        data_length: stat.data_length,
        num_children: stat.num_children,
    }
}

pub(super) fn acl(entries: &[v1::AclEntry], caller: &Caller) -> Result<Acl, Error> {
    let permissions = |entry: &v1::AclEntry| {
        let given = PERMISSIONS.iter().filter(|(named, _)| entry.permissions.contains(&i32::from(*named)));
        given.fold(Permissions::NONE, |all, (_, bit)| all | *bit)
    };
    Acl::parse(
        entries.iter().map(|entry| (entry.scheme.as_str(), entry.id.as_str(), permissions(entry))),
        caller,
    )
}

/// For a new node, where no entries mean open.
pub(super) fn acl_or_open(entries: &[v1::AclEntry], caller: &Caller) -> Result<Acl, Error> {
    if entries.is_empty() { Ok(Acl::OPEN) } else { acl(entries, caller) }
}

pub(super) fn acl_entry(entry: &latchd_core::AclEntry) -> v1::AclEntry {
    let given = PERMISSIONS.iter().filter(|(_, bit)| entry.permissions.intersects(*bit));
    v1::AclEntry {
        scheme: entry.identity.scheme().to_owned(),
        id: entry.identity.id().to_owned(),
        permissions: given.map(|(named, _)| i32::from(*named)).collect(),
    }
}

pub(super) fn fence(fence: v1::Fence) -> Result<Step, Error> {
    Ok(claim::fence(Path::parse(&fence.path)?, Zxid(fence.token)))
}

pub(super) fn fenced(by: Option<v1::Fence>, mut plan: Plan) -> Result<Plan, Error> {
    if let Some(by) = by {
        plan.insert(0, fence(by)?);
    }
    Ok(plan)
}

pub(super) fn claimant(claimant: lock_admin::Claimant) -> v1::Claimant {
    let node = claimant.node.to_string();
    let Some(details) = claimant.details else { return v1::Claimant { node, ..Default::default() } };
    v1::Claimant {
        node,
        session: details.session.map_or(0, |session| session.0),
        token: details.token.0,
        since_ms: details.since_ms,
        label: String::from_utf8_lossy(details.label.bytes()).into_owned(),
        address: details.address.map(|address| address.to_string()).unwrap_or_default(),
        shared: details.reads,
        asked: details.asked,
        expired: details.session.is_none(),
    }
}
