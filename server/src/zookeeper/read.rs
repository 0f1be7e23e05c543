//! Answers the requests that change nothing in the tree.

use bytes::BufMut;
use latchd_core::{Caller, Node, Path, SessionId, State, TreeView};
use latchd_replica::StateView;

use super::jute::Writer;
use super::op::{Code, Op};
use super::outbox::REPLY_BYTES;
use super::reply::{put_multi_end, put_part_error, put_part_header, put_stat};
use super::request::Read;
use super::watches::{ConnectionWatches, Modes};
use crate::access::name_of;
use crate::share::LARGE;

/// A name takes far less to copy than an item of other replies takes to build.
const NAMES_PER_WEIGHT: usize = 16;
const BYTES_PER_WEIGHT: usize = 1024;

pub(super) struct Reading<'a> {
    pub state: &'a State,
    pub caller: &'a Caller,
    /// `None` in read-only mode, where the client has not proved its session.
    pub session: Option<SessionId>,
}

impl<'a> Reading<'a> {
    fn tree(&self) -> TreeView<'a> {
        self.state.view(self.caller)
    }

    /// About how long the answer takes, as the background threads count that.
    pub fn weight(&self, read: &Read) -> usize {
        let node = |path| self.tree().read(path).ok();
        match read {
            Read::Node { op: Op::GetChildren | Op::GetChildren2, path, .. } => node(path).map_or(0, |node| {
                let count = node.child_count();
                let name = (count > NAMES_PER_WEIGHT)
                    .then(|| node.children().next())
                    .flatten()
                    .map_or(0, |(name, _)| name.len());
                (count / NAMES_PER_WEIGHT).max(count * name / BYTES_PER_WEIGHT)
            }),
            Read::Node { op: Op::GetAllChildrenNumber, path, .. } => {
                node(path).map_or(0, |node| (node.descendant_count() / NAMES_PER_WEIGHT).min(2 * LARGE))
            }
            Read::Multi(parts) if parts.len() > LARGE => parts.len(),
            Read::Multi(parts) => {
                let data = |part: &Read| match part {
                    Read::Node { op: Op::GetData, path, .. } => {
                        self.tree().read(path).map_or(0, |node| node.data.bytes().len())
                    }
                    _ => 0,
                };
                parts.iter().map(|(_, part)| self.weight(part) + data(part) / BYTES_PER_WEIGHT).sum()
            }
            Read::Ephemerals { .. } => {
                self.session.map_or(0, |session| self.state.resource_count(session)) / NAMES_PER_WEIGHT
            }
            Read::SetWatches(watched) => watched.len(),
            _ => 0,
        }
    }

    /// What the request does to the connection's watches, other than restoring them. It comes before the answer.
    pub fn watch(
        &self,
        view: &StateView<'_>,
        read: &Read,
        watches: &mut ConnectionWatches,
    ) -> Result<(), Code> {
        match read {
            Read::Node { op, path, watch: true } => {
                let modes =
                    if matches!(op, Op::Exists | Op::GetData) { Modes::DATA } else { Modes::CHILDREN };
                match self.tree().find(path) {
                    Ok(node) if node.is_some() || *op == Op::Exists => watches.add(view, path, modes),
                    _ => Ok(()),
                }
            }
            Read::AddWatch(path, modes) => watches.add(view, path, *modes),
            Read::CheckWatches(path, modes) | Read::RemoveWatches(path, modes)
                if !watches.has(path.as_str(), *modes) =>
            {
                Err(Code::NoWatcher)
            }
            Read::RemoveWatches(path, modes) => {
                watches.remove(path.as_str(), *modes);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub fn answer(&self, read: &Read, out: &mut Vec<u8>) -> Result<(), Code> {
        match read {
            Read::Node { op, path, .. } => self.node(*op, path, out)?,
            Read::Multi(parts) => self.multi(parts, out)?,
            Read::Ephemerals { prefix } => {
                let owned = self
                    .session
                    .into_iter()
                    .flat_map(|session| self.state.ephemerals(session))
                    .map(Path::as_str);
                out.put_list(
                    owned.filter(|path| prefix.trim().is_empty() || path.starts_with(prefix)),
                    Writer::put_text,
                );
            }
            Read::WhoAmI => self.who_am_i(out),
            Read::AddWatch(..) => out.put_i32(Code::Ok as i32),
            Read::CheckWatches(..) | Read::RemoveWatches(..) | Read::SetWatches(_) | Read::Done => {}
            Read::Synced(path) => out.put_text(path),
            Read::Refused(code) => return Err(*code),
        }
        Ok(())
    }

    fn node(&self, op: Op, path: &Path, out: &mut Vec<u8>) -> Result<(), Code> {
        if op == Op::GetAcl {
            let (entries, stat) = self.tree().acl(path)?;
            out.put_list(entries, |out, entry| {
                out.put_i32(entry.permissions.0.into());
                out.put_text(entry.identity.scheme());
                out.put_text(entry.identity.id());
            });
            put_stat(out, &stat);
            return Ok(());
        }
        let node = self.tree().read(path)?;
        match op {
            Op::GetData => out.put_buffer(node.data.get()),
            // Clients sort a lock's claims each time that they look, which is quickest when they are in order.
            Op::GetChildren | Op::GetChildren2 if node.wait_queue().len() == node.child_count() => {
                out.put_list(node.wait_queue().names(), |out, name| out.put_text(name))
            }
            Op::GetChildren | Op::GetChildren2 => {
                out.put_list(node.children(), |out, (name, _)| out.put_text(name))
            }
            Op::GetAllChildrenNumber => {
                out.put_i32(descendants(self.tree(), node).try_into().unwrap_or(i32::MAX))
            }
            _ => {}
        }
        if matches!(op, Op::Exists | Op::GetData | Op::GetChildren2) {
            put_stat(out, &node.stat());
        }
        Ok(())
    }

    /// Each part fails by itself.
    fn multi(&self, parts: &[(Op, Read)], out: &mut Vec<u8>) -> Result<(), Code> {
        let start = out.len();
        for (op, read) in parts {
            let part = out.len();
            if part - start > REPLY_BYTES {
                return Err(Code::BadArguments);
            }
            put_part_header(out, *op, Code::Ok);
            if let Err(code) = self.answer(read, out) {
                out.truncate(part);
                put_part_error(out, code);
            }
        }
        put_multi_end(out);
        Ok(())
    }

    fn who_am_i(&self, out: &mut Vec<u8>) {
        let address = self.caller.address.map(|address| address.to_string());
        let logins = self.caller.identities.iter().map(|identity| (identity.scheme(), name_of(identity)));
        let all = address
            .iter()
            .map(|address| ("ip", &**address))
            .chain(self.caller.is_super.then_some(("super", "")));
        out.put_list(all.chain(logins), |out, (scheme, user)| {
            out.put_text(scheme);
            out.put_text(user);
        });
    }
}

/// It does not look below a node that the caller may not read.
fn descendants(tree: TreeView<'_>, node: &Node) -> usize {
    let readable = node.children().filter(|(_, child)| child.child_count() > 0 && tree.may_read(child));
    node.child_count() + readable.map(|(_, child)| descendants(tree, child)).sum::<usize>()
}
