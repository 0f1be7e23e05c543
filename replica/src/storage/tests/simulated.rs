//! A disk in memory that knows what is synced, and so what a power cut may leave.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rand::{Rng, RngExt};

use crate::storage::{Access, Disk, DiskFile};

pub const SECTOR: usize = 512;

#[derive(Clone, Default)]
struct Inode {
    bytes: Vec<u8>,
    synced: Vec<u8>,
    /// Writes since the last sync, cut at sector boundaries.
    unsynced: Vec<(usize, Vec<u8>)>,
}

/// Names that change together: to an inode, or away.
type Relink = Vec<(PathBuf, Option<usize>)>;
type Names = BTreeMap<PathBuf, usize>;

/// A disk at one moment.
#[derive(Clone, Default)]
pub struct Image {
    inodes: Vec<Arc<Inode>>,
    names: Names,
    synced_names: Names,
    unsynced_names: Vec<Relink>,
}

fn overwrite(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    file.resize(file.len().max(offset + bytes.len()), 0);
    file[offset..offset + bytes.len()].copy_from_slice(bytes);
}

fn relink(names: &mut Names, change: &Relink) {
    for (name, inode) in change {
        match inode {
            Some(inode) => names.insert(name.clone(), *inode),
            None => names.remove(name),
        };
    }
}

impl Image {
    /// Each unsynced sector and each unsynced change of name survives or not, whatever their order.
    pub fn after_power_cut(&self, random: &mut impl Rng) -> SimulatedDisk {
        let chance = [0.0, 0.5, 0.5, 0.9][random.random_range(0..4)];
        let mut names = self.synced_names.clone();
        for change in self.unsynced_names.iter().filter(|_| random.random_bool(chance)) {
            relink(&mut names, change);
        }
        SimulatedDisk::holding(names.into_iter().map(|(name, inode)| {
            let Inode { synced, unsynced, .. } = &*self.inodes[inode];
            let mut bytes = synced.clone();
            for (offset, sector) in unsynced.iter().filter(|_| random.random_bool(chance)) {
                overwrite(&mut bytes, *offset, sector);
            }
            (name, bytes)
        }))
    }

    /// What was written is still readable, and still not durable.
    pub fn after_kill(&self) -> SimulatedDisk {
        SimulatedDisk(Arc::new(Mutex::new(Machine { image: self.clone(), ..Machine::default() })))
    }

    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.names.iter().map(|(name, inode)| (name.clone(), self.inodes[*inode].bytes.clone())).collect()
    }

    fn relink(&mut self, change: Relink) {
        relink(&mut self.names, &change);
        self.unsynced_names.push(change);
    }

    fn inode(&self, name: &Path) -> io::Result<usize> {
        self.names.get(name).copied().ok_or(io::ErrorKind::NotFound.into())
    }
}

#[derive(Default)]
pub struct Machine {
    pub image: Image,
    /// The disk as it was before each change and each sync.
    pub moments: Vec<Image>,
    /// No file can grow.
    pub full: bool,
    pub failing_syncs: bool,
}

#[derive(Clone, Default)]
pub struct SimulatedDisk(Arc<Mutex<Machine>>);

impl SimulatedDisk {
    pub fn holding(files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>) -> Self {
        let mut image = Image::default();
        for (name, bytes) in files {
            image.names.insert(name, image.inodes.len());
            image.inodes.push(Arc::new(Inode { synced: bytes.clone(), bytes, unsynced: Vec::new() }));
        }
        image.synced_names = image.names.clone();
        image.after_kill()
    }

    pub fn machine(&self) -> MutexGuard<'_, Machine> {
        self.0.lock()
    }

    pub fn image(&self) -> Image {
        self.machine().image.clone()
    }

    pub fn take_moments(&self) -> Vec<Image> {
        std::mem::take(&mut self.machine().moments)
    }

    fn change(&self, change: impl FnOnce(&mut Machine) -> io::Result<()>) -> io::Result<()> {
        let mut machine = self.machine();
        let moment = machine.image.clone();
        machine.moments.push(moment);
        change(&mut machine)
    }
}

impl Disk for SimulatedDisk {
    fn create_dir(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let machine = self.machine();
        let inside = machine.image.names.keys().filter(|name| name.parent() == Some(dir));
        Ok(inside.map(|name| name.file_name().unwrap().to_str().unwrap().to_owned()).collect())
    }

    fn open(&self, file: &Path, access: Access) -> io::Result<Box<dyn DiskFile>> {
        let image = &mut self.machine().image;
        if access == Access::Write && !image.names.contains_key(file) {
            image.relink(vec![(file.to_owned(), Some(image.inodes.len()))]);
            image.inodes.push(Arc::default());
        }
        Ok(Box::new(SimulatedFile { disk: self.clone(), inode: image.inode(file)? }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.change(|Machine { image, .. }| {
            image.relink(vec![(from.to_owned(), None), (to.to_owned(), Some(image.inode(from)?))]);
            Ok(())
        })
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        self.machine().image.inode(file)?;
        self.change(|Machine { image, .. }| {
            image.relink(vec![(file.to_owned(), None)]);
            Ok(())
        })
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.change(|Machine { image, .. }| {
            for change in image.unsynced_names.extract_if(.., |change| change[0].0.parent() == Some(dir)) {
                relink(&mut image.synced_names, &change);
            }
            Ok(())
        })
    }
}

struct SimulatedFile {
    disk: SimulatedDisk,
    inode: usize,
}

impl DiskFile for SimulatedFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.machine().image.inodes[self.inode].bytes.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let machine = self.disk.machine();
        let mut rest = machine.image.inodes[self.inode].bytes.get(offset as usize..).unwrap_or_default();
        io::Read::read(&mut rest, buffer)
    }

    fn write_all_at(&self, mut bytes: &[u8], offset: u64) -> io::Result<()> {
        self.disk.change(|machine| {
            let inode = Arc::make_mut(&mut machine.image.inodes[self.inode]);
            let mut offset = offset as usize;
            while !bytes.is_empty() {
                let (sector, rest) = bytes.split_at(bytes.len().min(SECTOR - offset % SECTOR));
                if machine.full && offset + sector.len() > inode.bytes.len() {
                    return Err(io::ErrorKind::StorageFull.into());
                }
                overwrite(&mut inode.bytes, offset, sector);
                inode.unsynced.push((offset, sector.to_vec()));
                offset += sector.len();
                bytes = rest;
            }
            Ok(())
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.change(|machine| {
            // As in Linux, a failed sync leaves the pages readable and no longer dirty.
            let inode = Arc::make_mut(&mut machine.image.inodes[self.inode]);
            let unsynced = std::mem::take(&mut inode.unsynced);
            if machine.failing_syncs {
                return Err(io::Error::other("the medium failed"));
            }
            unsynced.iter().for_each(|(offset, sector)| overwrite(&mut inode.synced, *offset, sector));
            Ok(())
        })
    }

    fn try_lock(&self) -> io::Result<()> {
        Ok(())
    }

    fn unlock(&self) -> io::Result<()> {
        Ok(())
    }
}
