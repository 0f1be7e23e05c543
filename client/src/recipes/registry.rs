//! Where the instances of each service are.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use latchd_proto::v1::drain_request::Scope;
use latchd_proto::v1::{
    DeregisterRequest, DrainRequest, ListInstancesRequest, ListServicesRequest, RegisterPersistentRequest,
    RegisterRequest, SetHealthRequest, UpdateInstanceRequest, WatchServiceRequest, WatchServiceResponse,
};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::engine::Kept;
use crate::recipes::group::latest::Latest;
use crate::recipes::health::{Check, UNCHECKED};
use crate::recipes::roster::{self, Part};
use crate::{Acl, AclEntry, Client, Error, HoldState, Instance, Pending, Result, Roster, Subscription};

/// The key of the metadata that names an instance's zone.
const ZONE: &str = "zone";

/// A service, by its name.
#[derive(Clone, Debug)]
#[must_use]
pub struct Service {
    pub(crate) client: Client,
    pub(crate) name: String,
    acl: Vec<AclEntry>,
    pub(crate) matching: BTreeMap<String, String>,
    pub(crate) zone: String,
    include_unhealthy: bool,
}

impl Client {
    /// The service called `name`.
    pub fn service(&self, name: impl Into<String>) -> Service {
        Service {
            client: self.clone(),
            name: name.into(),
            acl: self.default_acl(),
            matching: BTreeMap::new(),
            zone: String::new(),
            include_unhealthy: false,
        }
    }

    /// The names of all services.
    pub async fn service_names(&self) -> Result<Vec<String>> {
        self.all_pages(|after| ListServicesRequest { after }, |page| (page.services, page.next)).await
    }
}

impl Service {
    /// The ACL of the instances registered through this handle.
    pub fn acl(mut self, acl: Acl) -> Self {
        self.acl = acl.into();
        self
    }

    /// Lists, watches and picks only instances that have this metadata, and all that was named before.
    pub fn matching(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.matching.insert(key.into(), value.into());
        self
    }

    /// The zone that this program is in. What it registers is in that zone. Lists, watches, picks and
    /// channels give the zone's instances while one of them is healthy and does not drain, and otherwise
    /// those of all zones.
    pub fn zone(mut self, zone: impl Into<String>) -> Self {
        self.zone = zone.into();
        self
    }

    /// Lists and watches unhealthy instances too, each with its reason.
    pub fn include_unhealthy(mut self) -> Self {
        self.include_unhealthy = true;
        self
    }

    /// An instance that names a zone of its own stays there.
    fn placed(&self, mut instance: Instance) -> Instance {
        if !self.zone.is_empty() {
            instance.metadata.entry(ZONE.into()).or_insert_with(|| self.zone.clone());
        }
        instance
    }

    /// Registers an instance, or just a `"host:port"`, for as long as the result is kept. It
    /// replaces any instance with the same id, which is the address unless one is given.
    pub async fn register(&self, instance: impl Into<Instance>) -> Result<Registration> {
        let instance = Arc::new(Mutex::new(Latest::new(self.placed(instance.into()))));
        let Self { client, name, acl, .. } = self.clone();
        let latest = instance.clone();
        let ask = move || {
            let mut latest = latest.lock();
            let instance = Some(latest.get());
            let request = RegisterRequest { service: name.clone(), instance, acl: acl.clone(), lease_ms: 0 };
            client.engine.hold(&request, |registered| registered.id)
        };
        let guard = ask().granted().await?;
        let id = String::clone(&guard);
        Ok(Registration {
            service: self.clone(),
            id,
            instance,
            kept: Kept::new(&self.client.engine, guard, ask),
            checker: None,
        })
    }

    /// Like [`register`](Self::register), for an instance that gets traffic only while it passes its check.
    /// It does not wait for the first pass.
    pub async fn register_checked(
        &self,
        instance: impl Into<Instance>,
        check: Check,
    ) -> Result<Registration> {
        check.validate()?;
        let mut registration =
            self.register(Instance { unhealthy: UNCHECKED.into(), ..instance.into() }).await?;
        let (instance, lost) = (registration.instance.clone(), registration.kept.lost());
        let (client, service, id) = (self.client.clone(), self.name.clone(), registration.id.clone());
        // It is sent while the instance is locked, so that it cannot pass a registration that has later news.
        let report = {
            let instance = instance.clone();
            move || {
                let latest = instance.lock();
                let unhealthy = latest.base.unhealthy.clone();
                let request = SetHealthRequest { service: service.clone(), id: id.clone(), unhealthy };
                client.write(request, drop).send()
            }
        };
        let checking = check.run(move |unhealthy| instance.lock().base.unhealthy = unhealthy, report);
        registration.checker = Some(self.client.engine.spawn(async move {
            tokio::select! {
                _ = lost => {}
                () = checking => {}
            }
        }));
        Ok(registration)
    }

    /// Registers an instance that stays until it is deregistered, and gives its id.
    pub async fn register_persistent(&self, instance: impl Into<Instance>) -> Result<String> {
        let Self { client, name: service, acl, .. } = self.clone();
        let request =
            RegisterPersistentRequest { service, instance: Some(self.placed(instance.into())), acl };
        client.write(request, |registered| registered.id).await
    }

    /// Replaces the address, metadata and weight of the instance with the same id.
    pub async fn update(&self, instance: Instance) -> Result<()> {
        self.send_update(self.placed(instance)).await
    }

    fn send_update(&self, instance: Instance) -> Pending<UpdateInstanceRequest, ()> {
        let request = UpdateInstanceRequest { service: self.name.clone(), instance: Some(instance) };
        self.client.write(request, drop).send()
    }

    /// Stops new work for an instance. It stays listed, and its picks run on. Whatever registers under its id
    /// is drained too, until this is undone, the instance is deregistered, or it has been away for a day.
    pub async fn drain(&self, id: impl Into<String>) -> Result<()> {
        self.drain_within(id.into(), Scope::Id).await
    }

    async fn drain_within(&self, id: String, scope: Scope) -> Result<()> {
        let request = DrainRequest { service: self.name.clone(), id, undo: false, scope: scope.into() };
        self.client.write(request, drop).await
    }

    /// Gives an instance that drains work again.
    pub async fn undrain(&self, id: impl Into<String>) -> Result<()> {
        let request =
            DrainRequest { service: self.name.clone(), id: id.into(), undo: true, ..Default::default() };
        self.client.write(request, drop).await
    }

    /// Removes an instance, whoever registered it.
    pub async fn deregister(&self, id: impl Into<String>) -> Result<()> {
        self.client.write(DeregisterRequest { service: self.name.clone(), id: id.into() }, drop).await
    }

    /// The healthy instances in order of id, each with its present load.
    pub async fn instances(&self) -> Result<Vec<Instance>> {
        let request = |after| ListInstancesRequest {
            service: self.name.clone(),
            after,
            matching: self.matching.clone(),
            zone: self.zone.clone(),
            include_unhealthy: self.include_unhealthy,
            ..Default::default()
        };
        self.client.all_pages(request, |page| (page.instances, page.next)).await
    }

    /// The present instances, then each change.
    pub async fn watch(&self) -> Result<Subscription<Roster<Instance>>> {
        let mut follow = roster::follow(|instance: &Instance| &instance.id);
        let fold = move |WatchServiceResponse { reset, present, gone, more }| {
            follow(Part { reset, present, gone, more })
        };
        let request = WatchServiceRequest {
            service: self.name.clone(),
            matching: self.matching.clone(),
            zone: self.zone.clone(),
            include_unhealthy: self.include_unhealthy,
        };
        self.client.engine.subscribe(request, fold).await
    }
}

/// An instance that is registered, and is registered again after each expired session.
/// Dropping it deregisters.
#[must_use = "dropping a registration deregisters the instance"]
pub struct Registration {
    service: Service,
    id: String,
    instance: Arc<Mutex<Latest<Instance>>>,
    kept: Kept,
    checker: Option<AbortOnDropHandle<()>>,
}

impl Registration {
    /// The instance's id within its service.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// `Suspended` also covers the time from an expiry until it is registered again.
    pub fn state(&self) -> HoldState {
        self.kept.state()
    }

    /// Resolves when someone else has replaced or removed the instance, or the client is closed.
    pub async fn lost(&self) -> Error {
        self.kept.lost().await
    }

    /// Replaces the instance's address, metadata and weight, now and in later sessions.
    pub async fn update(&self, instance: impl Into<Instance>) -> Result<()> {
        self.kept.check().await?;
        let instance = self.service.placed(Instance { id: self.id.clone(), ..instance.into() });
        let reply = {
            let mut latest = self.instance.lock();
            let sent = self.service.send_update(instance.clone());
            latest.record(sent, move |old| {
                *old =
                    Instance { draining: old.draining, unhealthy: old.unhealthy.clone(), ..instance.clone() };
            })
        };
        reply.await
    }

    /// Stops new work for the instance, now and in later sessions, as before a shutdown. The drain ends with
    /// this registration.
    pub async fn drain(&self) -> Result<()> {
        self.kept.check().await?;
        self.instance.lock().base.draining = true;
        self.service.drain_within(self.id.clone(), Scope::Registration).await
    }

    /// Tells the balancer of load that the instance has beside its picks, until the next report.
    pub async fn report_load(&self, load: u32) -> Result<()> {
        self.kept.check().await?;
        self.service.report_load(&self.id, load).await
    }

    /// Deregisters the instance, and waits for the server to confirm.
    pub async fn release(self) -> Result<()> {
        drop(self.checker);
        self.kept.release().await
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Registration").field(&self.service.name).field(&self.id).finish()
    }
}
