//! The size of a semaphore or a double barrier, on which all its users must agree.

use crate::transaction::Transaction;
use crate::tree::{Extension, Node};
use crate::types::{Error, Path, Permissions};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct AgreedSize(pub u32);

impl Extension for AgreedSize {}

impl Node {
    /// The size of the semaphore or double barrier, or 0 if it has none.
    pub fn agreed_size(&self) -> u32 {
        self.extension::<AgreedSize>().map_or(0, |size| size.0)
    }
}

/// The size may change only while nobody uses the node.
pub(crate) fn agree_on_size(
    tx: &mut Transaction<'_>,
    path: Path,
    size: u32,
    is_idle: bool,
) -> Result<(), Error> {
    let present = tx.view().access(&path, Permissions::CREATE)?.agreed_size();
    if present != size {
        if present != 0 && !is_idle {
            return Err(Error::WrongSize { path, present, asked: size });
        }
        tx.prepare_change();
        tx.tree.adjust(path.as_str(), |node| *node.extension_mut() = AgreedSize(size));
    }
    tx.guard_if_protected(&path);
    Ok(())
}
