//! An empty file, `.NAME.reload` beside NAME, which exists while a reload is owed.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::io::replacement;

pub struct Marker(PathBuf);

impl Marker {
    /// The dot hides it from patterns such as nginx's `include conf.d/*`.
    pub fn of(file: &Path) -> io::Result<Self> {
        let target = replacement::target_of(file)?;
        let mut name = OsString::from(".");
        name.push(target.file_name().unwrap_or_default());
        name.push(".reload");
        Ok(Self(target.with_file_name(name)))
    }

    pub fn is_set(&self) -> bool {
        self.0.exists()
    }

    /// It is on disk when this returns.
    pub fn set(&self) -> io::Result<()> {
        match File::create_new(&self.0) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => replacement::sync_folder_of(&self.0),
        }
    }

    /// It needs no sync: a marker that a crash brings back costs one more reload.
    pub fn clear(&self) -> io::Result<()> {
        match fs::remove_file(&self.0) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}
