//! The commands in the log.

use std::net::IpAddr;
use std::time::Duration;

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::convert::{Stores, stored};
use super::values::{Acl, Caller, Data, Discipline, Error, Fate, Lifetime, LinkId, Path, Stat};

stored!(enum Command for crate::Command {
    Write(write: Write),
    Release { by: Attachment, request: Option<u64>, answered_below: u64, hold: u64, loans: Loans },
    Exchange { write: Write, hold: u64, since: u64 },
    OpenSession { password: [u8; 16], timeout: Duration, address: Option<IpAddr> },
    ResumeSession { session: u64, password: [u8; 16], address: Option<IpAddr> },
    CloseSession(by: Attachment),
    Import(by: Attachment, import: Import),
    ExpireSession(session: u64),
    NoteSilence(session: u64, silence: Duration),
    Reap { path: Path, last_change: u64 },
    // Version 2.
    Acquire { write: Write, attempt: u64, link: LinkId, granted_if: Vec<Condition> },
    ChangeWait { by: Attachment, hold: u64, attempt: u64, change: WaitChange },
});

stored!(struct Attachment for crate::Attachment { session: u64, epoch: u64 });

stored!(enum Loans for crate::Loans { Return, Delete });

stored!(struct Write for crate::Write {
    caller: Caller,
    by: Option<Attachment>,
    request: Option<u64>,
    answered_below: u64,
    steps: SmallVec<Step, 1>,
});

stored!(enum Step for crate::Step {
    Check { path: Path, version: Option<i32> },
    CheckAbsent { path: Path },
    CheckBlank { path: Path },
    CheckAccess { path: Path, needed: u8 },
    CheckHolds { path: Path, token: u64 },
    CheckDiscipline { path: Path, wanted: Discipline },
    Fail(error: Error),
    If { all: Vec<Condition>, then: Vec<Step>, otherwise: Vec<Step> },
    Create(create: Create),
    CreateFated(create: Create, fate: Fate),
    Ensure { path: Path, lifetime: Lifetime, acl: Acl },
    SetData { path: Path, data: Data, version: Option<i32> },
    SetAcl { path: Path, acl: Acl, version: Option<i32> },
    Delete { path: Path, version: Option<i32> },
    DeleteTree { path: Path, version: Option<i32> },
    Discard { path: Path },
    SetFields { path: Path, fields: Data },
    Count { path: Path, arithmetic: Arithmetic, acl: Acl },
    Revise { path: Path, data: Data, acl: Acl },
    Revert { path: Path, to: i32 },
    Propose { path: Path, data: Data, audience: Data },
    Promote { path: Path },
    Erase { path: Path },
    Hold(create: Create),
    Join(join: Join),
    Ask { path: Path, note: Data },
    Agree { path: Path, terms: u32, idle: Vec<Condition> },
    Take { parent: Path, prefix: SmolStr, aside: Option<SmolStr> },
    Borrow { parent: Path, wanted: Vec<Field>, unfit: Field },
    Weigh { path: Path, weight: u32 },
    Report { path: Path, load: u32 },
    // Version 2.
    Keep { path: Path, acl: Acl },
    SetDetails { path: Path, next_sequence: u64, revision: Option<i32>, guard: Option<Guard> },
    Protect { path: Path, acl: Acl },
    EnsureFolder { path: Path, acl: Acl },
});

stored!(enum Condition for crate::Condition {
    ChildrenAtMost(path: Path, most: u32),
    HasChild { parent: Path, prefix: SmolStr },
    ItemsAtMost(folders: Vec<Path>, most: u32),
    CreatedAt(path: Path, czxid: u64),
});

stored!(struct Create for crate::Create { target: Target, data: Data, acl: Acl, lifetime: Lifetime });

stored!(enum Target for crate::Target { Exact(path: Path), Sequential { parent: Path, prefix: SmolStr } });

stored!(struct Join for crate::Join { parent: Path, prefix: SmolStr, data: Data, acl: Acl, fate: Fate });

stored!(enum Arithmetic for crate::Arithmetic {
    Add(delta: i64),
    Set { value: i64, expected: Option<i64> },
    // Version 2.
    Reserve(count: u32),
});

stored!(struct Field for crate::Field { keys: Vec<String>, json: String });

stored!(enum Import for crate::Import { Begin, Add(nodes: Vec<Imported>), Finish(above: u64) });

stored!(struct Imported for crate::Imported { path: Path, data: Data, acl: Acl, stat: Stat });

// Version 2.
stored!(enum WaitChange for crate::WaitChange { Adopt(attempt: u64, link: Option<LinkId>), Abandon, Withdraw });

stored!(enum Guard for crate::Guard { Recipe, Folder });
