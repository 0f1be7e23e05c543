//! Replaces a file in one step, so that a reader or a crash finds all of the old one or all of the new.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Dropping it leaves the old file as it is.
pub struct Replacement {
    pub fresh: NamedTempFile,
    target: PathBuf,
}

impl Replacement {
    /// A link to the file stays a link. A device, a pipe or a socket is refused.
    pub fn begin(file: &Path, mode: u32) -> io::Result<Self> {
        if fs::metadata(file).is_ok_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let target = target_of(file)?;
        let mut builder = tempfile::Builder::new();
        let fresh = builder.prefix(".latchd-").permissions(Permissions::from_mode(mode));
        Ok(Self { fresh: fresh.tempfile_in(folder_of(&target))?, target })
    }

    pub fn commit(self) -> io::Result<()> {
        self.fresh.as_file().sync_all()?;
        self.fresh.persist(&self.target)?;
        sync_folder_of(&self.target)
    }
}

/// A replacement with these contents, and with the mode and the owner that the file has.
pub fn prepare(file: &Path, contents: &[u8]) -> io::Result<Replacement> {
    let before = fs::metadata(file).ok();
    let mut next = Replacement::begin(file, if before.is_some() { 0o600 } else { 0o666 })?;
    if let Some(before) = before {
        // Only root may give a file away, but others may give it to a group of theirs.
        drop(fchown(&next.fresh, None, Some(before.gid())));
        drop(fchown(&next.fresh, Some(before.uid()), None));
        next.fresh.as_file().set_permissions(before.permissions())?;
    }
    next.fresh.write_all(contents)?;
    Ok(next)
}

/// The file that would be replaced, behind any links.
pub fn target_of(file: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(file).or_else(|_| std::path::absolute(file))
}

pub fn sync_folder_of(file: &Path) -> io::Result<()> {
    File::open(folder_of(file))?.sync_all()
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new("/"))
}
