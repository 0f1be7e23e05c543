use latchd_core::{Data, Error, Event, EventKind, Node, Path, Stat, Topic, TreeView, Zxid};
use latchd_proto::v1::event::Kind;
use latchd_proto::v1::{self, WatchOnceRequest, WatchOnceResponse, WatchRequest, WatchResponse};
use prost::Message;

use crate::grpc::convert;
use crate::grpc::feed::{Change, Feed, Start, Variant};
use crate::grpc::paging::{self, PAGE_ITEMS};
use crate::grpc::payload::{Encoded, Value, WithField};
use crate::grpc::routes::Routes;

/// Under the 4 MiB that a generated stub takes by default.
const ONE_SHOT_CHILDREN_BYTES: usize = 3 << 20;

pub(super) fn add(routes: &mut Routes) {
    routes.feed(|_, request: WatchRequest| Ok(Watch { path: Path::parse(&request.path)?, request }));
    routes.feed(|_, WatchOnceRequest { path, children }| {
        Ok(WatchOnce { path: Path::parse(&path)?, children, fired: false })
    });
}

fn event(kind: Kind, path: &Path, data: &Data, stat: Stat) -> v1::Event {
    let stat = (kind != Kind::Deleted).then(|| convert::stat(stat));
    v1::Event { kind: kind.into(), path: path.to_string(), data: data.get().map(<[u8]>::to_vec), stat }
}

fn kind_of(change: &Event) -> Kind {
    match change.kind {
        EventKind::Created => Kind::Created,
        EventKind::DataChanged | EventKind::AclChanged | EventKind::RecipeStateChanged => Kind::Changed,
        EventKind::Deleted => Kind::Deleted,
    }
}

struct Watch {
    path: Path,
    request: WatchRequest,
}

impl Feed for Watch {
    type Item = WatchResponse;

    fn topics(&self) -> Vec<Topic> {
        vec![if self.request.recursive {
            Topic::Subtree(self.path.clone())
        } else {
            Topic::Node(self.path.clone())
        }]
    }

    fn variant(&self) -> Option<Variant> {
        let WatchRequest { recursive, changes_only, .. } = self.request;
        Some(Variant(self.path.clone(), format!("tree {recursive} {changes_only}")))
    }

    fn weight(&self, tree: TreeView<'_>) -> usize {
        let below = tree.walk(&self.path, "").ok().filter(|_| self.request.recursive).into_iter().flatten();
        paging::weight(tree.read(&self.path).into_iter().chain(below.map(|(_, node)| node)))
    }

    fn resume_after(&self) -> Option<Zxid> {
        (self.request.after_zxid != 0).then_some(Zxid(self.request.after_zxid))
    }

    fn caught_up(&self) -> Option<WatchResponse> {
        Some(WatchResponse::default())
    }

    fn missed(&mut self, tree: TreeView<'_>, zxid: Zxid) -> Result<Option<Vec<WatchResponse>>, Error> {
        // Events carry the ACL of their time, so the present one is checked here.
        let unchanged = tree.find(&self.path)?.is_some_and(|node| node.mzxid <= zxid && node.aversion.0 == 0);
        Ok((unchanged && !self.request.recursive).then(Vec::new))
    }

    fn page(&mut self, tree: TreeView<'_>, start: &Start) -> Result<(WatchResponse, Option<String>), Error> {
        let top = tree.find(&self.path)?;
        if *start == Start::New && self.request.changes_only {
            return Ok((WatchResponse::default(), None));
        }
        let after = start.after();
        let own = top.filter(|_| after.is_none()).map(|node| (self.path.clone(), node));
        let below = (top.is_some() && self.request.recursive)
            .then(|| tree.walk(&self.path, after.unwrap_or_default()));
        let readable = own
            .into_iter()
            .chain(below.transpose()?.into_iter().flatten())
            .filter(|(_, node)| tree.may_read(node));
        let size = |(path, node): &(Path, &Node)| 100 + path.as_str().len() + node.data.bytes().len();
        let (nodes, more) = paging::page(readable, PAGE_ITEMS, size);
        let next =
            nodes.last().filter(|_| more).and_then(|(path, _)| path.below(&self.path)).map(str::to_owned);
        let events =
            nodes.iter().map(|(path, node)| event(Kind::Created, path, &node.data, node.stat())).collect();
        Ok((WatchResponse { reset: after.is_none(), events, zxid: 0 }, next))
    }

    fn changed(
        &mut self,
        tree: TreeView<'_>,
        Change { events: changes, .. }: Change<'_>,
    ) -> Result<impl IntoIterator<Item = WatchResponse>, Error> {
        // Silence would pass for "nothing has changed".
        if let Some(own) = changes.iter().find(|change| change.path == self.path) {
            tree.require_read(own)?;
        }
        let visible = changes.iter().filter(move |change| {
            change.kind != EventKind::RecipeStateChanged
                && tree.allows_read(&change.acl)
                && (change.path == self.path || tree.allows_read(&change.parent_acl))
        });
        let pages = paging::pages(
            visible.map(|change| event(kind_of(change), &change.path, &change.data, change.stat)),
            v1::Event::encoded_len,
        );
        Ok(pages.map(|events| WatchResponse { events, ..Default::default() }))
    }

    fn seal(zxid: Zxid) -> Option<WatchResponse> {
        Some(WatchResponse { zxid: zxid.0, ..Default::default() })
    }
}

struct WatchOnce {
    path: Path,
    children: bool,
    fired: bool,
}

impl WatchOnce {
    /// `data` is the event's, which is not copied.
    fn fire(&mut self, event: v1::Event, data: &Data) -> Encoded {
        const EVENT: u32 = 4;
        const EVENT_DATA: u32 = 3;
        self.fired = true;
        let event = WithField::new(event, EVENT_DATA, Value::of(data));
        Encoded::of(&WithField::new(WatchOnceResponse::default(), EVENT, Some(event)))
    }

    fn fire_bare(&mut self, kind: Kind) -> Encoded {
        self.fire(
            v1::Event { kind: kind.into(), path: self.path.to_string(), ..Default::default() },
            &Data::NULL,
        )
    }
}

impl Feed for WatchOnce {
    type Item = Encoded;

    fn topics(&self) -> Vec<Topic> {
        let children = self.children.then(|| Topic::Children(self.path.clone()));
        children.into_iter().chain([Topic::Node(self.path.clone())]).collect()
    }

    /// A node that is there shows whether it has changed. For one that is not, only events can tell.
    fn missed(&mut self, tree: TreeView<'_>, zxid: Zxid) -> Result<Option<Vec<Encoded>>, Error> {
        let Some(node) = tree.find(&self.path)? else { return Ok(None) };
        let missed = match self.children {
            true => (node.pzxid() > zxid).then(|| self.fire_bare(Kind::ChildrenChanged)),
            false => {
                let kind = if node.czxid > zxid { Kind::Created } else { Kind::Changed };
                (node.mzxid > zxid)
                    .then(|| self.fire(event(kind, &self.path, &Data::NULL, node.stat()), &node.data))
            }
        };
        Ok(Some(missed.into_iter().collect()))
    }

    fn weight(&self, tree: TreeView<'_>) -> usize {
        tree.read(&self.path).ok().filter(|_| self.children).map_or(0, |node| node.child_count() / 4)
    }

    fn page(&mut self, tree: TreeView<'_>, start: &Start) -> Result<(Encoded, Option<String>), Error> {
        if *start == Start::AfterGap {
            // Nothing says what it was. A spare event costs a look, and a missing one a hang.
            let kind = match tree.find(&self.path)? {
                None => Kind::Deleted,
                Some(_) if self.children => Kind::ChildrenChanged,
                Some(node) => {
                    let changed = event(Kind::Changed, &self.path, &Data::NULL, node.stat());
                    return Ok((self.fire(changed, &node.data), None));
                }
            };
            return Ok((self.fire_bare(kind), None));
        }
        let node = if self.children { Some(tree.read(&self.path)?) } else { tree.find(&self.path)? };
        let names =
            || node.filter(|_| self.children).into_iter().flat_map(Node::children).map(|(name, _)| name);
        let what = "the list of children, which List gives in pages and Watch as a stream,";
        Error::check_size(what, names().map(|name| name.len() + 2).sum(), ONE_SHOT_CHILDREN_BYTES)?;
        const DATA: u32 = 1;
        let stat = node.map(|node| convert::stat(node.stat()));
        let response = WatchOnceResponse {
            stat,
            children: names().map(ToString::to_string).collect(),
            ..Default::default()
        };
        Ok((Encoded::of(&WithField::new(response, DATA, node.and_then(|node| Value::of(&node.data)))), None))
    }

    fn changed(
        &mut self,
        tree: TreeView<'_>,
        Change { events: changes, .. }: Change<'_>,
    ) -> Result<impl IntoIterator<Item = Encoded>, Error> {
        for change in changes.iter().filter(|_| !self.fired) {
            if change.path != self.path {
                tree.find(&self.path)?;
                return Ok(Some(self.fire_bare(Kind::ChildrenChanged)));
            }
            tree.require_read(change)?;
            if change.kind == EventKind::Deleted
                || (matches!(change.kind, EventKind::Created | EventKind::DataChanged) && !self.children)
            {
                return Ok(Some(
                    self.fire(event(kind_of(change), &change.path, &Data::NULL, change.stat), &change.data),
                ));
            }
        }
        Ok(None)
    }

    fn is_over(&self) -> bool {
        self.fired
    }
}
