//! How much memory and how many descriptors this process may have, which the default limits follow.

use std::fs;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

/// What a member needs beside its state and its clients: the log's tail, recent changes, buffers and stacks.
const FIXED_BYTES: u64 = 128 << 20;

#[derive(Clone, Copy, Debug)]
pub(super) struct Machine {
    pub memory: u64,
    pub descriptors: usize,
}

impl Machine {
    pub fn measure() -> Self {
        let system = rustix::system::sysinfo();
        let installed = system.totalram * u64::from(system.mem_unit);
        let limits = [Resource::Data, Resource::As].into_iter().filter_map(|limit| getrlimit(limit).current);
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let memory =
            limits.chain(cgroup_limit(Path::new("/sys/fs/cgroup"), &groups)).fold(installed, u64::min);
        let descriptors = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize);
        Self { memory, descriptors }
    }

    /// A member has its state twice while it catches up, and can come near that while it writes a snapshot.
    pub fn tree_bytes(self) -> u64 {
        (self.spare_memory() / 3).min(8 << 30)
    }

    pub fn client_bytes(self) -> u64 {
        (self.spare_memory() / 6).min(4 << 30)
    }

    fn spare_memory(self) -> u64 {
        self.memory.saturating_sub(FIXED_BYTES).max(self.memory / 4)
    }

    /// For each of the ports for DNS and for metrics.
    pub fn side_connections(self) -> usize {
        (self.descriptors / 16).min(1024)
    }

    /// The rest is kept for those ports, the log's segments, snapshots and peers.
    pub fn connections(self) -> usize {
        let kept = (self.descriptors / 4).clamp(64, 1024) + 2 * self.side_connections();
        self.descriptors.saturating_sub(kept).max(1)
    }
}

/// The lowest limit of the process's group and those above it, in either version of cgroups. `groups` is the text of
/// /proc/self/cgroup.
fn cgroup_limit(root: &Path, groups: &str) -> Option<u64> {
    let files = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        Some(Path::new(group).ancestors().map(move |group| mount.join(group).join(file)))
    });
    files.flatten().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_on_the_way_to_the_group_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("pods/memory.max", "5000\n"),
            ("pods/one/memory.max", "max\n"),
            ("pods/two/memory.max", "100\n"),
            ("memory/memory.limit_in_bytes", "7000\n"),
        ] {
            let file = root.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        assert_eq!(cgroup_limit(root.path(), "0::/pods/one\n"), Some(5000));
        // A container of version 1 sees its own group at the top.
        assert_eq!(cgroup_limit(root.path(), "5:cpu:/x\n4:memory:/docker/x\n"), Some(7000));
        assert_eq!(cgroup_limit(root.path(), "0::/\n"), None);
    }
}
