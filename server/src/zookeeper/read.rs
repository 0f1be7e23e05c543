//! Answers the requests that change nothing in the tree.

use bytes::BufMut;
use latchd_core::{Caller, Node, Path, SessionId, TreeView};
use latchd_replica::Watcher;

use super::jute::Writer;
use super::op::{Code, Op};
use super::outbox::REPLY_BYTES;
use super::reply::{put_multi_end, put_part_error, put_part_header, put_stat};
use super::request::Read;
use super::watches::{Modes, Watching};
use crate::access::name_of;

pub(super) struct Reading<'a, W> {
    pub watching: Watching<'a, W>,
    pub caller: &'a Caller,
    /// `None` in read-only mode, where the client has not proved its session.
    pub session: Option<SessionId>,
}

impl<'a, W: Watcher + 'static> Reading<'a, W> {
    pub fn tree(&self) -> TreeView<'a> {
        self.watching.view.state().view(self.caller)
    }

    pub fn answer(&mut self, read: &Read, out: &mut Vec<u8>) -> Result<(), Code> {
        match read {
            Read::Node { op, path, watch } => {
                let found = self.node(*op, path, out);
                let modes =
                    if matches!(op, Op::Exists | Op::GetData) { Modes::DATA } else { Modes::CHILDREN };
                if *watch && (found.is_ok() || (*op == Op::Exists && found == Err(Code::NoNode))) {
                    self.watching.add(path, modes)?;
                }
                found?;
            }
            Read::Multi(parts) => self.multi(parts, out)?,
            Read::Ephemerals { prefix } => {
                let state = self.watching.view.state();
                let owned =
                    self.session.into_iter().flat_map(|session| state.ephemerals(session)).map(Path::as_str);
                out.put_list(
                    owned.filter(|path| prefix.trim().is_empty() || path.starts_with(prefix)),
                    Writer::put_text,
                );
            }
            Read::WhoAmI => self.who_am_i(out),
            Read::AddWatch(path, modes) => {
                self.watching.add(path, *modes)?;
                out.put_i32(Code::Ok as i32);
            }
            Read::CheckWatches(path, modes) | Read::RemoveWatches(path, modes)
                if !self.watching.has(path.as_str(), *modes) =>
            {
                return Err(Code::NoWatcher);
            }
            Read::RemoveWatches(path, modes) => self.watching.remove(path.as_str(), *modes),
            Read::CheckWatches(..) | Read::SetWatches(_) | Read::Done => {}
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
    fn multi(&mut self, parts: &[(Op, Read)], out: &mut Vec<u8>) -> Result<(), Code> {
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
