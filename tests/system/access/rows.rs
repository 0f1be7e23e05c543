//! The table: what each gRPC method needs.

use latchd_proto::v1::operation::Operation as Step;
use latchd_proto::v1::*;

use super::SECRET;
use super::calls::Ask;

/// Only for the admin, whatever the ACLs say.
pub const ADMIN_CALLS: [&str; 7] = [
    "Cluster/Import",
    "Cluster/AddMember",
    "Cluster/RemoveMember",
    "Cluster/PromoteMember",
    "Cluster/TransferLeader",
    "Cluster/Backup",
    "Lock/ForceRelease",
];

/// They act only on what the session has, and `sessions` and `recipes` test them.
pub const SESSION_CALLS: [&str; 9] = [
    "Session/Open",
    "Session/Heartbeat",
    "Session/Close",
    "Session/Release",
    "Session/Pipeline",
    "Queue/Acknowledge",
    "ReadWriteLock/Downgrade",
    "Lease/Renew",
    "Lease/Release",
];

pub const FOR_ANY_CALLER: [&str; 1] = ["Cluster/Status"];

pub struct Row {
    /// The letters of the permissions, which all nodes of the scene give alike.
    pub needs: &'static str,
    /// What the admin does first.
    pub scene: Vec<Ask>,
    pub ask: Ask,
    /// The service's `Hold` method takes this request too.
    pub is_hold: bool,
}

macro_rules! ask {
    ($request:ident { $($field:ident $(: $value:expr)?),* }) => {{
        #[allow(clippy::needless_update)]
        let request = $request { $($field: ask!(@value $field $($value)?).clone().into(),)* ..Default::default() };
        Ask::of(request)
    }};
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}

/// All that the rows touch goes by `name`: the node, the config and the service.
#[rustfmt::skip]
#[allow(noop_method_call)]
pub fn rows(name: &str) -> Vec<Row> {
    let row = |needs, scene: &[&Ask], ask| Row { needs, scene: scene.iter().copied().cloned().collect(), ask, is_hold: false };
    let hold = |needs, scene: &[&Ask], ask| Row { is_hold: true, ..row(needs, scene, ask) };
    let (path, child, new) = (format!("/{name}"), format!("/{name}/child"), format!("/{name}/new"));
    let (service, id, secret) = (name, "first", SECRET.as_bytes().to_vec());
    let instance = |id: &str| Some(Instance { id: id.into(), address: format!("{SECRET}:1"), ..Default::default() });
    let open = vec![AclEntry { scheme: "world".into(), id: "anyone".into(), permissions: vec![Permission::Read.into()] }];
    let within = |step| ask!(TransactRequest { operations: vec![Operation { operation: Some(step) }] });

    let node = &ask!(CreateRequest { path, data: secret });
    let below = &ask!(CreateRequest { path: child, data: secret });
    let locked = &ask!(AcquireRequest { path, label: SECRET });
    let leading = &ask!(CampaignRequest { path, id: SECRET });
    let standing = &ask!(CampaignRequest { path, id });
    let config = &ask!(PublishRequest { name, value: secret });
    let gray = &ask!(StartGrayRequest { name, value: secret, audience: Audience { percent: 100, ..Default::default() } });
    let provider = &ask!(RegisterRequest { service, instance: instance(id) });
    let item = &ask!(PutRequest { path, data: secret });
    let counter = &ask!(AddRequest { path, delta: 7 });
    let member = &ask!(JoinRequest { path, id, status: secret });

    vec![
        row("r", &[node], ask!(GetRequest { path })),
        row("r", &[node], ask!(ExistsRequest { path })),
        row("r", &[node, below], ask!(ListRequest { path })),
        row("r", &[node, below], ask!(ListRequest { path, recursive: true })),
        row("r", &[node, below], ask!(WatchRequest { path, recursive: true })),
        row("r", &[node], ask!(WatchOnceRequest { path })),
        row("r", &[node], ask!(WatchOnceRequest { path, children: true })),
        row("r|a", &[node], ask!(GetAclRequest { path })),
        row("", &[], Ask::of(SyncRequest {})),
        row("c", &[node], ask!(CreateRequest { path: new })),
        row("c", &[node], ask!(CreateRequest { path: format!("{new}/a/b"), parents: true })),
        row("w", &[node], ask!(SetRequest { path })),
        row("d", &[node, below], ask!(DeleteRequest { path: child })),
        row("rd", &[node, below], ask!(DeleteRequest { path, recursive: true })),
        row("rd", &[node, below], ask!(DeleteRequest { path, recursive: true, in_parts: true })),
        row("a", &[node], ask!(SetAclRequest { path, acl: open })),
        row("r", &[node], within(Step::Check(Check { path: path.clone(), version: None }))),
        row("w", &[node], within(Step::Set(SetRequest { path: path.clone(), ..Default::default() }))),

        hold("rc", &[node], ask!(AcquireRequest { path })),
        hold("rc", &[node], ask!(AcquireReadWriteRequest { path })),
        hold("rc", &[node], ask!(AcquireReadWriteRequest { path, shared: true })),
        hold("rc", &[node], ask!(AcquireAllRequest { paths: vec![path.clone()] })),
        hold("rc", &[&ask!(AcquirePermitsRequest { path, size: 2u32 })], ask!(AcquirePermitsRequest { path, size: 2u32 })),
        row("r", &[locked], ask!(InspectLockRequest { path })),
        row("", &[locked], ask!(ListLocksRequest { under: path })),
        row("rw", &[locked], ask!(AskRequest { path })),

        hold("rc", &[node], ask!(CampaignRequest { path, id })),
        row("r", &[leading], ask!(GetLeaderRequest { path })),
        row("r", &[leading], ask!(ObserveRequest { path })),
        row("rw", &[leading, standing], ask!(HandOverRequest { path, to: id })),
        row("rwd", &[leading, leading, standing], ask!(HandOverRequest { path, to: id })),

        row("w", &[config], ask!(PublishRequest { name })),
        row("r", &[config], ask!(GetConfigRequest { name })),
        row("r", &[config], ask!(ListConfigsRequest { under: name })),
        row("r", &[config], ask!(SubscribeRequest { name })),
        row("r", &[config], ask!(HistoryRequest { name })),
        row("r", &[config], ask!(SubscribersRequest { name })),
        row("r", &[config], ask!(DiffRequest { name })),
        row("r", &[config], ask!(GetSchemaRequest { name })),
        row("rw", &[config], ask!(SetSchemaRequest { name, format: "yaml" })),
        row("r", &[config], ask!(AcknowledgeConfigRequest { name })),
        row("r", &[config], ask!(WaitAppliedRequest { name })),
        row("rw", &[config, config], ask!(RollbackRequest { name, revision: 1 })),
        row("w", &[config], ask!(DeleteConfigRequest { name })),
        row("w", &[config], gray.clone()),
        row("w", &[config, gray], ask!(PromoteGrayRequest { name })),
        row("w", &[config, gray], ask!(AbortGrayRequest { name })),

        hold("c", &[provider], ask!(RegisterRequest { service, instance: Instance::from("b:1") })),
        row("wcd", &[provider], ask!(RegisterRequest { service, instance: instance(id) })),
        row("c", &[provider], ask!(RegisterPersistentRequest { service, instance: Instance::from("b:1") })),
        row("rw", &[provider], ask!(UpdateInstanceRequest { service, instance: instance(id) })),
        row("rw", &[provider], ask!(DrainRequest { service, id })),
        row("rw", &[&ask!(RegisterPersistentRequest { service, instance: instance(id) })], ask!(SetHealthRequest { service, id, unhealthy: "down" })),
        row("wd", &[provider], ask!(DeregisterRequest { service, id })),
        row("r", &[provider], ask!(ListInstancesRequest { service })),
        row("", &[provider], Ask::of(ListServicesRequest::default())),
        row("r", &[provider], ask!(WatchServiceRequest { service })),
        hold("r", &[provider], ask!(PickRequest { service })),
        row("w", &[provider], ask!(ReportLoadRequest { service, id, load: 1u32 })),

        row("c", &[node], ask!(SetBarrierRequest { path: new })),
        row("d", &[node, below], ask!(RemoveBarrierRequest { path: child })),
        row("r", &[node], ask!(WaitAtBarrierRequest { path })),
        hold("rc", &[node], ask!(EnterRequest { path, size: 1u32 })),
        row("r", &[node], ask!(AwaitOthersRequest { path, round: 1u64 })),

        row("c", &[item], ask!(PutRequest { path })),
        hold("rd", &[item], ask!(TakeRequest { path })),
        row("rd", &[item], ask!(PopRequest { path })),
        row("r", &[item], ask!(CountItemsRequest { path })),

        row("r", &[counter], ask!(GetCounterRequest { path })),
        row("r", &[counter], ask!(WatchCounterRequest { path })),
        row("rw", &[counter], ask!(AddRequest { path, delta: 1 })),
        row("rw", &[counter], ask!(SetCounterRequest { path, value: 1 })),
        row("rw", &[counter], ask!(ReserveIdsRequest { path, count: 1u32 })),

        hold("c", &[member], ask!(JoinRequest { path, id: "second" })),
        hold("c", &[member], ask!(JoinRequest { path, id: "second", when_absent: true })),
        row("wcd", &[member], ask!(JoinRequest { path, id })),
        row("w", &[member], ask!(UpdateStatusRequest { path, id })),
        row("r", &[member], ask!(ListGroupRequest { path })),
        row("r", &[member], ask!(WatchGroupRequest { path })),
    ]
}
