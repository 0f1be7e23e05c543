//! The commands in the log.

use std::net::IpAddr;
use std::time::Duration;

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::config::{Schema, Validation};
use super::convert::{Shared, Stores, stored};
use super::registry::{DrainScope, Filter, Instance};
use super::values::{Acl, Caller, Data, Error, Lifetime, LinkId, LockKind, NodeKind, Path, Stat};
use crate::recipes::{BalancerStep, ConfigStep, CounterStep, LockStep, QueueStep, RegistryStep, StatusStep};

stored!(enum Command for crate::Command {
    Write(write: Write),
    Release { by: Attachment, request: Option<u64>, answered_below: u64, hold: u64, taken: TakenItems },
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

stored!(enum TakenItems for crate::TakenItems { Return, Delete });

stored!(struct Write for crate::Write {
    caller: Shared<Caller>,
    by: Option<Attachment>,
    request: Option<u64>,
    answered_below: u64,
    steps: SmallVec<Step, 1>,
});

stored!(enum Step as crate::Step {
    Check { path: Path, version: Option<i32> } = [Memory::Check { path, version }],
    CheckAbsent { path: Path } = [Memory::CheckAbsent { path }],
    CheckBlank { path: Path } = [Memory::CheckBlank { path }],
    CheckAccess { path: Path, needed: u8 } = [Memory::CheckAccess { path, needed }],
    CheckToken { path: Path, token: u64 } = [Memory::Lock(LockStep::CheckToken { path, token })],
    CheckKind { path: Path, wanted: LockKind } = [Memory::Lock(LockStep::CheckKind { path, wanted })],
    Fail(error: Error) = [Memory::Fail(error)],
    If { all: Vec<Condition>, then: Vec<Step>, otherwise: Vec<Step> }
        = [Memory::If { all, then, otherwise }],
    Create(create: Create) = [Memory::Create(create)],
    CreateOfKind(create: Create, kind: NodeKind) = [Memory::CreateOfKind(create, kind)],
    Ensure { path: Path, lifetime: Lifetime, acl: Acl } = [Memory::Ensure { path, lifetime, acl }],
    SetData { path: Path, data: Data, version: Option<i32> } = [Memory::SetData { path, data, version }],
    SetAcl { path: Path, acl: Acl, version: Option<i32> } = [Memory::SetAcl { path, acl, version }],
    Delete { path: Path, version: Option<i32> } = [Memory::Delete { path, version }],
    DeleteTree { path: Path, version: Option<i32> } = [Memory::DeleteTree { path, version }],
    Discard { path: Path } = [Memory::Discard { path }],
    SetFields { path: Path, fields: Data } = [Memory::Registry(RegistryStep::SetFields { path, fields })],
    ChangeCounter { path: Path, arithmetic: Arithmetic, acl: Acl }
        = [Memory::Counter(CounterStep::Change { path, arithmetic, acl })],
    Publish { path: Path, data: Data, acl: Acl } = [Memory::Config(ConfigStep::Publish { path, data, acl })],
    RollBack { path: Path, to: i32 } = [Memory::Config(ConfigStep::RollBack { path, to })],
    SetGray { path: Path, data: Data, audience: Data }
        = [Memory::Config(ConfigStep::SetGray { path, data, audience })],
    PromoteGray { path: Path } = [Memory::Config(ConfigStep::PromoteGray { path })],
    DeleteConfig { path: Path } = [Memory::Config(ConfigStep::Delete { path })],
    CreateHeld(create: Create) = [Memory::CreateHeld(create)],
    Join(join: Join) = [Memory::Lock(LockStep::Join(join))],
    RequestRelease { path: Path, note: Data } = [Memory::Lock(LockStep::RequestRelease { path, note })],
    AgreeOnSize { path: Path, size: u32, idle: Vec<Condition> } = [Memory::AgreeOnSize { path, size, idle }],
    Take { queue: Path, prefix: SmolStr, folder: Option<SmolStr> }
        = [Memory::Queue(QueueStep::Take { queue, prefix, folder })],
    Pick { service: Path, wanted: Filter } = [Memory::Balancer(BalancerStep::Pick { service, wanted })],
    SetWeight { path: Path, weight: u32 } = [Memory::Balancer(BalancerStep::SetWeight { path, weight })],
    ReportLoad { path: Path, load: u32 } = [Memory::Balancer(BalancerStep::ReportLoad { path, load })],
    // Version 2.
    Keep { path: Path, acl: Acl } = [Memory::Keep { path, acl }],
    SetDetails { path: Path, next_sequence: u64, revision: Option<i32>, guard: Option<Guard> }
        = [Memory::SetDetails { path, next_sequence, revision, guard }],
    Protect { path: Path, acl: Acl } = [Memory::Protect { path, acl }],
    EnsureFolder { path: Path, acl: Acl } = [Memory::EnsureFolder { path, acl }],
    WithInstance(instance: Box<Instance>, step: Box<Step>) = [Memory::WithInstance(instance, step)],
    SetMessage { path: Path, message: SmolStr } = [Memory::Config(ConfigStep::SetMessage { path, message })],
    SetSchema { path: Path, schema: Option<Schema>, validated: u64 }
        = [Memory::Config(ConfigStep::SetSchema { path, schema, validated })],
    Validated(verdict: Validation, step: Box<Step>) = [Memory::Validated(verdict, step)],
    Downgrade { hold: u64 } = [Memory::Lock(LockStep::Downgrade { hold })],
    DeletePart { path: Path, version: Option<i32> } = [Memory::DeletePart { path, version }],
    CreateHeldWhenAbsent(create: Create) = [Memory::CreateHeldWhenAbsent(create)],
    Drain { path: Path, scope: DrainScope } = [Memory::Status(StatusStep::Drain { path, scope })],
    Undrain { path: Path } = [Memory::Status(StatusStep::Undrain { path })],
    ForgetDrain { path: Path } = [Memory::Status(StatusStep::ForgetDrain { path })],
    SetHealth { path: Path, unhealthy: Option<String> }
        = [Memory::Status(StatusStep::SetHealth { path, unhealthy })],
    PickInZone { service: Path, wanted: Filter, zone: String }
        = [Memory::Balancer(BalancerStep::PickInZone { service, wanted, zone })],
});

stored!(enum Condition for crate::Condition {
    ChildrenAtMost(path: Path, most: u32),
    HasChild { parent: Path, prefix: SmolStr },
    ItemsAtMost(folders: Vec<Path>, most: u32),
    CreatedAt(path: Path, czxid: u64),
});

stored!(struct Create for crate::Create { target: Target, data: Data, acl: Acl, lifetime: Lifetime });

stored!(enum Target for crate::Target { Exact(path: Path), Sequential { parent: Path, prefix: SmolStr } });

stored!(struct Join for crate::Join { parent: Path, prefix: SmolStr, data: Data, acl: Acl, kind: NodeKind });

stored!(enum Arithmetic for crate::Arithmetic {
    Add(delta: i64),
    Set { value: i64, expected: Option<i64> },
    // Version 2.
    Reserve(count: u32),
});

stored!(enum Import for crate::Import { Begin, Add(nodes: Vec<Imported>), Finish(above: u64) });

stored!(struct Imported for crate::Imported { path: Path, data: Data, acl: Acl, stat: Stat });

// Version 2.
stored!(enum WaitChange for crate::WaitChange { Adopt(attempt: u64, link: Option<LinkId>), Abandon, Withdraw });

stored!(enum Guard for crate::Guard { Recipe, Folder });

/// A command as the log holds it.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct StoredCommand(Command);

impl From<&crate::Command> for StoredCommand {
    fn from(command: &crate::Command) -> Self {
        Self(Stores::store(command))
    }
}

impl From<StoredCommand> for crate::Command {
    fn from(StoredCommand(command): StoredCommand) -> Self {
        command.load()
    }
}
