//! Named values with a history.

use latchd_client::Audience;
use pyo3::prelude::*;

use crate::arguments::{Acl, Data, Fence, Labels};
use crate::call::Handle;
use crate::client::Client;
use crate::values::Object;

/// A named value with a history.
#[pyclass(frozen, generic, module = "latchd")]
pub struct Config(Handle<latchd_client::Config>);

#[pymethods]
impl Client {
    fn config(&self, name: String) -> Config {
        Config(self.0.map(|client| client.config(name)))
    }

    #[pyo3(signature = (under=String::new()))]
    fn config_names(&self, under: String) -> PyResult<Object> {
        self.0.run(|client| async move { client.config_names(&under).await })
    }
}

#[pymethods]
impl Config {
    #[pyo3(signature = (value, *, if_revision=None, acl=None, fence=None))]
    fn publish(
        &self,
        value: Data,
        if_revision: Option<i32>,
        acl: Option<Acl>,
        fence: Option<Fence>,
    ) -> PyResult<Object> {
        self.0.run(|config| async move { with!(config.publish(value.0), if_revision, acl, fence).await })
    }

    #[pyo3(signature = (*, revision=None, local=false))]
    fn get(&self, revision: Option<i32>, local: bool) -> PyResult<Object> {
        self.0.run(|config| async move { with!(config.get(), revision; local).await })
    }

    fn history(&self) -> PyResult<Object> {
        self.0.run(|config| async move { config.history().await })
    }

    #[pyo3(signature = (revision, *, if_revision=None, fence=None))]
    fn rollback(&self, revision: i32, if_revision: Option<i32>, fence: Option<Fence>) -> PyResult<Object> {
        self.0.run(|config| async move { with!(config.rollback(revision), if_revision, fence).await })
    }

    #[pyo3(signature = (*, if_revision=None, fence=None))]
    fn delete(&self, if_revision: Option<i32>, fence: Option<Fence>) -> PyResult<Object> {
        self.0.run(|config| async move { with!(config.delete(), if_revision, fence).await })
    }

    #[pyo3(signature = (*, subscriber_id=None, labels=None))]
    fn subscribe(&self, subscriber_id: Option<String>, labels: Option<Labels>) -> PyResult<Object> {
        self.0.run(|config| async move {
            let labels = labels.into_iter().flat_map(|labels| labels.0);
            let config = labels.fold(config, |config, (key, value)| config.label(key, value));
            with!(config, subscriber_id).subscribe().await
        })
    }

    #[pyo3(signature = (value, *, percent, labels=None, fence=None))]
    fn start_gray(
        &self,
        value: Data,
        percent: u32,
        labels: Option<Labels>,
        fence: Option<Fence>,
    ) -> PyResult<Object> {
        let audience = Audience { labels: labels.map(|labels| labels.0).unwrap_or_default(), percent };
        self.0.run(|config| async move { with!(config.start_gray(value.0, audience), fence).await })
    }

    fn gray(&self) -> PyResult<Object> {
        self.0.run(|config| async move { config.gray().await })
    }

    #[pyo3(signature = (*, fence=None))]
    fn promote_gray(&self, fence: Option<Fence>) -> PyResult<Object> {
        self.0.run(|config| async move { with!(config.promote_gray(), fence).await })
    }

    #[pyo3(signature = (*, fence=None))]
    fn abort_gray(&self, fence: Option<Fence>) -> PyResult<Object> {
        self.0.run(|config| async move { with!(config.abort_gray(), fence).await })
    }

    fn subscribers(&self) -> PyResult<Object> {
        self.0.run(|config| self.0.caller.runtime.run_as_task(async move { config.subscribers().await }))
    }
}
