//! The file in which a subscriber keeps its last value.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use latchd_proto::v1::CachedConfig;
use prost::Message;

use crate::engine::Engine;
use crate::{Error, ErrorKind, Result, Revision};

pub(super) struct CacheFile {
    path: PathBuf,
    name: String,
    /// What the file has.
    pub kept: Option<Revision>,
}

impl CacheFile {
    /// A file that is missing, damaged or another config's has no value.
    pub fn open(path: &Path, name: &str) -> Result<Self> {
        let refuse = |why: String| {
            Error::rejected(
                ErrorKind::BadArgument,
                format!("cannot keep a value in {}: {why}", path.display()),
            )
        };
        let path = std::path::absolute(path).map_err(|error| refuse(error.to_string()))?;
        if !path.parent().is_some_and(Path::is_dir) || fs::metadata(&path).is_ok_and(|it| !it.is_file()) {
            return Err(refuse("it must be a regular file, in a folder that exists".into()));
        }
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|error| refuse(error.to_string()))?,
        };
        let cached = CachedConfig::decode(&bytes[..]).ok().filter(|cached| cached.name == name);
        Ok(Self { path, name: name.to_owned(), kept: cached.and_then(|cached| cached.revision) })
    }

    /// A failure is only logged, since the subscriber still needs its updates.
    pub fn keep(&mut self, revision: Option<&Revision>, engine: &Engine) {
        if self.kept.as_ref() == revision {
            return;
        }
        let cached = CachedConfig { name: self.name.clone(), revision: revision.cloned() };
        match replace(&self.path, &cached.encode_to_vec()) {
            Ok(file) => {
                self.kept = cached.revision;
                engine.spawn_blocking(move || drop(file.sync_all()));
            }
            Err(error) => tracing::warn!(%error, file = %self.path.display(), "cannot keep a config's value"),
        }
    }
}

/// Only its owner may read the file, since the value may be a secret.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let fresh = path.with_added_extension(format!("{:x}", rand::random::<u64>()));
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(&fresh)?;
    let written = file.write_all(bytes).and_then(|()| fs::rename(&fresh, path));
    written.map(|()| file).inspect_err(|_| drop(fs::remove_file(&fresh)))
}
