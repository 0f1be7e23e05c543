//! Barriers, and double barriers.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use latchd_client::Guard;
use pyo3::prelude::*;

use crate::arguments::{Acl, Seconds};
use crate::call::{Handle, within};
use crate::client::Client;
use crate::error::Fault;
use crate::hold::Hold;
use crate::resource::{Open, Resource};
use crate::ticket::in_line;
use crate::values::{Object, to_python};

/// Holds callers back for as long as it is set.
#[pyclass(frozen, generic, module = "latchd")]
pub struct Barrier(Handle<latchd_client::Barrier>);

/// A wait at a barrier that has begun. The future is shared, so it outlives a call that times out.
#[pyclass(frozen, generic, extends = Resource, module = "latchd")]
pub struct Waiting(Open<Shared<BoxFuture<'static, latchd_client::Result<()>>>>);

to_python!(for latchd_client::Waiting, |waiting, py, caller| {
    Resource::object(py, caller, waiting.passed().boxed().shared(), Waiting)
});

/// Lets a group start together and finish together.
#[pyclass(frozen, generic, module = "latchd")]
pub struct DoubleBarrier(Handle<latchd_client::DoubleBarrier>);

/// A round of a double barrier that this member is in.
#[pyclass(frozen, generic, extends = Hold, module = "latchd")]
pub struct Round;

to_python!(for Guard<latchd_client::Round>, |guard, py, caller| Hold::object(py, caller, Round, guard));

#[pymethods]
impl Client {
    #[pyo3(signature = (path, *, acl=None))]
    fn barrier(&self, path: String, acl: Option<Acl>) -> Barrier {
        Barrier(self.0.map(|client| with!(client.barrier(path), acl)))
    }

    #[pyo3(signature = (path, size, *, acl=None))]
    fn double_barrier(&self, path: String, size: u32, acl: Option<Acl>) -> DoubleBarrier {
        DoubleBarrier(self.0.map(|client| with!(client.double_barrier(path, size), acl)))
    }
}

#[pymethods]
impl Barrier {
    fn set(&self) -> PyResult<Object> {
        self.0.run(|barrier| async move { barrier.set().await })
    }

    fn remove(&self) -> PyResult<Object> {
        self.0.run(|barrier| async move { barrier.remove().await })
    }

    #[pyo3(signature = (timeout=None))]
    fn wait(&self, timeout: Option<Seconds>) -> PyResult<Object> {
        let barrier = self.0.recipe.clone();
        self.0.caller.run(async move {
            within(timeout, barrier.wait()).await.ok_or(Fault::Timeout)?.map_err(Fault::Call)
        })
    }

    fn arrive(&self) -> PyResult<Object> {
        self.0.run(|barrier| async move { barrier.arrive().await })
    }
}

#[pymethods]
impl Waiting {
    #[pyo3(signature = (timeout=None))]
    fn passed(&self, timeout: Option<Seconds>) -> PyResult<Object> {
        self.0.run(timeout, |passed| Shared::clone(&passed))
    }
}

#[pymethods]
impl DoubleBarrier {
    #[pyo3(signature = (*, wait=None))]
    fn enter(&self, wait: Option<Seconds>) -> PyResult<Object> {
        self.0.run(|barrier| async move { with!(barrier, wait).enter().await })
    }

    #[pyo3(signature = (*, wait=None))]
    fn request(&self, wait: Option<Seconds>) -> PyResult<Object> {
        self.0.run(|barrier| async move { in_line(with!(barrier, wait).request()).await })
    }
}

#[pymethods]
impl Round {
    fn leave(this: &Bound<'_, Self>) -> PyResult<Object> {
        this.as_super().get().end_with(Guard::<latchd_client::Round>::leave)
    }
}
