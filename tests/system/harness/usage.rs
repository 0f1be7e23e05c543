//! What a member uses of the machine, and what it says of itself.

use std::fs;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::Member;

/// For a test with thousands of connections.
pub fn allow_many_descriptors() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
}

impl Member {
    /// A figure of /proc/PID/status, in bytes: `RssAnon` for now, `VmHWM` for the peak.
    pub fn memory(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() << 10
    }

    pub fn descriptors(&self) -> u64 {
        fs::read_dir(format!("/proc/{}/fd", self.pid())).unwrap().count() as u64
    }

    pub fn disk_bytes(&self) -> u64 {
        let files = fs::read_dir(self.data_dir()).unwrap();
        files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum()
    }

    /// The value of a series, given with its labels. One that has yet to appear is zero.
    pub async fn metric(&self, series: &str) -> u64 {
        let page = self.page("/metrics").await;
        assert!(page.contains(" 200 "), "{page}");
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.map_or(0, |value| value.parse::<f64>().unwrap() as u64)
    }
}
