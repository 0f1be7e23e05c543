//! What an export keeps of a recipe's node beside its data and ACL, and how that is put back.

use super::config::start_history;
use crate::transaction::{Transaction, guard};
use crate::tree::Effect;
use crate::types::{Error, Path, Permissions, Version, limits};

/// Why deleting a node needs a permission on the node itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// It is a recipe's node, or is reserved for one.
    Recipe,
    /// It is a recipe's folder, whose ACL also follows its parent's.
    Folder,
}

pub(crate) fn set_details(
    tx: &mut Transaction<'_>,
    path: Path,
    next_sequence: u64,
    revision: Option<Version>,
    guard: Option<Guard>,
) -> Result<Effect, Error> {
    // Whoever makes a node may describe it, whatever ACL they give it.
    let is_new = tx.tree.has(&path, tx.zxid);
    if !is_new {
        tx.view().access(&path, Permissions::ADMIN)?;
    }
    if next_sequence > limits::LAST_SEQUENCE {
        return Err(Error::Limit(format!("{next_sequence} is past the last sequence number")));
    }
    tx.prepare_change();
    let stat = tx.tree.adjust(path.as_str(), |node| {
        if next_sequence > node.next_sequence() {
            node.extra_mut().created = next_sequence;
        }
        if let Some(revision) = revision.filter(|_| is_new) {
            start_history(node, revision);
        }
        match guard {
            Some(Guard::Folder) => node.set_guard(guard::FOLDER),
            Some(Guard::Recipe) if node.guard() == Permissions::NONE => node.set_guard(guard::OWNERS),
            _ => {}
        }
        node.stat()
    });
    Ok(if is_new { Effect::Created { stat, path } } else { Effect::None })
}
