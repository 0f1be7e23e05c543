//! Between the messages of `types.proto` and the tree's own types.

use latchd_core::{Acl, Caller, Error, Path, Permissions, Stat, Step, Zxid};
use latchd_proto::v1::{self, Permission};
use latchd_recipes::{Plan, line, oversight};
use prost::Message;

const PERMISSIONS: [(Permission, Permissions); 5] = [
    (Permission::Read, Permissions::READ),
    (Permission::Write, Permissions::WRITE),
    (Permission::Create, Permissions::CREATE),
    (Permission::Delete, Permissions::DELETE),
    (Permission::Admin, Permissions::ADMIN),
];

/// The most items, and about the most bytes, in one page or one message of a stream.
pub(super) const PAGE_ITEMS: usize = 10_000;
const PAGE_BYTES: usize = 1 << 20;

/// Takes one page of items, and says whether more follow.
pub(super) fn page<T>(
    mut items: impl Iterator<Item = T>,
    most: usize,
    size: impl Fn(&T) -> usize,
) -> (Vec<T>, bool) {
    (fill(&mut items, most, size), items.next().is_some())
}

fn fill<T>(items: &mut impl Iterator<Item = T>, most: usize, size: impl Fn(&T) -> usize) -> Vec<T> {
    let (mut page, mut bytes) = (Vec::new(), 0);
    while page.len() < most
        && bytes < PAGE_BYTES
        && let Some(item) = items.next()
    {
        bytes += size(&item);
        page.push(item);
    }
    page
}

/// All the items, a page at a time.
pub(super) fn pages<T>(
    items: impl Iterator<Item = T>,
    size: impl Fn(&T) -> usize,
) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.fuse();
    std::iter::from_fn(move || Some(fill(&mut items, PAGE_ITEMS, &size)).filter(|page| !page.is_empty()))
}

/// One page of items, and the `next` that leads to the following page.
pub(super) fn page_by<T: Message>(
    items: impl Iterator<Item = T>,
    key: fn(&T) -> &String,
) -> (Vec<T>, String) {
    let (items, more) = page(items, PAGE_ITEMS, Message::encoded_len);
    let next = items.last().filter(|_| more).map(key).cloned().unwrap_or_default();
    (items, next)
}

/// One page of names, and the `next` that leads to the following page.
pub(super) fn page_of_names(names: impl Iterator<Item = String>, most: usize) -> (Vec<String>, String) {
    let (names, more) = page(names, most, String::len);
    let next = names.last().filter(|_| more).cloned().unwrap_or_default();
    (names, next)
}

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
    Ok(line::fence(Path::parse(&fence.path)?, Zxid(fence.token)))
}

pub(super) fn fenced(by: Option<v1::Fence>, mut plan: Plan) -> Result<Plan, Error> {
    if let Some(by) = by {
        plan.insert(0, fence(by)?);
    }
    Ok(plan)
}

pub(super) fn claimant(claimant: oversight::Claimant) -> v1::Claimant {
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
