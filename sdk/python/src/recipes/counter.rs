//! Counters, and unique ids.

use pyo3::prelude::*;

use crate::arguments::{Acl, Fence};
use crate::call::Handle;
use crate::client::Client;
use crate::values::Object;

/// A signed 64-bit number that starts at 0.
#[pyclass(frozen, generic, module = "latchd")]
pub struct Counter(Handle<latchd_client::Counter>);

#[pymethods]
impl Client {
    #[pyo3(signature = (path, *, acl=None))]
    fn counter(&self, path: String, acl: Option<Acl>) -> Counter {
        Counter(self.0.map(|client| with!(client.counter(path), acl)))
    }

    fn reserve_ids(&self, path: String, count: u32) -> PyResult<Object> {
        self.0.run(|client| async move { client.reserve_ids(path, count).await })
    }
}

#[pymethods]
impl Counter {
    #[pyo3(signature = (*, local=false))]
    fn get(&self, local: bool) -> PyResult<Object> {
        self.0.run(|counter| async move { with!(counter.get(); local).await })
    }

    #[pyo3(signature = (delta=1, *, fence=None))]
    fn add(&self, delta: i64, fence: Option<Fence>) -> PyResult<Object> {
        self.0.run(|counter| async move { with!(counter.add(delta), fence).await })
    }

    #[pyo3(signature = (value, *, fence=None))]
    fn set(&self, value: i64, fence: Option<Fence>) -> PyResult<Object> {
        self.0.run(|counter| async move { with!(counter.set(value), fence).await })
    }

    #[pyo3(signature = (expected, value, *, fence=None))]
    fn compare_and_set(&self, expected: i64, value: i64, fence: Option<Fence>) -> PyResult<Object> {
        self.0.run(|counter| async move { with!(counter.compare_and_set(expected, value), fence).await })
    }

    fn watch(&self) -> PyResult<Object> {
        self.0.run(|counter| async move { counter.watch().await })
    }
}
