//! A stream of updates, as an iterator.

use std::sync::Arc;

use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};
use latchd_client::proto::Outcome;
use latchd_client::{ErrorKind, Result};
use pyo3::exceptions::{PyStopAsyncIteration, PyStopIteration};
use pyo3::prelude::*;
use tokio::sync::Mutex;

use crate::arguments::Seconds;
use crate::call::{Caller, Mode, Value};
use crate::error::error;
use crate::resource::{Open, Resource};
use crate::values::{Object, ToPython, to_python};

type Updates = Mutex<BoxStream<'static, Result<Value>>>;

/// An iterator over updates, which goes on through reconnects and expired sessions.
#[pyclass(frozen, generic, extends = Resource, module = "latchd")]
pub struct Subscription(Open<Updates>);

to_python!([T: ToPython] for latchd_client::Subscription<T>, |updates, py, caller| {
    Subscription::object(py, caller, updates)
});

/// An update, or the exception that ends an iteration.
struct Step(Option<Value>);

to_python!(for Step, |Step(update), py, caller| match (update, caller.mode) {
    (Some(update), _) => update.into_python(py, caller),
    (None, Mode::Async) => Err(PyStopAsyncIteration::new_err(())),
    (None, _) => Err(PyStopIteration::new_err(())),
});

async fn next(updates: Arc<Updates>) -> Result<Value> {
    let update = updates.lock().await.next().await;
    update.unwrap_or_else(|| Err(error("CLOSED", Outcome::Rejected, "the subscription is over")))
}

impl Subscription {
    pub fn object<T: ToPython>(
        py: Python<'_>,
        caller: &Caller,
        updates: impl Stream<Item = Result<T>> + Send + 'static,
    ) -> PyResult<Object> {
        let updates = updates.map_ok(|update| Box::new(update) as Value).fuse().boxed();
        Resource::object(py, caller, Mutex::new(updates), Self)
    }

    /// An iteration ends quietly when the program closes the subscription or its client.
    fn step(&self, caller: &Caller) -> PyResult<Object> {
        let slot = self.0.slot.clone();
        caller.run(async move {
            match slot.lend(next).await {
                Some(Err(error)) if error.kind() == ErrorKind::Closed => Ok(Step(None)),
                update => update.transpose().map(Step),
            }
        })
    }
}

#[pymethods]
impl Subscription {
    #[pyo3(signature = (timeout=None))]
    fn next(&self, timeout: Option<Seconds>) -> PyResult<Object> {
        self.0.run(timeout, next)
    }

    fn __iter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        this.get().0.caller.blocking("for").map(|_| this)
    }

    fn __next__(&self) -> PyResult<Object> {
        self.step(&self.0.caller.blocking("for")?)
    }

    fn __aiter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        this.get().0.caller.check_async("for").map(|()| this)
    }

    fn __anext__(&self) -> PyResult<Object> {
        self.0.caller.check_async("for")?;
        self.step(&self.0.caller)
    }
}
