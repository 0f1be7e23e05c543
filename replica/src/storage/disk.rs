//! The only way to the file system, so that tests can put a crashing disk in its place.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::StorageError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Reading and writing. A missing file is created; one that exists keeps its contents.
    Write,
}

/// A file system. A change to a directory is durable only after `sync_dir`.
pub trait Disk: Send + Sync + 'static {
    /// Durably creates a directory and its missing parents, for their owner alone.
    fn create_dir(&self, dir: &Path) -> io::Result<()>;
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;
    fn open(&self, file: &Path, access: Access) -> io::Result<Box<dyn DiskFile>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, file: &Path) -> io::Result<()>;
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
}

/// An open file, which outlives its name. A write is durable only after `sync`.
pub trait DiskFile: Send + Sync + 'static {
    fn size(&self) -> io::Result<u64>;
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Takes an exclusive lock, or fails with `WouldBlock`.
    fn try_lock(&self) -> io::Result<()>;
    fn unlock(&self) -> io::Result<()>;
}

/// The operating system's files.
#[derive(Clone, Copy, Debug, Default)]
pub struct OsDisk;

impl Disk for OsDisk {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        let dir = std::path::absolute(dir)?;
        let missing = dir.ancestors().take_while(|ancestor| !ancestor.exists()).count();
        DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
        dir.ancestors().skip(1).take(missing).try_for_each(|parent| self.sync_dir(parent))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn open(&self, file: &Path, access: Access) -> io::Result<Box<dyn DiskFile>> {
        let write = access == Access::Write;
        Ok(Box::new(OpenOptions::new().read(true).write(write).create(write).mode(0o600).open(file)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        fs::remove_file(file)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        File::open(dir)?.sync_all()
    }
}

impl DiskFile for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        FileExt::write_all_at(self, bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn try_lock(&self) -> io::Result<()> {
        Ok(File::try_lock(self)?)
    }

    fn unlock(&self) -> io::Result<()> {
        File::unlock(self)
    }
}

/// One directory of a disk. Its errors name the file.
#[derive(Clone)]
pub(super) struct Directory {
    disk: Arc<dyn Disk>,
    pub path: PathBuf,
}

impl Directory {
    pub fn new(disk: Arc<dyn Disk>, path: &Path) -> Self {
        Self { disk, path: path.to_owned() }
    }

    pub fn child(&self, name: &str) -> Self {
        Self::new(self.disk.clone(), &self.path.join(name))
    }

    pub fn create(&self) -> Result<(), StorageError> {
        self.disk.create_dir(&self.path).map_err(StorageError::io("create", &self.path))
    }

    /// The names in it, sorted; none if there is no such directory.
    pub fn list(&self) -> Result<Vec<String>, StorageError> {
        let mut names = match self.disk.list(&self.path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Vec::new()
            }
            listed => listed.map_err(StorageError::io("list", &self.path))?,
        };
        names.sort();
        Ok(names)
    }

    pub fn open(&self, name: &str, access: Access) -> Result<NamedFile, StorageError> {
        let path = self.path.join(name);
        let file = self.disk.open(&path, access).map_err(StorageError::io("open", &path))?;
        Ok(NamedFile { file: file.into(), path })
    }

    pub fn open_if_present(&self, name: &str) -> Result<Option<NamedFile>, StorageError> {
        match self.open(name, Access::Read) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some),
        }
    }

    pub fn rename(&self, file: &NamedFile, name: &str) -> Result<NamedFile, StorageError> {
        let path = self.path.join(name);
        self.disk.rename(&file.path, &path).map_err(StorageError::io("rename", &file.path))?;
        Ok(NamedFile { file: file.file.clone(), path })
    }

    pub fn remove(&self, name: &str) -> Result<(), StorageError> {
        let path = self.path.join(name);
        self.disk.remove(&path).map_err(StorageError::io("remove", &path))
    }

    pub fn sync(&self) -> Result<(), StorageError> {
        self.disk.sync_dir(&self.path).map_err(StorageError::io("sync", &self.path))
    }
}

/// An open file whose errors name it.
#[derive(Clone)]
pub(super) struct NamedFile {
    pub file: Arc<dyn DiskFile>,
    pub path: PathBuf,
}

impl NamedFile {
    pub fn size(&self) -> Result<u64, StorageError> {
        self.file.size().map_err(StorageError::io("measure", &self.path))
    }

    pub fn reader(&self, offset: u64) -> FileReader {
        FileReader { file: self.file.clone(), offset }
    }

    pub fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>, StorageError> {
        let mut bytes = vec![0; length];
        self.reader(offset).read_exact(&mut bytes).map_err(StorageError::io("read", &self.path))?;
        Ok(bytes)
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> Result<(), StorageError> {
        self.file.write_all_at(bytes, offset).map_err(StorageError::io("write", &self.path))
    }

    pub fn sync(&self) -> Result<(), StorageError> {
        self.file.sync().map_err(StorageError::io("sync", &self.path))
    }
}

/// Reads a shared file from a position of its own.
pub(super) struct FileReader {
    file: Arc<dyn DiskFile>,
    offset: u64,
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read_at(buffer, self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}
