//! A queue of items, each of which one consumer has at a time.

use std::num::NonZeroU32;

use latchd_client::Item;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arguments::{Acl, Data, Fence, Seconds};
use crate::call::Handle;
use crate::client::Client;
use crate::hold::Hold;
use crate::ticket::in_line;
use crate::values::{Object, to_python};

/// A queue. Items go out by priority, and then in order.
#[pyclass(frozen, generic, module = "latchd")]
pub struct Queue(Handle<latchd_client::Queue>);

/// An item that was taken. It goes back to its place unless it is acknowledged.
#[pyclass(frozen, generic, get_all, extends = Hold, module = "latchd")]
pub struct Delivery {
    data: Py<PyBytes>,
    put_ms: i64,
    returns: u32,
}

to_python!(for latchd_client::Delivery, |guard, py, caller| {
    let Item { ref data, put_ms, returns, .. } = *guard;
    let delivery = Delivery { data: PyBytes::new(py, data).unbind(), put_ms, returns };
    Hold::object(py, caller, delivery, guard)
});

#[pymethods]
impl Client {
    #[pyo3(signature = (path, *, acl=None))]
    fn queue(&self, path: String, acl: Option<Acl>) -> Queue {
        Queue(self.0.map(|client| with!(client.queue(path), acl)))
    }
}

#[pymethods]
impl Queue {
    #[pyo3(signature = (data, *, priority=None, delay=None, bound=None, fence=None))]
    fn put(
        &self,
        data: Data,
        priority: Option<u32>,
        delay: Option<Seconds>,
        bound: Option<NonZeroU32>,
        fence: Option<Fence>,
    ) -> PyResult<Object> {
        self.0.run(|queue| async move { with!(queue.put(data.0), priority, delay, bound, fence).await })
    }

    #[pyo3(signature = (*, wait=None))]
    fn take(&self, wait: Option<Seconds>) -> PyResult<Object> {
        self.0.run(|queue| async move { with!(queue, wait).take().await })
    }

    #[pyo3(signature = (*, wait=None))]
    fn request(&self, wait: Option<Seconds>) -> PyResult<Object> {
        self.0.run(|queue| async move { in_line(with!(queue, wait).request()).await })
    }

    fn pop(&self) -> PyResult<Object> {
        self.0.run(|queue| async move { queue.pop().await })
    }

    fn counts(&self) -> PyResult<Object> {
        self.0.run(|queue| async move { queue.counts().await })
    }
}

#[pymethods]
impl Delivery {
    fn acknowledge(this: &Bound<'_, Self>) -> PyResult<Object> {
        this.as_super().get().end_with(latchd_client::Delivery::acknowledge)
    }
}
