//! The state as a sequence of small records, for snapshots and backups.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use triomphe::Arc;

use crate::import::Staged;
use crate::{Acl, Hold, HoldId, Name, Node, Path, Seat, Session, SessionId, State, Zxid};

/// Files hold these by position: add variants at the end. Equal states give equal records.
#[derive(Debug, Serialize, Deserialize)]
pub enum Record<'a> {
    /// Always the first.
    Root {
        zxid: Zxid,
        node: Cow<'a, Node>,
    },
    /// Each parent comes before its children. The root's children have depth 1.
    Node {
        depth: usize,
        name: Name,
        node: Cow<'a, Node>,
        seat: Option<Seat>,
    },
    Session(SessionId, Cow<'a, Session>),
    Hold(SessionId, HoldId, Cow<'a, Hold>),
    /// The nodes so far were this session's unfinished import. The tree's own follow, from their root.
    Staged(SessionId),
}

impl State {
    /// Hands each record in turn to `emit`, and stops at its first error.
    pub fn write_records<E>(&self, mut emit: impl FnMut(&Record<'_>) -> Result<(), E>) -> Result<(), E> {
        if let Some(Staged { session, tree }) = &self.staged {
            emit(&Record::Root { zxid: self.zxid, node: Cow::Borrowed(&tree.root) })?;
            write_children(&tree.root, 1, &mut emit)?;
            emit(&Record::Staged(*session))?;
        }
        emit(&Record::Root { zxid: self.zxid, node: Cow::Borrowed(&self.tree.root) })?;
        write_children(&self.tree.root, 1, &mut emit)?;
        for (id, session) in self.sessions() {
            emit(&Record::Session(id, Cow::Borrowed(session)))?;
        }
        for (session, estate) in &self.tree.estates {
            for (id, hold) in &estate.holds {
                emit(&Record::Hold(*session, *id, Cow::Borrowed(hold)))?;
            }
        }
        Ok(())
    }
}

fn write_children<E>(
    parent: &Node,
    depth: usize,
    emit: &mut impl FnMut(&Record<'_>) -> Result<(), E>,
) -> Result<(), E> {
    parent.children().try_for_each(|(name, node)| {
        let seat = parent.pool().and_then(|pool| pool.seat(name));
        emit(&Record::Node { depth, name: name.clone(), node: Cow::Borrowed(node), seat })?;
        write_children(node, depth + 1, emit)
    })
}

#[derive(Debug, thiserror::Error)]
#[error("a node's record does not follow its parent's")]
pub struct MisplacedRecord;

/// Builds a state from its records.
#[derive(Default)]
pub struct Loader {
    state: State,
    /// The root's children so far.
    top: Siblings,
    /// The nodes, from the root's child down, that may still get children, with those so far.
    open: Vec<(Path, Node, Siblings)>,
}

impl Loader {
    pub fn push(&mut self, record: Record<'_>) -> Result<(), MisplacedRecord> {
        match record {
            Record::Root { zxid, node } => {
                (self.state.zxid, self.state.tree.bytes) = (zxid, node.size(""));
                (self.state.tree.root, self.state.tree.nodes) = (Arc::new(node.into_owned()), 1);
            }
            Record::Node { depth, name, node, seat } => {
                if !(1..=(self.open.len() + 1).min(crate::limits::PATH_DEPTH)).contains(&depth) {
                    return Err(MisplacedRecord);
                }
                self.close_down_to(depth - 1);
                let path = self.open.last().map_or(&Path::ROOT, |(parent, ..)| parent).child(&name);
                if let Some(seat) = seat {
                    self.innermost().0.annex_mut().pool.get_or_insert_default().insert(name, seat);
                }
                self.state.tree.index(&path, &node);
                self.open.push((path, node.into_owned(), Siblings::default()));
            }
            Record::Session(id, session) => drop(self.state.sessions.insert(id, session.into_owned().into())),
            Record::Staged(session) => {
                self.close_all();
                self.state.staged = Some(Staged { session, tree: std::mem::take(&mut self.state.tree) });
            }
            Record::Hold(session, id, hold) => {
                self.close_all();
                self.state.tree.add_hold(session, id, hold.into_owned());
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> State {
        self.close_all();
        self.state
    }

    fn close_all(&mut self) {
        self.close_down_to(0);
        let (root, children) = self.innermost();
        std::mem::take(children).join(root);
    }

    fn close_down_to(&mut self, depth: usize) {
        while self.open.len() > depth
            && let Some((path, mut node, children)) = self.open.pop()
        {
            children.join(&mut node);
            let (parent, siblings) = self.innermost();
            siblings.push(path.name().into(), node, &parent.acl);
        }
    }

    fn innermost(&mut self) -> (&mut Node, &mut Siblings) {
        match self.open.last_mut() {
            Some((_, node, children)) => (node, children),
            None => (Arc::make_mut(&mut self.state.tree.root), &mut self.top),
        }
    }
}

/// Children in order of name. A map that gets them all at once fills its pages, and one that gets them
/// singly leaves each page half empty.
#[derive(Default)]
struct Siblings(Vec<(Name, Arc<Node>)>);

impl Siblings {
    fn push(&mut self, name: Name, mut node: Node, parent_acl: &Acl) {
        node.acl.share_with(self.0.last().map_or(parent_acl, |(_, sibling)| &sibling.acl));
        self.0.push((name, Arc::new(node)));
    }

    fn join(self, parent: &mut Node) {
        if !self.0.is_empty() {
            let annex = parent.annex_mut();
            self.0.iter().for_each(|(name, child)| annex.line.add(name, child));
            annex.children.extend(self.0);
        }
    }
}
