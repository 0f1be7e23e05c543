//! Replaces a file in one step, so that a reader or a crash finds all of the old one or all of the new.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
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
        let target = fs::canonicalize(file).or_else(|_| std::path::absolute(file))?;
        let mut builder = tempfile::Builder::new();
        let fresh = builder.prefix(".latchd-").permissions(Permissions::from_mode(mode));
        Ok(Self { fresh: fresh.tempfile_in(folder_of(&target))?, target })
    }

    pub fn commit(self) -> io::Result<()> {
        self.fresh.as_file().sync_all()?;
        self.fresh.persist(&self.target)?;
        File::open(folder_of(&self.target))?.sync_all()
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new("/"))
}
