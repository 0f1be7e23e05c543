//! What a service's node keeps about its instances.

use std::net::IpAddr;
use std::ops::Bound;

use triomphe::Arc;

use super::addresses::{AddressKind, Addresses};
use super::instance::{Decoded, Instance, Metadata};
use super::labels::Labels;
use super::load::InstanceLoad;
use super::names::ServiceNames;
use super::pool::{Pool, Rank};
use crate::tree::{Event, Extension, Node, Tree};
use crate::types::{Acl, Caller, ClusterVersion, Data, Name, Path, Permissions, SmallMap, heap};

pub(super) const ROOT: &str = "/services";

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub instance: Arc<Instance>,
    pub load: InstanceLoad,
    /// It is neither disabled nor empty.
    is_fit: bool,
}

impl Entry {
    pub fn fit(&self) -> Option<&Instance> {
        self.is_fit.then_some(&*self.instance)
    }

    fn heap_size(&self, id: &str) -> usize {
        heap::text(id) + heap::allocation(size_of::<(usize, Instance)>()) + self.instance.heap_size()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Service {
    pub(super) entries: SmallMap<Name, Entry>,
    pub(super) labels: Labels,
    /// Of the instances that are not disabled, and that anyone may read.
    addresses: Addresses,
    pub(super) pool: Pool,
    /// Snapshots have its loads from the first pick, weight or report on.
    pub(super) is_balanced: bool,
    unhealthy: usize,
    entries_size: usize,
    /// Empty between steps. The tree cannot say what a value means, but the step that writes it may.
    unindexed: Vec<Written>,
}

#[derive(Clone, Debug)]
struct Written {
    id: Name,
    data: Data,
    acl: Acl,
}

/// Whose picks a newcomer starts level with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    OfService,
    OfZone,
}

/// It parses only what the log does not have decoded: snapshots, imports, and entries of cluster version 1.
fn instance_in(data: &Data, known: Option<Decoded<'_>>) -> Arc<Instance> {
    let known = known.filter(|known| known.data == data);
    Arc::new(known.map_or_else(|| Instance::decode(data), |known| known.instance.clone()))
}

impl Service {
    /// `loads` are those of the node's first children.
    pub fn of(node: &Node, loads: Vec<InstanceLoad>, known: Option<Decoded<'_>>) -> Self {
        let mut service = Self { is_balanced: !loads.is_empty(), ..Self::default() };
        let loads = loads.into_iter().chain(std::iter::repeat(InstanceLoad::default()));
        for ((id, child), load) in node.children().zip(loads) {
            service.add(id.into(), instance_in(&child.data, known), &child.data, &child.acl, load);
        }
        service
    }

    pub fn stored_load(&self, id: &str) -> Option<InstanceLoad> {
        Some(self.entries.get(id).filter(|_| self.is_balanced)?.load)
    }

    fn index_written(&mut self, known: Option<Decoded<'_>>, level: Level) {
        for Written { id, data, acl } in std::mem::take(&mut self.unindexed) {
            self.put(id, instance_in(&data, known), &data, &acl, level);
        }
    }

    /// A newcomer starts level with the next in turn, or it would win every tie for a long time.
    fn put(&mut self, id: Name, instance: Arc<Instance>, data: &Data, acl: &Acl, level: Level) {
        let newcomer = InstanceLoad { parked: true, ..InstanceLoad::default() };
        let mut load = self.remove(&id).map_or(newcomer, |(load, _)| load);
        if std::mem::take(&mut load.parked) {
            load.picks = self.pool.level(instance.zone().filter(|_| level == Level::OfZone));
        }
        self.add(id, instance, data, acl, load);
    }

    fn add(&mut self, id: Name, instance: Arc<Instance>, data: &Data, acl: &Acl, load: InstanceLoad) {
        self.labels.add(&id, &instance);
        self.unhealthy += usize::from(instance.is_unhealthy());
        let is_fit = !instance.is_disabled && !data.bytes().is_empty();
        if is_fit && acl.allows(&Caller::default(), Permissions::READ) {
            self.addresses.add(&id, &instance);
        }
        let entry = Entry { instance, load, is_fit };
        if !load.parked {
            self.pool.add(&(load, id.clone()), entry.fit());
        }
        self.entries_size += entry.heap_size(&id);
        self.entries.insert(id, entry);
    }

    fn remove(&mut self, id: &str) -> Option<Rank> {
        let (id, entry) = self.entries.remove_entry(id)?;
        self.entries_size -= entry.heap_size(&id);
        self.unhealthy -= usize::from(entry.instance.is_unhealthy());
        self.labels.remove(&id, &entry.instance);
        self.addresses.remove(&id, &entry.instance);
        Some((entry.load, id)).inspect(|rank| self.pool.remove(rank, entry.fit()))
    }

    pub(super) fn change_load(&mut self, id: &str, change: impl FnOnce(&mut InstanceLoad)) {
        self.is_balanced = true;
        let Some((id, entry)) = self.entries.get_key_value_mut(id) else { return };
        self.pool.remove(&(entry.load, id.clone()), entry.fit());
        change(&mut entry.load);
        if !entry.load.parked {
            self.pool.add(&(entry.load, id.clone()), entry.fit());
        }
    }
}

impl Extension for Service {
    fn heap_size(&self) -> usize {
        let indexes = self.labels.heap_size() + self.addresses.heap_size() + self.pool.heap_size();
        self.entries.heap_size() + self.entries_size + indexes
    }

    fn child_added(&mut self, id: &str, data: &Data, acl: &Acl) {
        self.unindexed.push(Written { id: id.into(), data: data.clone(), acl: acl.clone() });
    }

    fn child_changed(&mut self, id: &str, data: &Data, acl: &Acl, has_new_data: bool) {
        self.index_written(None, Level::OfService);
        match self.entries.get(id).filter(|_| !has_new_data) {
            Some(entry) => self.put(id.into(), entry.instance.clone(), data, acl, Level::OfService),
            None => self.child_added(id, data, acl),
        }
    }

    fn child_removed(&mut self, id: &str) {
        self.index_written(None, Level::OfService);
        self.remove(id);
    }

    fn is_about_children(&self) -> bool {
        true
    }
}

/// Changes the index of a node that has children, building it first if need be.
pub(super) fn change_service<T>(tree: &mut Tree, path: &str, change: impl FnOnce(&mut Service) -> T) -> T {
    let version = tree.version;
    tree.adjust(path, |node| change(current_index(node, None, version)))
}

fn current_index<'a>(
    node: &'a mut Node,
    known: Option<Decoded<'_>>,
    version: ClusterVersion,
) -> &'a mut Service {
    let built = node.extension::<Service>().is_none().then(|| Service::of(node, Vec::new(), known));
    let service = node.rare_mut().extensions.get_or_insert_with(|| built.unwrap_or_default());
    service
        .index_written(known, if version >= ClusterVersion::V2 { Level::OfZone } else { Level::OfService });
    service
}

/// Whether the children of this node are instances.
pub(crate) fn is_service(path: &str) -> bool {
    path.rsplit_once('/').is_some_and(|(above, _)| above == ROOT)
}

/// What it costs to index an instance of this size, if the node is below the services.
pub(crate) fn cost_of_indexing(path: &str, bytes: usize) -> usize {
    if path.starts_with(ROOT) { bytes / 64 } else { 0 }
}

/// Comes after each step and each command, with its events. `known` is a value that it has written.
pub(crate) fn index_services(tree: &mut Tree, events: &[Event], known: Option<Decoded<'_>>) {
    let paths = events.iter().map(|event| &event.path).filter(|path| path.as_str().starts_with(ROOT));
    paths.filter_map(Path::split).for_each(|(parent, _)| index(tree, parent, known));
}

pub(crate) fn index_all_services(tree: &mut Tree) {
    let services = tree.get(ROOT).into_iter().flat_map(Node::children);
    let paths: Vec<_> = services.map(|(name, _)| Path(ROOT.into()).child(name)).collect();
    paths.iter().map(Path::as_str).chain([ROOT]).for_each(|path| index(tree, path, None));
}

/// A service gets its index with its first instance, and `/services` its own with its first service.
fn index(tree: &mut Tree, path: &str, known: Option<Decoded<'_>>) {
    let Some(node) = tree.get(path).filter(|node| node.child_count() > 0) else { return };
    if path == ROOT && node.extension::<ServiceNames>().is_none() {
        tree.adjust(path, |root| *root.extension_mut() = ServiceNames::of(root));
    } else if is_service(path)
        && node.extension::<Service>().is_none_or(|service| !service.unindexed.is_empty())
    {
        let version = tree.version;
        tree.adjust(path, |node| _ = current_index(node, known, version));
    }
}

/// These are for a service's node. They check no ACL unless they say so.
impl Node {
    /// In order after `after`, the ids of all instances that have this metadata, among few that do not.
    pub fn instance_candidates<'a>(
        &'a self,
        wanted: &Metadata,
        after: &str,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        let all = wanted.is_empty().then(|| self.children_from(Bound::Excluded(after)).map(|(id, _)| id));
        let some = self.extension::<Service>().map(|service| service.labels.candidates(wanted, after));
        all.into_iter().flatten().chain(some.into_iter().flatten().map(Name::as_str))
    }

    pub fn instance(&self, id: &str) -> Option<(&Instance, InstanceLoad)> {
        self.extension::<Service>()?.entries.get(id).map(|entry| (&*entry.instance, entry.load))
    }

    pub fn unhealthy_instances(&self) -> usize {
        self.extension::<Service>().map_or(0, |service| service.unhealthy)
    }

    /// One for each distinct address, of the instances that are not disabled and that anyone may read. A
    /// random `start` gives a random first few. With a zone, whose case is ignored, only those in it.
    pub fn public_instances<'a>(
        &'a self,
        zone: Option<&str>,
        kind: AddressKind,
        start: u64,
    ) -> impl Iterator<Item = &'a Instance> + use<'a> {
        let found = self.extension::<Service>().map(|service| service.addresses.from(zone, kind, start));
        let ids = found.into_iter().flatten();
        ids.filter_map(|id| Some(self.instance(id)?.0))
    }

    pub fn has_public_instance_at(&self, ip: IpAddr) -> bool {
        self.extension::<Service>().is_some_and(|service| service.addresses.has(ip))
    }
}
