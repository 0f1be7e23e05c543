//! A copy of a subtree that follows the real one.

use std::collections::BTreeMap;

use futures_util::stream;
use latchd_client::proto::Outcome;
use pyo3::prelude::*;
use tokio::sync::broadcast::error::RecvError;

use crate::arguments::Seconds;
use crate::client::{Client, run_loop};
use crate::error::{Fault, error};
use crate::resource::{Open, Resource, closed};
use crate::subscription::Subscription;
use crate::values::{Object, to_python};

/// A node and all below it, kept up to date in the background.
#[pyclass(frozen, generic, extends = Resource, module = "latchd")]
pub struct TreeCache(Open<latchd_client::TreeCache>);

to_python!(for latchd_client::TreeCache, |cache, py, caller| Resource::object(py, caller, cache, TreeCache));

#[pymethods]
impl Client {
    fn tree_cache(&self, path: String) -> PyResult<Object> {
        self.0.run(|client| async move { client.tree_cache(path).await })
    }
}

#[pymethods]
impl TreeCache {
    fn get(&self, py: Python<'_>, path: &str) -> PyResult<Object> {
        self.0.read(py, |cache| cache.get(path))
    }

    fn children(&self, py: Python<'_>, path: &str) -> PyResult<Object> {
        self.0.read(py, |cache| cache.children(path))
    }

    fn read(&self, py: Python<'_>) -> PyResult<Object> {
        self.0.read(py, |cache| cache.read(BTreeMap::clone))
    }

    fn updates(this: &Bound<'_, Self>) -> PyResult<Object> {
        let Open { caller, slot } = &this.get().0;
        let receiver = slot.read(latchd_client::TreeCache::updates).ok_or_else(closed)?;
        let updates = stream::unfold((receiver, slot.clone()), |(mut receiver, slot)| async move {
            let update = tokio::select! {
                biased;
                update = receiver.recv() => match update {
                    Ok(events) => Ok(events.to_vec()),
                    Err(RecvError::Closed) => return None,
                    Err(RecvError::Lagged(count)) => {
                        let message = format!("{count} updates were missed: read the cache again");
                        Err(error("LIMIT", Outcome::NotApplied, message))
                    }
                },
                failure = slot.lend(|cache| async move { cache.failed().await }) => Err(failure?),
            };
            Some((update, (receiver, slot)))
        });
        Subscription::object(this.py(), caller, updates)
    }

    #[pyo3(signature = (timeout=None))]
    fn failed(&self, timeout: Option<Seconds>) -> PyResult<Object> {
        self.0.run(timeout, |cache| async move { Ok(Fault::Call(cache.failed().await)) })
    }

    #[pyo3(signature = (condition, timeout=None))]
    fn wait_for<'py>(
        this: &Bound<'py, Self>,
        condition: Object,
        timeout: Option<Seconds>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let timeout = timeout.map(|timeout| timeout.0.as_secs_f64());
        run_loop(&this.get().0.caller, "wait_for", (this, condition, timeout).into_pyobject(this.py())?)
    }
}
