//! A real disk that a test can fill, fail or stall.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use latchd_replica::storage::{Access, Disk, DiskFile, OsDisk};
use parking_lot::{Condvar, Mutex};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Health {
    #[default]
    Sound,
    /// No file can grow.
    Full,
    SyncsFail,
    SyncsStall,
    /// The member's identity cannot be replaced.
    IdentityStuck {
        was_tried: bool,
    },
}

#[derive(Clone, Default)]
pub struct FaultyDisk(pub Arc<(Mutex<Health>, Condvar)>);

impl FaultyDisk {
    pub fn set(&self, health: Health) {
        *self.0.0.lock() = health;
        self.0.1.notify_all();
    }
}

impl Disk for FaultyDisk {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        OsDisk.create_dir(dir)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        OsDisk.list(dir)
    }

    fn open(&self, file: &Path, access: Access) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(FaultyFile(OsDisk.open(file, access)?, self.clone())))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        if let Health::IdentityStuck { was_tried } = &mut *self.0.0.lock()
            && to.file_stem().is_some_and(|stem| stem == "identity")
        {
            *was_tried = true;
            return Err(ErrorKind::StorageFull.into());
        }
        OsDisk.rename(from, to)
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        OsDisk.remove(file)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        OsDisk.sync_dir(dir)
    }
}

struct FaultyFile(Box<dyn DiskFile>, FaultyDisk);

impl DiskFile for FaultyFile {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset)
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        if *self.1.0.0.lock() == Health::Full && offset + bytes.len() as u64 > self.size()? {
            return Err(ErrorKind::StorageFull.into());
        }
        self.0.write_all_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        let (health, changed) = &*self.1.0;
        let mut health = health.lock();
        changed.wait_while_for(&mut health, |health| *health == Health::SyncsStall, Duration::from_secs(60));
        if *health == Health::SyncsFail {
            return Err(io::Error::other("the platter is scratched"));
        }
        drop(health);
        self.0.sync()
    }

    fn try_lock(&self) -> io::Result<()> {
        self.0.try_lock()
    }

    fn unlock(&self) -> io::Result<()> {
        self.0.unlock()
    }
}
