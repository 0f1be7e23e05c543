//! What `latchd export` reads of a node beside its data, and how `latchd import` puts it back.

use latchd_core::{Data, Error, Guard, Lifetime, Node, NodeKind, Path, Permissions, Version};
use latchd_proto::v1::{self, ImportNode, NodeDetails};
use latchd_recipes::import::Import;
use latchd_recipes::{Plan, queue};

use crate::grpc::call::Call;
use crate::grpc::convert;

pub(super) fn details(path: &Path, node: &Node) -> NodeDetails {
    let (lifetime, ttl_ms, due_ms) = match (node.lifetime(), node.kind()) {
        (Lifetime::Ephemeral(_), _) | (_, NodeKind::LockDelay(_) | NodeKind::BarrierReady) => {
            (v1::Lifetime::Ephemeral, 0, None)
        }
        (Lifetime::Ttl(ms), NodeKind::DelayedItem | NodeKind::TakenItem) => {
            (v1::Lifetime::Persistent, 0, Some(node.mtime.saturating_add_unsigned(ms)))
        }
        (_, NodeKind::DelayedItem | NodeKind::TakenItem) => (v1::Lifetime::Persistent, 0, Some(node.mtime)),
        (Lifetime::Ttl(ms), _) => (v1::Lifetime::Ttl, ms, None),
        (Lifetime::Container, _) => (v1::Lifetime::Container, 0, None),
        (Lifetime::Persistent, _) => (v1::Lifetime::Persistent, 0, None),
    };
    NodeDetails {
        lifetime: lifetime.into(),
        ttl_ms,
        due_ms: due_ms.or(queue::kind_by_path(path).map(|_| 0)),
        next_sequence: node.next_sequence(),
        revision: node.keeps_history().then_some(node.version.0),
        guarded: node.guard() != Permissions::NONE,
        folder: node.is_folder(),
    }
}

pub(super) fn import(call: &Call<'_>, request: ImportNode) -> Result<Plan, Error> {
    let details = request.details.unwrap_or_default();
    let import = Import {
        path: Path::parse(&request.path)?,
        data: Data::new(request.data.as_deref())?,
        acl: convert::acl_or_open(&request.acl, call.caller())?,
        lifetime: match details.lifetime() {
            v1::Lifetime::Persistent => Lifetime::Persistent,
            v1::Lifetime::Container => Lifetime::Container,
            v1::Lifetime::Ttl => Lifetime::Ttl(details.ttl_ms),
            v1::Lifetime::Ephemeral => {
                return Err(Error::BadArgument("an ephemeral node cannot be imported".into()));
            }
        },
        is_ready: details.due_ms == Some(0),
        delay_ms: details.due_ms().saturating_sub(call.channel.link.wall_clock_ms()).try_into().unwrap_or(0),
        next_sequence: details.next_sequence,
        revision: details.revision.map(Version),
        guard: details.folder.then_some(Guard::Folder).or(details.guarded.then_some(Guard::Recipe)),
    };
    if request.overwrite {
        return Ok(import.overwrite());
    }
    let parents = if request.parents { import.parents() } else { Plan::new() };
    Ok(parents.into_iter().chain(import.create()).collect())
}
