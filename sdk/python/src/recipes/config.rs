//! Named values with a history.

use std::path::PathBuf;

use latchd_client::Audience;
use pyo3::prelude::*;

use crate::arguments::{Acl, Data, Fence, Labels, Seconds};
use crate::call::Handle;
use crate::client::Client;
use crate::values::{Object, to_python};

/// A named value with a history.
#[pyclass(frozen, generic, module = "latchd")]
pub struct Config(Handle<latchd_client::Config>);

/// Answers for one update.
#[pyclass(frozen, module = "latchd")]
pub struct Answerer(Handle<latchd_client::Answerer>);

to_python!(for latchd_client::Answerer, |recipe, py, caller| {
    Ok(Py::new(py, Answerer(Handle { caller: caller.clone(), recipe }))?.into_any())
});

#[pymethods]
impl Answerer {
    fn acknowledge(&self) -> PyResult<()> {
        self.0.caller.check_process()?;
        self.0.recipe.acknowledge();
        Ok(())
    }

    fn reject(&self, reason: &str) -> PyResult<()> {
        self.0.caller.check_process()?;
        self.0.recipe.reject(reason);
        Ok(())
    }
}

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
    #[pyo3(signature = (value, *, message=None, if_revision=None, acl=None, fence=None))]
    fn publish(
        &self,
        value: Data,
        message: Option<String>,
        if_revision: Option<i32>,
        acl: Option<Acl>,
        fence: Option<Fence>,
    ) -> PyResult<Object> {
        self.0.run(
            |config| async move { with!(config.publish(value.0), message, if_revision, acl, fence).await },
        )
    }

    #[pyo3(signature = (*, revision=None, local=false))]
    fn get(&self, revision: Option<i32>, local: bool) -> PyResult<Object> {
        self.0.run(|config| async move { with!(config.get(), revision; local).await })
    }

    fn history(&self) -> PyResult<Object> {
        self.0.run(|config| async move { config.history().await })
    }

    #[pyo3(signature = (revision, *, message=None, if_revision=None, fence=None))]
    fn rollback(
        &self,
        revision: i32,
        message: Option<String>,
        if_revision: Option<i32>,
        fence: Option<Fence>,
    ) -> PyResult<Object> {
        self.0
            .run(|config| async move { with!(config.rollback(revision), message, if_revision, fence).await })
    }

    #[pyo3(signature = (*, if_revision=None, fence=None))]
    fn delete(&self, if_revision: Option<i32>, fence: Option<Fence>) -> PyResult<Object> {
        self.0.run(|config| async move { with!(config.delete(), if_revision, fence).await })
    }

    #[pyo3(signature = (*, subscriber_id=None, labels=None, cache_file=None))]
    fn subscribe(
        &self,
        subscriber_id: Option<String>,
        labels: Option<Labels>,
        cache_file: Option<PathBuf>,
    ) -> PyResult<Object> {
        self.0.run(|config| async move {
            let labels = labels.into_iter().flat_map(|labels| labels.0);
            let config = labels.fold(config, |config, (key, value)| config.label(key, value));
            with!(config, subscriber_id, cache_file).subscribe().await
        })
    }

    #[pyo3(signature = (value, *, percent, labels=None, message=None, fence=None))]
    fn start_gray(
        &self,
        value: Data,
        percent: u32,
        labels: Option<Labels>,
        message: Option<String>,
        fence: Option<Fence>,
    ) -> PyResult<Object> {
        let audience = Audience { labels: labels.map(|labels| labels.0).unwrap_or_default(), percent };
        self.0.run(|config| async move { with!(config.start_gray(value.0, audience), message, fence).await })
    }

    fn gray(&self) -> PyResult<Object> {
        self.0.run(|config| async move { config.gray().await })
    }

    #[pyo3(signature = (*, message=None, fence=None))]
    fn promote_gray(&self, message: Option<String>, fence: Option<Fence>) -> PyResult<Object> {
        self.0.run(|config| async move { with!(config.promote_gray(), message, fence).await })
    }

    #[pyo3(signature = (*, fence=None))]
    fn abort_gray(&self, fence: Option<Fence>) -> PyResult<Object> {
        self.0.run(|config| async move { with!(config.abort_gray(), fence).await })
    }

    fn subscribers(&self) -> PyResult<Object> {
        self.0.run(|config| async move { config.subscribers().await })
    }

    #[pyo3(signature = (revision, *, wait))]
    fn wait_applied(&self, revision: i32, wait: Seconds) -> PyResult<Object> {
        self.0.run(|config| async move { config.wait_applied(revision, wait.0).await })
    }

    #[pyo3(signature = (*, wait))]
    fn wait_gray_applied(&self, wait: Seconds) -> PyResult<Object> {
        self.0.run(|config| async move { config.wait_gray_applied(wait.0).await })
    }

    #[pyo3(signature = (since=None, up_to=None))]
    fn diff(&self, since: Option<i32>, up_to: Option<i32>) -> PyResult<Object> {
        self.0.run(|config| async move { with!(config.diff(), since, up_to).await })
    }

    #[pyo3(signature = (format, json_schema=String::new(), *, acl=None, fence=None))]
    fn set_schema(
        &self,
        format: Option<String>,
        json_schema: String,
        acl: Option<Acl>,
        fence: Option<Fence>,
    ) -> PyResult<Object> {
        let format = format.unwrap_or_default();
        self.0.run(|config| async move { with!(config.set_schema(&format, &json_schema), acl, fence).await })
    }

    fn schema(&self) -> PyResult<Object> {
        self.0.run(|config| async move { config.schema().await })
    }
}
