//! The dearest legal request that is known for each method, page, word and DNS query, and the tree that makes it so.

use base64::prelude::*;
use latchd_proto::Method;
use latchd_proto::v1::operation::Operation as Op;
use latchd_proto::v1::*;
use serde_json::{Value, json};

use super::crowd::{OK, Request, UPDATED, grpc};
use crate::harness::ads;
use crate::harness::h2::framed;
use crate::harness::wire;

pub struct Load {
    pub name: String,
    /// Sent once each, before the crowd comes.
    pub before: Vec<Request>,
    /// Each client of the crowd repeats one of these.
    pub requests: Vec<Request>,
    /// One more client repeats these in turn, to give watches their events.
    pub beside: Vec<Request>,
    /// What shows that the request does what it is meant to.
    pub outcome: &'static str,
}

impl From<Request> for Load {
    fn from(request: Request) -> Self {
        let name = match &request {
            Request::Grpc { method, .. } => (*method).to_owned(),
            Request::Text(text) => text.split(' ').nth(1).unwrap_or(text).to_owned(),
            _ => String::new(),
        };
        Self { name, before: Vec::new(), requests: vec![request], beside: Vec::new(), outcome: OK }
    }
}

impl Load {
    fn named(self, more: &str) -> Self {
        Self { name: format!("{} {more}", self.name).trim().into(), ..self }
    }

    fn after(self, before: impl IntoIterator<Item = Request>) -> Self {
        Self { before: before.into_iter().collect(), ..self }
    }

    fn beside(self, beside: impl IntoIterator<Item = Request>) -> Self {
        Self { beside: beside.into_iter().collect(), ..self }
    }

    fn ending_in(self, outcome: &'static str) -> Self {
        Self { outcome, ..self }
    }
}

fn load(request: impl Method) -> Load {
    grpc(request).into()
}

/// The `Hold` method whose first message has this request.
fn hold(method: &'static str, request: &impl Method) -> Load {
    #[derive(prost::Message)]
    struct First {
        #[prost(bytes = "vec", tag = "1")]
        request: Vec<u8>,
    }
    Request::Grpc { method, message: framed(&First { request: request.encode_to_vec() }), stays_open: true }
        .into()
}

fn pipelined<M: Method>(requests: impl IntoIterator<Item = M>, with_session: bool) -> Load {
    let call = |(id, request): (u64, M)| Call {
        id,
        method: M::NAME.into(),
        request: request.encode_to_vec().into(),
        ..Default::default()
    };
    let session = with_session.then(|| SessionRequest { timeout_ms: u32::MAX, ..Default::default() });
    let calls = Calls { session, calls: (1..).zip(requests).map(call).collect(), ..Default::default() };
    Load::from(Request::Grpc { method: "Session/Pipeline", message: framed(&calls), stays_open: false })
        .named(M::NAME)
}

fn zookeeper(name: &str, frame: Vec<u8>, stays_open: bool) -> Load {
    Load::from(Request::ZooKeeper { frame: frame.into(), stays_open }).named(&format!("zookeeper {name}"))
}

fn in_json(method: &str, request: Value) -> Load {
    let body = request.to_string();
    let head = format!("POST /latchd.v1.{method} HTTP/1.0\r\nContent-Type: application/json");
    Request::Text(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())).into()
}

fn dns(name: &str, kind: u8) -> Load {
    let labels = name.split('.').flat_map(|label| [&[label.len() as u8], label.as_bytes()].concat());
    let query = [0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0].into_iter().chain(labels).chain([0, 0, kind, 0, 1]);
    Load::from(Request::Dns(query.collect())).named(&format!("dns {name} {kind}"))
}

/// A message with these fields, and the others left out.
macro_rules! message {
    ($name:ident $(, $field:ident: $value:expr)*) => {{
        #[allow(clippy::needless_update, clippy::useless_conversion)]
        let message = $name { $($field: $value.into(),)* ..Default::default() };
        message
    }};
}

/// All sizes, as thousandths of the full ones.
#[derive(Clone, Copy)]
pub struct Sizes(pub usize);

impl Sizes {
    fn of(self, full: usize) -> usize {
        (full * self.0.min(1000) / 1000).max(2)
    }

    fn blob(self) -> Vec<u8> {
        vec![b'x'; self.of(1 << 20)]
    }

    /// Transactions that make a node with so many children.
    fn wide(self, path: &str, full: usize) -> Vec<Request> {
        let child = Op::Create(message!(CreateRequest, path: format!("{path}/n"), sequential: true));
        let operations = vec![Operation { operation: Some(child) }; self.of(full.min(20_000))];
        let children = std::iter::repeat_n(
            grpc(message!(TransactRequest, operations: operations)),
            full.div_ceil(20_000),
        );
        [grpc(message!(CreateRequest, path: path, parents: true))].into_iter().chain(children).collect()
    }

    fn instance(number: usize) -> Instance {
        let metadata = [("zone", number % 3), ("version", number % 2), ("pod", number)];
        let metadata = metadata.map(|(key, value)| (key.to_owned(), value.to_string()));
        message!(Instance, address: format!("10.0.{}.{}:80", number >> 8, number & 255), metadata: metadata)
    }

    /// What all loads find in the tree.
    pub fn tree(self) -> Vec<Request> {
        let many = |full| 0..self.of(full);
        let register = |service: String, number| message!(RegisterPersistentRequest, service: service, instance: Self::instance(number));
        let publish = |name: String, value: Vec<u8>| message!(PublishRequest, name: name, value: value);
        let pipelines = [
            pipelined(many(20_000).map(|number| register("big".into(), number)), false),
            pipelined(many(5000).map(|number| register(format!("small{number}"), number)), false),
            pipelined(many(10_000).map(|number| publish(format!("small{number}"), vec![1])), false),
            pipelined(
                many(50_000).map(|number| message!(AcquireRequest, path: format!("/held/{number}"))),
                true,
            ),
            pipelined(
                many(10_000).map(|_| message!(AcquireReadWriteRequest, path: "/shared", shared: true)),
                true,
            ),
            pipelined(
                many(10_000).map(|number| message!(CampaignRequest, path: "/latch", id: number.to_string())),
                true,
            ),
            pipelined(
                many(10_000).map(|number| message!(JoinRequest, path: "/group", id: number.to_string())),
                true,
            ),
        ];
        let history = std::iter::repeat_n(grpc(publish("big".into(), self.blob())), 9);
        let blob = grpc(message!(CreateRequest, path: "/blob", data: self.blob()));
        pipelines
            .into_iter()
            .flat_map(|load| load.requests)
            .chain(self.wide("/wide", 100_000))
            .chain(history)
            .chain([blob])
            .collect()
    }

    /// Member 4 waits to be added at `spare`, and `follower` leads in the end.
    pub fn loads(self, spare: &str, follower: u64) -> Vec<Load> {
        let of_grpc = [self.of_tree(), self.of_locks(), self.of_values(), self.of_services(), self.of_xds()];
        of_grpc
            .into_iter()
            .chain([self.of_json_and_leases(), self.of_other_protocols(), self.of_cluster(spare, follower)])
            .flatten()
            .collect()
    }

    fn set_blob(self) -> Request {
        grpc(message!(SetRequest, path: "/blob", data: self.blob()))
    }

    /// Makes and deletes many nodes, which a watch of `/stirred` hears of.
    fn stir(self) -> Vec<Request> {
        let delete = grpc(message!(DeleteRequest, path: "/stirred", recursive: true));
        self.wide("/stirred", 20_000).into_iter().chain([delete]).collect()
    }

    fn of_tree(self) -> Vec<Load> {
        let set = Operation { operation: Some(Op::Set(message!(SetRequest, path: "/wide"))) };
        let entry = |number: u32| message!(AclEntry, scheme: "digest", id: format!("{number:0>1000}:x"), permissions: [Permission::Read as i32]);
        let open = message!(AclEntry, scheme: "world", id: "anyone", permissions: [1, 2, 3, 4, 5]);
        let acl: Vec<_> = (0..255).map(entry).chain([open]).collect();
        let doomed = ["/doomed/a", "/doomed/b", "/doomed/c", "/doomed/d"];
        let delete = |path: &str| grpc(message!(DeleteRequest, path: path, recursive: true));
        let quota = "/zookeeper/quota/wide/zookeeper_limits";
        let deep = format!("/deep{}/n", "/a".repeat(250));
        vec![
            load(message!(GetRequest, path: "/blob")),
            load(message!(ExistsRequest, path: "/blob")),
            load(SyncRequest {}),
            load(message!(ListRequest, path: "/", recursive: true)),
            self.set_blob().into(),
            load(message!(CreateRequest, path: deep, parents: true, sequential: true)),
            load(message!(SetAclRequest, path: "/guarded", acl: acl))
                .after([grpc(message!(CreateRequest, path: "/guarded"))]),
            load(message!(GetAclRequest, path: "/guarded")),
            load(message!(TransactRequest, operations: vec![set; self.of(20_000)])),
            Load { requests: doomed.map(delete).into(), ..delete("").into() }
                .after(doomed.into_iter().flat_map(|path| self.wide(path, 100_000))),
            load(message!(SetRequest, path: quota))
                .named("quota")
                .after([grpc(message!(CreateRequest, path: quota, parents: true))]),
            load(message!(WatchRequest, path: "/wide", recursive: true)).named("state"),
            load(message!(WatchRequest, path: "/stirred", recursive: true))
                .named("events")
                .beside(self.stir()),
            load(message!(WatchRequest, path: "/blob")).named("value").beside([self.set_blob()]),
            load(message!(WatchOnceRequest, path: "/wide", children: true)),
            pipelined(vec![message!(SetRequest, path: "/wide"); self.of(4096)], false),
            pipelined(vec![message!(GetRequest, path: "/wide"); self.of(20_000)], false),
            load(message!(SessionRequest, timeout_ms: u32::MAX)),
            load(HeartbeatRequest { id: 1 }),
            load(ReleaseRequest { hold: 1 }).ending_in("NOT_HOLDER"),
            load(StatusRequest {}),
            load(BackupRequest {}),
        ]
    }

    fn of_locks(self) -> Vec<Load> {
        let lock = message!(AcquireRequest, path: "/hot", label: "x".repeat(self.of(100_000)));
        let read = message!(AcquireReadWriteRequest, path: "/read", shared: true);
        let permits = self.of(10_000) as u32;
        let semaphore =
            message!(AcquirePermitsRequest, path: "/permits", size: 10 * permits, permits: permits);
        let all = message!(AcquireAllRequest, paths: (0..self.of(256)).map(|number| format!("/all/{number}")).collect::<Vec<_>>());
        let campaign = message!(CampaignRequest, path: "/elected");
        let enter = message!(EnterRequest, path: "/meeting", size: self.of(1000) as u32);
        let raise = grpc(message!(SetBarrierRequest, path: "/barrier"));
        let remove = grpc(message!(RemoveBarrierRequest, path: "/barrier"));
        let stir = [
            grpc(message!(CreateRequest, path: "/latch/other")),
            grpc(message!(DeleteRequest, path: "/latch/other")),
        ];
        vec![
            hold("Lock/Hold", &lock),
            load(AcquireRequest { path: "/unary".into(), ..lock }),
            hold("ReadWriteLock/Hold", &read),
            load(read),
            load(DowngradeRequest { hold: 1 }).ending_in("NOT_HOLDER"),
            hold("Semaphore/Hold", &semaphore),
            load(AcquirePermitsRequest { path: "/unary-permits".into(), ..semaphore }),
            load(all.clone()),
            hold("MultiLock/Hold", &all),
            load(campaign.clone()),
            hold("Latch/Hold", &campaign),
            load(message!(InspectLockRequest, path: "/shared")),
            load(message!(ListLocksRequest)),
            load(message!(AskRequest, path: "/shared")),
            load(message!(ForceReleaseRequest, path: "/shared")),
            load(message!(GetLeaderRequest, path: "/latch")),
            load(message!(HandOverRequest, path: "/latch", to: "nobody")).ending_in("BAD_ARGUMENT"),
            load(message!(ObserveRequest, path: "/latch")).beside(stir),
            load(enter.clone()),
            hold("DoubleBarrier/Hold", &enter),
            load(message!(AwaitOthersRequest, path: "/meeting")),
            raise.clone().into(),
            remove.clone().into(),
            load(message!(WaitAtBarrierRequest, path: "/barrier")).beside([raise, remove]),
        ]
    }

    fn of_values(self) -> Vec<Load> {
        let publish = grpc(message!(PublishRequest, name: "big", value: self.blob()));
        let gray = grpc(
            message!(StartGrayRequest, name: "big", value: self.blob(), audience: message!(Audience, percent: 50u32)),
        );
        let put = grpc(message!(PutRequest, path: "/queue", data: self.blob(), bound: 100u32));
        let take = message!(TakeRequest, path: "/queue");
        let add = grpc(message!(AddRequest, path: "/counter", delta: 1));
        let join = message!(JoinRequest, path: "/group", id: "same", status: self.blob());
        let update = grpc(message!(UpdateStatusRequest, path: "/group", id: "1", status: self.blob()));
        vec![
            load(message!(GetConfigRequest, name: "big")),
            load(message!(HistoryRequest, name: "big")),
            load(message!(ListConfigsRequest)),
            load(message!(RollbackRequest, name: "big", revision: 9)),
            publish.clone().into(),
            load(message!(SubscribeRequest, name: "big")).beside([publish, gray.clone()]),
            load(message!(SubscribersRequest, name: "big")),
            load(message!(DiffRequest, name: "big")),
            load(message!(GetSchemaRequest, name: "big")),
            load(message!(SetSchemaRequest, name: "typed", format: "yaml", json_schema: r#"{"items": {}}"#))
                .beside([grpc(message!(PublishRequest, name: "typed", value: "- 1\n".repeat(50_000)))]),
            load(message!(AcknowledgeConfigRequest, name: "big")),
            load(message!(WaitAppliedRequest, name: "big", wait_ms: 100u64)),
            gray.clone().into(),
            load(message!(PromoteGrayRequest, name: "big")).after([gray.clone()]),
            load(message!(AbortGrayRequest, name: "big")).after([gray]),
            load(message!(DeleteConfigRequest, name: "small1")),
            put.clone().into(),
            load(message!(CountItemsRequest, path: "/queue")),
            load(message!(PopRequest, path: "/queue")).beside([put.clone()]),
            load(take.clone()).beside([put.clone()]),
            hold("Queue/Hold", &take).beside([put]),
            load(AcknowledgeRequest { hold: 1 }).ending_in("NOT_HOLDER"),
            add.clone().into(),
            load(message!(GetCounterRequest, path: "/counter")),
            load(message!(SetCounterRequest, path: "/counter")),
            load(message!(ReserveIdsRequest, path: "/counter")),
            load(message!(WatchCounterRequest, path: "/counter")).beside([add]),
            hold("Group/Hold", &join),
            load(JoinRequest { status: Vec::new(), ..join }),
            update.clone().into(),
            load(message!(ListGroupRequest, path: "/group")),
            load(message!(WatchGroupRequest, path: "/group")).beside([update]),
        ]
    }

    fn of_services(self) -> Vec<Load> {
        let matching = |labels: &[(&str, usize)]| -> std::collections::BTreeMap<_, _> {
            labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
        };
        let pick = message!(PickRequest, service: "big", matching: matching(&[("zone", 1), ("version", 1)]));
        let metadata = (0..self.of(50_000)).map(|number| (number.to_string(), String::new())).collect();
        let labelled = Instance { metadata, ..Self::instance(1) };
        let register = message!(RegisterRequest, service: "labelled", instance: labelled.clone());
        let drain = grpc(message!(DrainRequest, service: "big", id: "10.0.0.0:80"));
        vec![
            load(pick.clone()),
            hold("Balancer/Hold", &pick),
            load(message!(PickRequest, service: "big", matching: matching(&[("version", 2)])))
                .named("absent")
                .ending_in("NO_INSTANCE"),
            load(message!(PickRequest, service: "big", zone: "1")).named("in a zone"),
            load(message!(ReportLoadRequest, service: "big", id: "10.0.0.1:80")),
            load(message!(ListInstancesRequest, service: "big")),
            load(message!(ListServicesRequest)),
            load(message!(WatchServiceRequest, service: "big")).beside([drain.clone()]),
            drain.into(),
            load(message!(SetHealthRequest, service: "big", id: "10.0.0.2:80", unhealthy: "down")),
            load(register.clone()),
            hold("Registry/Hold", &register),
            load(message!(RegisterPersistentRequest, service: "labelled", instance: labelled.clone())),
            load(message!(UpdateInstanceRequest, service: "labelled", instance: labelled)),
            load(message!(DeregisterRequest, service: "labelled", id: "10.0.0.1:80")),
        ]
    }

    fn of_xds(self) -> Vec<Load> {
        let xds = |name: &str, request, streams| {
            Load::from(Request::Xds { request: std::sync::Arc::new(request), streams })
                .named(&format!("xds {name}"))
        };
        let endpoints = |service| ads::in_zone("1", ads::request(ads::ENDPOINTS, &[service]));
        let drains = |service: &str| {
            [false, true]
                .map(|undo| grpc(message!(DrainRequest, service: service, id: "10.0.0.1:80", undo: undo)))
        };
        let register = |service: &str, number| {
            grpc(message!(RegisterPersistentRequest, service: service, instance: Self::instance(number)))
        };
        let deregister = grpc(message!(DeregisterRequest, service: "fleeting", id: "10.0.0.0:80"));
        let names: Vec<_> = (0..self.of(200)).map(|number| format!("small{number}")).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        vec![
            // Ten for each client of the crowd, unless that has 10,000 by itself.
            xds("streams", endpoints("followed"), 10_000usize.div_ceil(self.0).min(10))
                .after((0..self.of(100)).map(|number| register("followed", number)))
                .beside(drains("followed"))
                .ending_in(UPDATED),
            xds("endpoints", endpoints("big"), 1).beside(drains("big")).ending_in(UPDATED),
            xds("names", ads::request(ads::ENDPOINTS, &names), 1).beside(drains("small1")).ending_in(UPDATED),
            xds("clusters", ads::request(ads::CLUSTER, &[]), 1)
                .beside([register("fleeting", 0), deregister])
                .ending_in(UPDATED),
        ]
    }

    fn of_cluster(self, spare: &str, follower: u64) -> Vec<Load> {
        let nodes = (0..self.of(50_000)).map(|number| message!(ImportedNode, path: format!("/{number}")));
        let copy = import_request::Part::Copy(ImportedNodes { nodes: nodes.collect() });
        let message = framed(&ImportRequest { part: Some(copy) });
        vec![
            // A cluster in which anyone holds a lock is not empty.
            Load::from(Request::Grpc { method: "Cluster/Import", message, stays_open: false })
                .ending_in("REFUSED"),
            load(message!(AddMemberRequest, id: 4u64, peer_address: spare, observer: true)),
            load(PromoteMemberRequest { id: 4 }),
            load(RemoveMemberRequest { id: 4 }),
            load(TransferLeaderRequest { id: Some(follower) }),
        ]
    }

    fn of_json_and_leases(self) -> Vec<Load> {
        // It is well formed, so a quorum is asked whether its lease exists.
        let secret = format!("lease.{}", "A".repeat(43));
        let sets = vec![json!({"set": {"path": "/wide"}}); self.of(20_000)];
        vec![
            in_json("Tree/Get", json!({"path": "/blob"})),
            in_json("Tree/Set", json!({"path": "/blob", "data": BASE64_STANDARD.encode(self.blob())})),
            in_json("Tree/List", json!({"path": "/", "recursive": true})),
            in_json("Tree/Transact", json!({"operations": sets})),
            in_json("Lock/Acquire", json!({"path": "/leased", "lease_ms": 10_000, "wait_ms": 0})),
            load(RenewLeaseRequest { secret: secret.clone() }).ending_in("LOST"),
            load(ReleaseLeaseRequest { secret }).ending_in("LOST"),
        ]
    }

    fn of_other_protocols(self) -> Vec<Load> {
        let text = |text: String| Load::from(Request::Text(text));
        let pages = [
            "/metrics",
            "/readyz",
            "/healthz",
            "/",
            "/api/overview",
            "/api/locks",
            "/api/leaders",
            "/api/services",
            "/api/configs?name=big",
            "/api/sessions",
            "/api/tree?name=/wide",
            "/sd/prometheus",
        ];
        let words = "ruok isro envi srvr conf cons crst dirs dump mntr srst stat wchc wchp wchs".split(' ');
        let paths = (0..self.of(10_000)).flat_map(|number| wire::sized(format!("/absent/{number}")));
        let absent = wire::int(self.of(10_000) as i32).into_iter().chain(paths).collect();
        let set = (5, [wire::sized("/wide"), wire::sized(""), wire::int(-1)].concat());
        let others = [
            zookeeper("getData", wire::get("/blob"), false),
            zookeeper("setData", wire::set("/blob", self.blob()), false),
            zookeeper("getChildren", wire::children("/wide"), false),
            zookeeper("getAllChildrenNumber", wire::request(104, &[wire::sized("/")]), false),
            zookeeper(
                "multiRead",
                wire::multi(22, vec![(4, [wire::sized("/blob"), vec![0]].concat()); 60]),
                false,
            ),
            zookeeper("multi", wire::multi(14, vec![set; self.of(20_000)]), false),
            zookeeper(
                "setWatches",
                wire::request(101, &[vec![0; 8], wire::int(0), absent, wire::int(0)]),
                false,
            ),
            zookeeper("addWatch", wire::add_watch("/stirred", true), true).beside(self.stir()),
            zookeeper("ping", wire::ping(), false),
            dns("big.latchd", 1),
            dns("big.latchd", 28),
            dns("_big._tcp.latchd", 33),
            dns("0a000001.big.latchd", 1),
            dns("_big._tcp.absent.zone.latchd", 33),
            dns("absent.latchd", 1),
        ];
        let pages = pages.map(|path| text(format!("GET {path} HTTP/1.0\r\n\r\n")));
        pages.into_iter().chain(words.map(|word| text(word.into()))).chain(others).collect()
    }
}
