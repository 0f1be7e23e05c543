//! Carries out each op with the client.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream::{BoxStream, StreamExt, TryStreamExt};
use futures_util::{FutureExt, TryFutureExt};
use latchd_client::{
    Acl, Audience, Check, Claim, Client, ConfigUpdate, Fence, Instance, LockGuard, Result, Subscription,
    Ticket, Transaction, TreeCache,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::command::Command;
use crate::holds::{Hold, Reported};

/// Applies the options that are given: `with!(op, version(Some(4)); recursive if true)`.
macro_rules! with {
    ($op:expr $(, $method:ident($value:expr))* $(; $($flag:ident if $on:expr),+)?) => {
        // Unlike `let`, it keeps the temporaries that the op borrows.
        match $op {
            op => {
                $(let op = match $value { Some(value) => op.$method(value), None => op };)*
                $($(let op = if $on { op.$flag() } else { op };)+)?
                op
            }
        }
    };
}

/// What commands have made, by their ids.
#[derive(Default)]
pub struct Driver {
    clients: Mutex<HashMap<u64, Client>>,
    holds: Mutex<HashMap<u64, Hold>>,
    tickets: Mutex<HashMap<u64, Ticket<Claim>>>,
    fences: Mutex<HashMap<u64, Fence>>,
    caches: Mutex<HashMap<u64, TreeCache>>,
    subscriptions: Mutex<HashMap<u64, BoxStream<'static, Result<Value>>>>,
}

impl Driver {
    pub async fn close_clients(&self) {
        let clients = mem::take(&mut *self.clients.lock());
        join_all(clients.values().map(Client::close)).await;
    }

    pub async fn run(&self, command: Command) -> Result<Value> {
        let Command { id, on, .. } = command;
        Ok(match command.op.as_str() {
            "connect" => {
                let may_be_offline = command.allow_offline;
                let builder = command.into_options()?.builder()?;
                let client = with!(builder; allow_offline if may_be_offline).connect().await?;
                let granted = client.session_timeout().unwrap_or_default().as_millis();
                self.clients.lock().insert(id, client);
                json!({"session_timeout_ms": granted})
            }
            "cached" => json!(self.caches.lock()[&on].get(&command.path).map(|node| text(node.bytes()))),
            "state" => json!(format!("{:?}", self.holds.lock()[&on].state()).to_lowercase()),
            "next" => {
                let mut updates = self.subscriptions.lock().remove(&on).expect("one `next` at a time");
                let update = updates.next().await;
                self.subscriptions.lock().insert(on, updates);
                update.expect("a subscription ends with an error")?
            }
            "update" => {
                let member = match &self.holds.lock()[&on] {
                    Hold::Member(member) => Arc::clone(member),
                    _ => panic!("only a member has a status"),
                };
                json!(member.update(command.data).await?)
            }
            "set_data" => {
                let Some(Hold::Node(node)) = self.holds.lock().remove(&on) else {
                    panic!("it is no kept node")
                };
                let set = node.set(command.data).await;
                self.holds.lock().insert(on, Hold::Node(node));
                json!(set?)
            }
            "is_waiting" => json!(self.tickets.lock()[&on].is_waiting()),
            "withdraw" => json!(self.tickets.lock().remove(&on).is_some()),
            "granted" => {
                let ticket = self.tickets.lock().remove(&on).expect("a ticket is used once");
                self.keep_lock(id, ticket.granted().await?)
            }
            "drain_own" => {
                let instance = match &self.holds.lock()[&on] {
                    Hold::Instance(instance) => Arc::clone(instance),
                    _ => panic!("only an instance drains"),
                };
                json!(instance.drain().await?)
            }
            op @ ("release" | "acknowledge" | "leave" | "downgrade") => {
                let hold = self.holds.lock().remove(&on).expect("a hold ends once");
                match (op, hold) {
                    ("acknowledge", Hold::Item(item)) => json!(item.acknowledge().await?),
                    ("leave", Hold::Round(round)) => json!(round.leave().await?),
                    ("downgrade", Hold::Write(write)) => {
                        self.keep_lock(id, write.into_guard().await.downgrade().await?)
                    }
                    (_, hold) => json!(hold.release().await?),
                }
            }
            _ => {
                let client = self.clients.lock()[&on].clone();
                self.run_on(&client, command).await?
            }
        })
    }

    async fn run_on(&self, client: &Client, command: Command) -> Result<Value> {
        let wait = command.wait();
        let fence = command.fence.map(|hold| self.fences.lock()[&hold].clone());
        let Command { id, path, name, data, size, owner, version, .. } = command;
        let service = client.service(command.service).zone(command.zone);
        let service = with!(service; include_unhealthy if command.include_unhealthy);
        Ok(match command.op.as_str() {
            "close" => json!(client.close().await?),

            "create" => {
                let acl = command.creator_only.then(Acl::creator_only);
                let create = with!(client.create(path, data), acl(acl);
                    ephemeral if command.ephemeral,
                    sequential if command.sequential,
                    parents if command.parents);
                json!(create.await?.path)
            }
            "get" => {
                let node = client.get(path).await?;
                json!({"data": text(node.bytes()), "version": node.stat.version})
            }
            "exists" => json!(client.exists(path).await?.is_some()),
            "set" => json!(with!(client.set(path, data), version(version), fence(fence)).await?.version),
            "delete" => {
                json!(with!(client.delete(path), version(version); recursive if command.recursive).await?)
            }
            "children" => json!(client.children(&path).await?),
            "transaction" => {
                let transaction = with!(client.transaction(), check_held(fence));
                let steps = command.steps.into_iter();
                steps.fold(transaction, |transaction, step| add_step(client, transaction, step)).await?;
                Value::Null
            }
            "delete_in_parts" => json!(client.delete_in_parts(&path).await?),
            "pipeline" => {
                let sent = command.steps.into_iter().map(|step| match step.op.as_str() {
                    "set" => client.set(step.path, step.data).send().map_ok(drop).boxed(),
                    _ => client.set_acl(step.path, Acl::read_only()).send().map_ok(drop).boxed(),
                });
                let results = join_all(sent).await;
                results
                    .iter()
                    .map(|result| json!(result.as_ref().err().map(|error| error.reason())))
                    .collect()
            }
            "request_lock" => {
                let ticket = client.lock(path).request().in_line().await?;
                self.tickets.lock().insert(id, ticket);
                Value::Null
            }
            "tree_cache" => {
                let cache = client.tree_cache(path).await?;
                self.caches.lock().insert(id, cache);
                Value::Null
            }

            "lock" if command.r#try => {
                let guard = with!(client.lock(path), owner(owner)).try_acquire().await?;
                json!(guard.map(|guard| self.keep_lock(id, guard)))
            }
            "lock" => self.keep_lock(id, with!(client.lock(path), owner(owner), wait(wait)).acquire().await?),
            "read_lock" => {
                self.keep_lock(id, with!(client.read_lock(path), owner(owner), wait(wait)).acquire().await?)
            }
            "write_lock" => {
                let guard = with!(client.write_lock(path), owner(owner), wait(wait)).acquire().await?;
                let grant = self.keep_fence(id, &guard);
                self.keep(id, Hold::Write(Reported::new(id, guard)), grant)
            }
            "semaphore" => {
                let semaphore = with!(client.semaphore(path, size), permits(command.permits), wait(wait));
                self.keep_lock(id, semaphore.acquire().await?)
            }
            "multi_lock" => {
                let guard = with!(client.multi_lock(command.paths), wait(wait)).acquire().await?;
                self.keep(id, Hold::Multi(guard), Value::Null)
            }
            "campaign" => self.keep_lock(id, client.latch(path).campaign(name).await?),
            "enter" => {
                let round = with!(client.double_barrier(path, size), wait(wait)).enter().await?;
                self.keep(id, Hold::Round(round), Value::Null)
            }
            "take" => {
                let item = with!(client.queue(path), wait(wait)).take().await?;
                let result = json!({"data": text(&item.data), "returns": item.returns});
                self.keep(id, Hold::Item(item), result)
            }
            "pick" => {
                let pick = service.pick().await?;
                let result = json!(pick.id);
                self.keep(id, Hold::Pick(pick), result)
            }
            "register" => {
                let instance = Instance { id: name, address: command.address, ..Instance::default() };
                let registration = match command.check {
                    Some(file) => service.register_checked(instance, check_of(file)).await?,
                    None => service.register(instance).await?,
                };
                self.keep(id, Hold::Instance(Arc::new(registration)), Value::Null)
            }
            "join" => {
                let member = client.group(path).join(name, data).await?;
                self.keep(id, Hold::Member(Arc::new(member)), Value::Null)
            }
            "keep_node" => self.keep(id, Hold::Node(client.keep_node(&path, data).await?), Value::Null),

            "inspect" => {
                let state = client.lock(path).inspect().await?;
                json!({"holders": state.holder_count, "waiters": state.waiter_count})
            }
            "ask_to_release" => json!(client.lock(path).ask_to_release().await?),
            "leader" => json!(client.latch(path).leader().await?.map(|leader| leader.label)),
            "lead_in_turns" => {
                let mut is_first = true;
                let term = async move |_: &LockGuard| {
                    if mem::take(&mut is_first) {
                        std::future::pending::<()>().await;
                    }
                    ControlFlow::Break(Value::Null)
                };
                client.lead_in_turns(&path, &name, term).await?
            }
            "barrier_set" => json!(client.barrier(path).set().await?),
            "barrier_remove" => json!(client.barrier(path).remove().await?),
            "barrier_wait" => json!(client.barrier(path).wait().await?),
            "put" => json!(with!(client.queue(path).put(data), priority(command.priority)).await?),
            "pop" => json!(client.queue(path).pop().await?.map(|item| text(&item.data))),
            "counter_add" => {
                let delta = command.delta.parse().expect("a delta is a number");
                json!(client.counter(path).add(delta).await?.to_string())
            }
            "counter_get" => json!(client.counter(path).get().await?.to_string()),
            "reserve_ids" => json!(client.reserve_ids(path, command.count).await?.start().to_string()),
            "members" => {
                let members = client.group(path).members().await?.into_iter();
                json!(members.map(|member| (member.id, text(&member.status))).collect::<BTreeMap<_, _>>())
            }
            "publish" => {
                let config = client.config(name);
                json!(
                    with!(config.publish(data), if_revision(command.if_revision), message(command.message))
                        .await?
                )
            }
            "rollback" => json!(client.config(name).rollback(command.revision).await?),
            "start_gray" => {
                json!(
                    client
                        .config(name)
                        .start_gray(data, Audience { percent: 100, ..Audience::default() })
                        .await?
                )
            }
            "history" => {
                client.config(name).history().await?.iter().map(|it| json!([it.author, it.message])).collect()
            }
            "diff" => json!(client.config(name).diff().await?),
            "set_schema" => json!(client.config(name).set_schema(&command.format, &data).await?),
            "schema" => json!(client.config(name).schema().await?.map(|it| [it.format, it.json_schema])),
            "subscribers" => {
                let all = client.config(name).subscribers().await?.into_values().flatten().flatten();
                Value::Object(all.map(|it| (it.id, json!([it.applied, it.rejection]))).collect())
            }
            "wait_applied" => {
                let (config, wait) = (client.config(name), wait.unwrap_or_default());
                let rollout = match command.revision {
                    0 => config.wait_gray_applied(wait).await?,
                    revision => config.wait_applied(revision, wait).await?,
                };
                let rest: Vec<_> = rollout.subscribers.iter().map(|it| &it.id).collect();
                json!([rollout.complete, rollout.applied, rest])
            }
            "instances" => {
                let show = |it: Instance| (it.id, json!({"address": it.address, "draining": it.draining}));
                Value::Object(service.instances().await?.into_iter().map(show).collect())
            }
            "reasons" => {
                let instances = service.instances().await?.into_iter();
                Value::Object(instances.map(|it| (it.id, json!(it.unhealthy))).collect())
            }
            "undrain" => json!(service.undrain(name).await?),
            "drain" => json!(service.drain(name).await?),

            "watch" => {
                let changes = with!(client.watch(path); recursive if command.recursive).start().await?;
                self.keep_updates(id, changes, |changes| {
                    let events = changes.events.iter().map(|event| {
                        let kind = event.kind().as_str_name();
                        json!({"kind": kind, "path": event.path, "data": text(event.data())})
                    });
                    json!({"reset": changes.reset, "events": events.collect::<Value>()})
                })
            }
            "observe" => self.keep_updates(id, client.latch(path).observe().await?, |leader| {
                json!(leader.map(|leader| leader.label))
            }),
            "subscribe" => {
                let config = with!(
                    client.config(name),
                    subscriber_id(command.subscriber_id),
                    cache_file(command.cache_file)
                );
                self.keep_updates(id, config.subscribe().await?, apply)
            }
            "watch_service" => {
                self.keep_updates(id, service.watch().await?, |roster| roster.all.keys().cloned().collect())
            }
            op => panic!("there is no op {op}"),
        })
    }

    fn keep(&self, id: u64, hold: Hold, result: Value) -> Value {
        self.holds.lock().insert(id, hold);
        result
    }

    fn keep_fence(&self, id: u64, claim: &Claim) -> Value {
        self.fences.lock().insert(id, claim.fence());
        json!({"token": claim.token().to_string(), "node": claim.node()})
    }

    fn keep_lock(&self, id: u64, guard: LockGuard) -> Value {
        let grant = self.keep_fence(id, &guard);
        self.keep(id, Hold::lock(id, guard), grant)
    }

    fn keep_updates<T: Send + 'static>(
        &self,
        id: u64,
        updates: Subscription<T>,
        show: fn(T) -> Value,
    ) -> Value {
        self.subscriptions.lock().insert(id, updates.map_ok(show).boxed());
        Value::Null
    }
}

fn add_step<'a>(client: &Client, transaction: Transaction<'a>, step: Command) -> Transaction<'a> {
    match step.op.as_str() {
        "create" => transaction.then(client.create(step.path, step.data)),
        "set" => transaction.then(client.set(step.path, step.data)),
        "delete" => transaction.then(client.delete(step.path)),
        _ => transaction.check_version(step.path, step.version.expect("a check names a version")),
    }
}

fn apply(update: ConfigUpdate) -> Value {
    let Some(current) = &update.current else { return Value::Null };
    let data = text(&current.value);
    if data.starts_with("bad") {
        update.reject(&data);
    } else {
        update.acknowledge();
    }
    let mut result = json!({"revision": current.revision, "data": data});
    if update.stale {
        result["stale"] = true.into();
    }
    result
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn check_of(file: PathBuf) -> Check {
    let check = Check::new(move || {
        let word = std::fs::read_to_string(&file).unwrap_or_default();
        async move {
            match word.as_str() {
                "pass" => Ok(()),
                "hang" => std::future::pending().await,
                _ => Err(word),
            }
        }
    });
    check.interval(Duration::from_millis(50)).timeout(Duration::from_secs(1)).failures(2).passes(2)
}
