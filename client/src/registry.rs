//! Where the instances of each service are.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, mem};

use latchd_proto::v1::{
    DeregisterRequest, ListInstancesRequest, ListServicesRequest, RegisterPersistentRequest, RegisterRequest,
    UpdateInstanceRequest, WatchServiceRequest, WatchServiceResponse,
};
use parking_lot::Mutex;

use crate::engine::Kept;
use crate::{Acl, AclEntry, Client, Error, HoldState, Instance, Result, Subscription};

/// A service, by its name.
#[derive(Clone, Debug)]
#[must_use]
pub struct Service {
    pub(crate) client: Client,
    pub(crate) name: String,
    acl: Vec<AclEntry>,
}

/// A service's instances after a change.
#[derive(Clone, Debug, Default)]
pub struct ServiceUpdate {
    /// All of them, by id.
    pub instances: Arc<BTreeMap<String, Instance>>,
    /// Those that are new or differ since the last update.
    pub changed: Vec<Instance>,
    /// Those that are gone since the last update.
    pub gone: Vec<Instance>,
}

impl Client {
    /// The service called `name`.
    pub fn service(&self, name: impl Into<String>) -> Service {
        Service { client: self.clone(), name: name.into(), acl: self.default_acl() }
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

    /// Registers an instance, or just a `"host:port"`, for as long as the result is kept. It
    /// replaces any instance with the same id, which is the address unless one is given.
    pub async fn register(&self, instance: impl Into<Instance>) -> Result<Registration> {
        let instance = Arc::new(Mutex::new(instance.into()));
        let (Self { client, name, acl }, latest) = (self.clone(), instance.clone());
        let ask = move || {
            let instance = Some(latest.lock().clone());
            let request = RegisterRequest { service: name.clone(), instance, acl: acl.clone() };
            client.engine.hold(None, move |_| request.clone(), |registered| registered.id)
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
        let Self { client, name: service, acl } = self.clone();
        let request = RegisterPersistentRequest { service, instance: Some(instance.into()), acl };
        client.write(request, |registered| registered.id).await
    }

    /// Replaces the address, metadata and weight of the instance with the same id.
    pub async fn update(&self, instance: Instance) -> Result<()> {
        let request = UpdateInstanceRequest { service: self.name.clone(), instance: Some(instance) };
        self.client.write(request, drop).await
    }

    /// Removes an instance, whoever registered it.
    pub async fn deregister(&self, id: impl Into<String>) -> Result<()> {
        self.client.write(DeregisterRequest { service: self.name.clone(), id: id.into() }, drop).await
    }

    /// All instances in order of id, each with its present load.
    pub async fn instances(&self) -> Result<Vec<Instance>> {
        let request =
            |after| ListInstancesRequest { service: self.name.clone(), after, ..Default::default() };
        self.client.all_pages(request, |page| (page.instances, page.next)).await
    }

    /// The present instances, then each change.
    pub async fn watch(&self) -> Result<Subscription<ServiceUpdate>> {
        let mut view = View::default();
        let request = WatchServiceRequest { service: self.name.clone() };
        self.client.engine.subscribe(request, move |part| view.apply(part)).await
    }
}

#[derive(Default)]
struct View {
    update: ServiceUpdate,
    /// What was known before a reset and has not been named since.
    unconfirmed: BTreeMap<String, Instance>,
}

impl View {
    fn apply(&mut self, part: WatchServiceResponse) -> Option<ServiceUpdate> {
        let ServiceUpdate { instances, changed, gone } = &mut self.update;
        let known = Arc::make_mut(instances);
        if part.reset {
            self.unconfirmed.append(known);
        }
        gone.extend(part.gone.iter().filter_map(|id| known.remove(id)));
        for instance in part.present {
            let before = known.insert(instance.id.clone(), instance.clone());
            if before.or_else(|| self.unconfirmed.remove(&instance.id)).as_ref() != Some(&instance) {
                changed.push(instance);
            }
        }
        (!part.more).then(|| {
            gone.extend(mem::take(&mut self.unconfirmed).into_values());
            ServiceUpdate { instances: instances.clone(), changed: mem::take(changed), gone: mem::take(gone) }
        })
    }
}

/// An instance that is registered, and is registered again after each expired session.
/// Dropping it deregisters.
#[must_use = "dropping a registration deregisters the instance"]
pub struct Registration {
    service: Service,
    id: String,
    instance: Arc<Mutex<Instance>>,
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
        if self.state() == HoldState::Lost {
            return Err(self.lost().await);
        }
        let instance = Instance { id: self.id.clone(), ..instance.into() };
        self.service.update(instance.clone()).await?;
        *self.instance.lock() = instance;
        Ok(())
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
