//! What the fuzzer feeds, and the seeds that it starts from. `cargo test` drives the same.
//!
//! Files get valid checksums, or no input would reach the parser behind them.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use latchd_replica::Backup;
use latchd_replica::storage::{OsDisk, verify};
use latchd_server::{ServeArgs, Settings, fuzzing};

use super::files::{batches, files_ending, records, segment_of, with_records};

pub struct Target {
    pub name: &'static str,
    /// Whether the input was accepted. It must never panic.
    pub run: fn(&[u8]) -> bool,
    /// All are accepted.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 7] = [
    Target { name: "zookeeper", run: fuzzing::decode_zookeeper, seeds: zookeeper_seeds },
    Target {
        name: "protocol",
        run: fuzzing::detect_protocol,
        seeds: || texts(&["PRI ", "GET ", "ruok", "\0\0\0-"]),
    },
    Target { name: "path", run: path, seeds: || texts(&["/", "/a/b.c", "/données/_c_1-lock-0000000001"]) },
    Target { name: "settings", run: settings, seeds: || texts(&SETTINGS) },
    Target { name: "backup", run: backup, seeds: || vec![records(&fs::read(fixture("backup")).unwrap())] },
    Target {
        name: "snapshot",
        run: snapshot,
        seeds: || vec![records(&fs::read(newest_snapshot()).unwrap())],
    },
    Target { name: "log", run: log, seeds: log_seeds },
];

const SETTINGS: [&str; 3] = [
    "\u{feff}tickTime=2000\r\nclientPort: 2181 # comment\r\n4lw.commands.whitelist=ruok, \\\n  mntr\n",
    "latchd.id=1\nserver.1=localhost:2888:3888:participant;[::1]:2181\nserver.2=127.0.0.1:2889:3889:observer\n",
    "latchd.electionTimeout=1s\nsnapSizeLimitInKb=64\nminSessionTimeout=1\nlatchd.users=a:b\nlatchd.advertise=a:1\n",
];
const BETWEEN_BATCHES: &[u8; 4] = b"\xfe\xed\xfa\xce";
const FIRST_SEGMENT: &str = "segment-0000000001.wal";

fn texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().into()).collect()
}

fn fixture(name: &str) -> PathBuf {
    let repository =
        Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().find(|dir| dir.join("tests/fixtures").exists());
    let versions = files_ending(&repository.unwrap().join("tests/fixtures"), "");
    versions.into_iter().rfind(|path| path.is_dir()).unwrap().join(name)
}

fn newest_snapshot() -> PathBuf {
    files_ending(&fixture("data"), ".snap").pop().unwrap()
}

fn zookeeper_seeds() -> Vec<Vec<u8>> {
    let int = |number: i32| number.to_be_bytes().to_vec();
    let sized = |bytes: &[u8]| [&int(bytes.len() as i32), bytes].concat();
    let (path, last) = (sized(b"/a/b"), [int(-1), vec![1], int(-1)].concat());
    let acl = [int(2), int(31), sized(b"ip"), sized(b"10.0.0.0/8"), int(1), sized(b"digest"), sized(b"a:b")]
        .concat();
    let create = [path.clone(), sized(b"value"), acl.clone(), int(2)].concat();
    let part = |op, body: &[u8]| [&int(op), &[0][..], &int(-1), body].concat();
    let requests = [
        (1, create.clone()),
        (21, [path.clone(), int(-1), acl.clone(), int(5), int(0), int(1000)].concat()),
        (7, [path.clone(), acl, int(-1)].concat()),
        (14, [part(15, &create), part(13, &[path.clone(), int(3)].concat()), last.clone()].concat()),
        (22, [part(4, &[path.clone(), vec![1]].concat()), last].concat()),
        (100, [int(0), sized(b"digest"), sized(b"a:b")].concat()),
        (105, [vec![0; 8], [int(1), path.clone()].concat().repeat(5)].concat()),
        (106, [path, int(1)].concat()),
        (16, [sized(b"server.4=localhost:1:2"), int(-1), int(-1), vec![0xff; 8]].concat()),
    ];
    let hello = sized(&[vec![0; 12], int(10_000), vec![0; 8], sized(&[0; 16]), vec![0]].concat());
    requests.map(|(op, body)| [hello.clone(), sized(&[int(1), int(op), body].concat())].concat()).into()
}

fn path(input: &[u8]) -> bool {
    let Some(path) = str::from_utf8(input).ok().and_then(|text| latchd_core::Path::parse(text).ok()) else {
        return false;
    };
    assert_eq!(path.as_str().as_bytes(), input);
    assert!(path.upwards().all(|above| latchd_core::Path::parse(above).is_ok()));
    if let Some(parent) = path.parent() {
        assert_eq!(path.below(&parent), Some(path.name()));
        assert_eq!(parent.join(path.name()), Ok(path));
    }
    true
}

fn settings(input: &[u8]) -> bool {
    // Some keys name files, and no input may reach the machine's.
    if input.contains(&b'/') || input.windows(2).any(|pair| pair.eq_ignore_ascii_case(b"2f")) {
        return false;
    }
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    Settings::load(&ServeArgs { config: Some(file.path().into()), ..ServeArgs::default() }).is_ok()
}

fn backup(input: &[u8]) -> bool {
    drop(Backup::read(input, "raw"));
    let file = with_records(&fs::read(fixture("backup")).unwrap(), input);
    Backup::read(&file[..], "sealed").and_then(|backup| backup.write(std::io::sink(), || ())).is_ok()
}

/// The fixture's directory with only its ids, its newest snapshot, and this start of a log.
fn directory(snapshot: &[u8], log: &[u8]) -> tempfile::TempDir {
    let (from, to) = (fixture("data"), tempfile::tempdir().unwrap());
    for id in ["data.id", "log.id"] {
        // `fs::copy` fails when the fuzzer's timer interrupts it.
        fs::write(to.path().join(id), fs::read(from.join(id)).unwrap()).unwrap();
    }
    fs::write(to.path().join(newest_snapshot().file_name().unwrap()), snapshot).unwrap();
    let mut segment = File::create(to.path().join(FIRST_SEGMENT)).unwrap();
    segment.write_all(log).unwrap();
    segment.set_len(fs::metadata(from.join(FIRST_SEGMENT)).unwrap().len()).unwrap();
    to
}

fn snapshot(input: &[u8]) -> bool {
    let directory = directory(&with_records(&fs::read(newest_snapshot()).unwrap(), input), &[]);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(Backup::of_stopped_member(directory.path(), directory.path())).is_ok()
}

fn log(input: &[u8]) -> bool {
    let mut rest = Some(input);
    let batches = std::iter::from_fn(|| {
        let bytes = rest?;
        let end = bytes.windows(4).position(|window| window == BETWEEN_BATCHES);
        rest = end.map(|end| &bytes[end + 4..]);
        Some(&bytes[..end.unwrap_or(bytes.len())])
    });
    let directory = directory(&fs::read(newest_snapshot()).unwrap(), &segment_of(batches));
    verify(Arc::new(OsDisk), directory.path(), directory.path()).is_ok()
}

fn log_seeds() -> Vec<Vec<u8>> {
    let batches = batches(&fs::read(fixture("data").join(FIRST_SEGMENT)).unwrap());
    [2, 12].map(|count| batches[..count].join(&BETWEEN_BATCHES[..])).into()
}
