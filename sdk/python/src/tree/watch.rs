//! Hearing of changes to the tree.

use futures_util::stream;
use latchd_client::Node;
use pyo3::prelude::*;
use tokio::sync::Mutex;

use crate::arguments::Seconds;
use crate::client::Client;
use crate::resource::{Open, Resource};
use crate::subscription::{Updates, next};
use crate::values::{Object, ToPython, to_python};

/// A node as it was when a one-shot watch was set on it.
#[pyclass(frozen, generic, extends = Resource, module = "latchd")]
pub struct WatchOnce {
    watch: Open<Mutex<Updates>>,
    node: Option<Node>,
    #[pyo3(get)]
    children: Vec<String>,
}

to_python!(for latchd_client::WatchOnce, |mut watch, py, caller| {
    let node = watch.node.take();
    let children = std::mem::take(&mut watch.children);
    let events = stream::unfold(watch, |mut watch| async { Some((watch.changed().await, watch)) });
    Resource::object(py, caller, Updates::of(events), |watch| WatchOnce { watch, node, children })
});

#[pymethods]
impl Client {
    #[pyo3(signature = (path, *, recursive=false, after=None, changes_only=false))]
    fn watch(
        &self,
        path: String,
        recursive: bool,
        after: Option<u64>,
        changes_only: bool,
    ) -> PyResult<Object> {
        self.0.run(
            |client| async move { with!(client.watch(path), after; recursive, changes_only).start().await },
        )
    }

    fn watch_once(&self, path: String) -> PyResult<Object> {
        self.0.run(|client| async move { client.watch_once(path).await })
    }

    fn watch_children_once(&self, path: String) -> PyResult<Object> {
        self.0.run(|client| async move { client.watch_children_once(path).await })
    }
}

#[pymethods]
impl WatchOnce {
    #[getter]
    fn node(&self, py: Python<'_>) -> PyResult<Object> {
        self.node.clone().into_python(py, &self.watch.caller)
    }

    #[pyo3(signature = (timeout=None))]
    fn changed(&self, timeout: Option<Seconds>) -> PyResult<Object> {
        self.watch.run(timeout, |events| async { Ok(next(events).await) })
    }
}
