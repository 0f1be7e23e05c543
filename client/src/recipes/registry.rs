//! Where the instances of each service are.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use latchd_proto::v1::{
    DeregisterRequest, DrainRequest, ListInstancesRequest, ListServicesRequest, RegisterPersistentRequest,
    RegisterRequest, UpdateInstanceRequest, WatchServiceRequest, WatchServiceResponse,
};
use parking_lot::Mutex;

use crate::engine::Kept;
use crate::recipes::group::latest::Latest;
use crate::recipes::roster::{self, Part};
use crate::{Acl, AclEntry, Client, Error, HoldState, Instance, Pending, Result, Roster, Subscription};

/// A service, by its name.
#[derive(Clone, Debug)]
#[must_use]
pub struct Service {
    pub(crate) client: Client,
    pub(crate) name: String,
    acl: Vec<AclEntry>,
    pub(crate) matching: BTreeMap<String, String>,
}

impl Client {
    /// The service called `name`.
    pub fn service(&self, name: impl Into<String>) -> Service {
        Service {
            client: self.clone(),
            name: name.into(),
            acl: self.default_acl(),
            matching: BTreeMap::new(),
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

    /// Registers an instance, or just a `"host:port"`, for as long as the result is kept. It
    /// replaces any instance with the same id, which is the address unless one is given.
    pub async fn register(&self, instance: impl Into<Instance>) -> Result<Registration> {
        let instance = Arc::new(Mutex::new(Latest::new(instance.into())));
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
        })
    }

    /// Registers an instance that stays until it is deregistered, and gives its id.
    pub async fn register_persistent(&self, instance: impl Into<Instance>) -> Result<String> {
        let Self { client, name: service, acl, .. } = self.clone();
        let request = RegisterPersistentRequest { service, instance: Some(instance.into()), acl };
        client.write(request, |registered| registered.id).await
    }

    /// Replaces the address, metadata and weight of the instance with the same id.
    pub async fn update(&self, instance: Instance) -> Result<()> {
        self.send_update(instance).await
    }

    fn send_update(&self, instance: Instance) -> Pending<UpdateInstanceRequest, ()> {
        let request = UpdateInstanceRequest { service: self.name.clone(), instance: Some(instance) };
        self.client.write(request, drop).send()
    }

    /// Stops new work for an instance. It stays listed, and its picks run on.
    pub async fn drain(&self, id: impl Into<String>) -> Result<()> {
        self.client.write(DrainRequest { service: self.name.clone(), id: id.into(), undo: false }, drop).await
    }

    /// Gives an instance that drains work again.
    pub async fn undrain(&self, id: impl Into<String>) -> Result<()> {
        self.client.write(DrainRequest { service: self.name.clone(), id: id.into(), undo: true }, drop).await
    }

    /// Removes an instance, whoever registered it.
    pub async fn deregister(&self, id: impl Into<String>) -> Result<()> {
        self.client.write(DeregisterRequest { service: self.name.clone(), id: id.into() }, drop).await
    }

    /// All instances in order of id, each with its present load.
    pub async fn instances(&self) -> Result<Vec<Instance>> {
        let request = |after| ListInstancesRequest {
            service: self.name.clone(),
            after,
            matching: self.matching.clone(),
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
        let request = WatchServiceRequest { service: self.name.clone(), matching: self.matching.clone() };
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
        let instance = Instance { id: self.id.clone(), ..instance.into() };
        let reply = {
            let mut latest = self.instance.lock();
            let sent =
                self.service.send_update(Instance { draining: latest.base.draining, ..instance.clone() });
            latest.record(sent, move |old| *old = Instance { draining: old.draining, ..instance.clone() })
        };
        reply.await
    }

    /// Stops new work for the instance, now and in later sessions, as before a shutdown.
    pub async fn drain(&self) -> Result<()> {
        self.kept.check().await?;
        self.instance.lock().base.draining = true;
        self.service.drain(&self.id).await
    }

    /// Tells the balancer of load that the instance has beside its picks, until the next report.
    pub async fn report_load(&self, load: u32) -> Result<()> {
        self.kept.check().await?;
        self.service.report_load(&self.id, load).await
    }

    /// Deregisters the instance, and waits for the server to confirm.
    pub async fn release(self) -> Result<()> {
        self.kept.release().await
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Registration").field(&self.service.name).field(&self.id).finish()
    }
}
