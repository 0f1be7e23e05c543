//! What xDS shows of one node's children at one moment, with the ACLs that decide who sees which.

use std::collections::BTreeSet;
use std::sync::Arc;

use envoy_types::util::pack_any;
use foldhash::HashMap;
use latchd_core::{Acl, Caller, Node, Path, Permissions, State, Zxid};
use latchd_recipes::registry::{self, Metadata};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::cache::{CacheRoom, Encoding, Reservation};
use super::endpoints::{self, Endpoint};
use super::resources;
use crate::grpc::paging;
use crate::share::Share;

/// About what a variant takes beside its encoding and its verdicts.
const VARIANT_BYTES: usize = 512;

/// Each child with the position of its ACL.
#[derive(PartialEq, Eq)]
enum Children {
    Services(Vec<(String, usize)>),
    Endpoints(Vec<(Endpoint, usize)>),
}

/// All that an encoding depends on beside its snapshot.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Variant {
    /// Whether the caller may read, for each ACL.
    verdicts: Vec<bool>,
    /// The caller's zone, if the service has that.
    zone: Option<String>,
}

type Cached = Arc<OnceCell<(Encoding, Option<Reservation>)>>;

pub(super) struct Snapshot {
    pub path: Path,
    pub zxid: Zxid,
    /// Each once, beginning with the node's own.
    acls: Vec<Acl>,
    acl_entries: usize,
    children: Children,
    zones: BTreeSet<String>,
    encodings: Mutex<HashMap<Variant, Cached>>,
    room: Arc<CacheRoom>,
}

/// A snapshot as one caller is sent it.
pub(super) struct Shown {
    pub encoding: Encoding,
    /// It is empty because the caller may not read the node.
    pub is_denied: bool,
}

impl Snapshot {
    /// About how many items `read` goes through.
    pub fn weight_to_read(state: &State, path: &Path) -> usize {
        state.view(&Caller::SERVER).read(path).map_or(0, paging::weight_of_children)
    }

    /// `path` is a service's, or the root of all services. It need not exist.
    pub fn read(state: &State, path: Path, room: Arc<CacheRoom>) -> Self {
        let server = Caller::SERVER;
        let tree = state.view(&server);
        let node = tree.read(&path).ok();
        let mut acls = vec![node.map_or(Acl::OPEN, |node| node.acl.clone())];
        // The tree has one copy of each ACL, so their addresses tell them apart.
        let mut positions = HashMap::default();
        let mut acl_of = |name: &str| {
            let Node { acl, .. } = node?.child(name)?;
            Some(*positions.entry(acl.entries().as_ptr()).or_insert_with(|| {
                acls.push(acl.clone());
                acls.len() - 1
            }))
        };
        let mut zones = BTreeSet::new();
        let children = if path == registry::root() {
            let names = registry::services(tree, "").into_iter().flatten();
            Children::Services(names.filter_map(|name| Some((name.to_owned(), acl_of(name)?))).collect())
        } else {
            let instances = registry::instances(tree, &path, const { &Metadata::new() }, "");
            let endpoints = instances.into_iter().flatten().filter_map(|(found, _)| {
                let acl = acl_of(&found.instance.id)?;
                let endpoint = Endpoint::of(found.instance)?;
                zones.insert(endpoint.zone.clone());
                Some((endpoint, acl))
            });
            Children::Endpoints(endpoints.collect())
        };
        zones.remove("");
        let acl_entries = acls.iter().map(|acl| acl.entries().len()).sum();
        let encodings = Mutex::default();
        Self { path, zxid: state.zxid(), acls, acl_entries, children, zones, encodings, room }
    }

    pub fn child_count(&self) -> usize {
        match &self.children {
            Children::Services(services) => services.len(),
            Children::Endpoints(endpoints) => endpoints.len(),
        }
    }

    pub fn shows_the_same_as(&self, other: &Self) -> bool {
        self.children == other.children && self.acls == other.acls
    }

    /// Of all who ask for one variant, the first encodes it, and the others wait for that.
    pub async fn show(self: &Arc<Self>, caller: &Arc<Caller>, zone: &str, share: &Share) -> Shown {
        let (snapshot, caller) = (self.clone(), caller.clone());
        let judge = move || snapshot.acls.iter().map(|acl| acl.allows(&caller, Permissions::READ)).collect();
        let verdicts: Vec<bool> = share.by_weight(self.acl_entries, judge).await;
        let is_denied = !verdicts[0];
        let variant = Variant { verdicts, zone: self.zones.get(zone).cloned() };

        let cached = self.encodings.lock().entry(variant.clone()).or_default().clone();
        let (snapshot, wanted) = (self.clone(), variant.clone());
        let encode = move || {
            let encoding = snapshot.encode(&wanted);
            let bytes = VARIANT_BYTES + wanted.verdicts.len() + encoding.bytes.len();
            (encoding, snapshot.room.reserve(bytes))
        };
        let (encoding, reservation) =
            cached.get_or_init(|| share.by_weight(self.child_count(), encode)).await;
        if reservation.is_none() {
            self.encodings.lock().remove(&variant);
        }
        Shown { encoding: encoding.clone(), is_denied }
    }

    fn encode(&self, Variant { verdicts, zone }: &Variant) -> Encoding {
        Encoding::of(match &self.children {
            Children::Services(services) => {
                readable(services, verdicts).map(|service| resources::cluster(service)).collect()
            }
            Children::Endpoints(all) => {
                vec![pack_any(endpoints::assignment(
                    self.path.name(),
                    readable(all, verdicts),
                    zone.as_deref(),
                ))]
            }
        })
    }
}

fn readable<'a, T>(children: &'a [(T, usize)], verdicts: &'a [bool]) -> impl Iterator<Item = &'a T> {
    children.iter().filter(|(_, acl)| verdicts[0] && verdicts[*acl]).map(|(child, _)| child)
}
