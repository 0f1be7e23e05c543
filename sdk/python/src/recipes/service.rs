//! The registry, and the balancer.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use latchd_client::{Error, HoldState, Result};
use pyo3::prelude::*;

use super::check;
use crate::arguments::{Acl, Instance, Labels, Seconds};
use crate::call::Handle;
use crate::client::Client;
use crate::hold::{Hold, Holding};
use crate::resource::{Open, Resource};
use crate::values::{Object, to_python};

/// A service, whose instances register and are found.
#[pyclass(frozen, generic, module = "latchd")]
pub struct Service(Handle<latchd_client::Service>);

/// An instance that is registered, and is registered again after each expired session.
#[pyclass(frozen, generic, get_all, extends = Hold, module = "latchd")]
pub struct Registration {
    id: String,
}

/// An instance, and one unit of load on it.
#[pyclass(frozen, generic, get_all, extends = Hold, module = "latchd")]
pub struct Pick {
    instance: Object,
}

/// A service's instances, kept up to date in the background.
#[pyclass(frozen, generic, extends = Resource, module = "latchd")]
pub struct ServiceCache(Open<Followed>);

pub struct Followed {
    cache: latchd_client::ServiceCache,
    /// A clone, which remembers the last change that it has told of.
    changes: tokio::sync::Mutex<latchd_client::ServiceCache>,
}

to_python!(for latchd_client::Registration, |registration, py, caller| {
    Hold::object(py, caller, Registration { id: registration.id().to_owned() }, registration)
});
to_python!(for latchd_client::Pick, |guard, py, caller| {
    let instance = latchd_client::Instance::clone(&guard).into_python(py, caller)?;
    Hold::object(py, caller, Pick { instance }, guard)
});
to_python!(for latchd_client::ServiceCache, |cache, py, caller| {
    Resource::object(py, caller, Followed { changes: cache.clone().into(), cache }, ServiceCache)
});

impl Holding for latchd_client::Registration {
    fn state(&self) -> HoldState {
        self.state()
    }

    fn lost(&self) -> BoxFuture<'_, Error> {
        self.lost().boxed()
    }

    fn release(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        (*self).release().boxed()
    }
}

#[pymethods]
impl Client {
    #[pyo3(signature = (name, *, matching=None, zone=None, include_unhealthy=false, acl=None))]
    fn service(
        &self,
        name: String,
        matching: Option<Labels>,
        zone: Option<String>,
        include_unhealthy: bool,
        acl: Option<Acl>,
    ) -> Service {
        let matching = matching.into_iter().flat_map(|labels| labels.0);
        Service(self.0.map(|client| {
            matching
                .fold(with!(client.service(name), acl, zone; include_unhealthy), |service, (key, value)| {
                    service.matching(key, value)
                })
        }))
    }

    fn service_names(&self) -> PyResult<Object> {
        self.0.run(|client| async move { client.service_names().await })
    }
}

#[pymethods]
impl Service {
    #[pyo3(signature = (instance, *, check=None))]
    fn register(&self, instance: Instance, check: Option<&Bound<'_, PyAny>>) -> PyResult<Object> {
        let check = check.map(|check| check::start(&self.0.caller, check)).transpose()?;
        self.0.run(|service| async move {
            match check {
                Some(check) => service.register_checked(instance.0, check).await,
                None => service.register(instance.0).await,
            }
        })
    }

    fn register_persistent(&self, instance: Instance) -> PyResult<Object> {
        self.0.run(|service| async move { service.register_persistent(instance.0).await })
    }

    fn update(&self, instance: Instance) -> PyResult<Object> {
        self.0.run(|service| async move { service.update(instance.0).await })
    }

    fn drain(&self, id: String) -> PyResult<Object> {
        self.0.run(|service| async move { service.drain(id).await })
    }

    fn undrain(&self, id: String) -> PyResult<Object> {
        self.0.run(|service| async move { service.undrain(id).await })
    }

    fn deregister(&self, id: String) -> PyResult<Object> {
        self.0.run(|service| async move { service.deregister(id).await })
    }

    fn report_load(&self, id: String, load: u32) -> PyResult<Object> {
        self.0.run(|service| async move { service.report_load(id, load).await })
    }

    fn instances(&self) -> PyResult<Object> {
        self.0.run(|service| async move { service.instances().await })
    }

    fn watch(&self) -> PyResult<Object> {
        self.0.run(|service| async move { service.watch().await })
    }

    fn cache(&self) -> PyResult<Object> {
        self.0.run(|service| async move { service.cache().await })
    }

    fn pick(&self) -> PyResult<Object> {
        self.0.run(|service| async move { service.pick().await })
    }
}

#[pymethods]
impl Registration {
    fn update(this: &Bound<'_, Self>, instance: Instance) -> PyResult<Object> {
        this.as_super().get().use_with(|own: &latchd_client::Registration| own.update(instance.0).boxed())
    }

    fn drain(this: &Bound<'_, Self>) -> PyResult<Object> {
        this.as_super().get().use_with(|own: &latchd_client::Registration| own.drain().boxed())
    }

    fn report_load(this: &Bound<'_, Self>, load: u32) -> PyResult<Object> {
        this.as_super().get().use_with(move |own: &latchd_client::Registration| own.report_load(load).boxed())
    }
}

#[pymethods]
impl ServiceCache {
    fn instances(&self, py: Python<'_>) -> PyResult<Object> {
        self.0.read(py, |followed| Arc::unwrap_or_clone(followed.cache.instances()))
    }

    #[pyo3(signature = (timeout=None))]
    fn changed(&self, timeout: Option<Seconds>) -> PyResult<Object> {
        self.0.run(timeout, |followed| async move {
            followed.changes.lock().await.changed().await;
            Ok(())
        })
    }
}
