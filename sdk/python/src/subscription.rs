//! A stream of updates, as an iterator.

use std::sync::Arc;

use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use latchd_client::proto::Outcome;
use latchd_client::{ErrorKind, Result};
use pyo3::exceptions::{PyStopAsyncIteration, PyStopIteration};
use pyo3::prelude::*;
use tokio::sync::{Mutex, mpsc};

use crate::arguments::Seconds;
use crate::call::{Caller, Mode, Value};
use crate::error::{Fault, error};
use crate::resource::{Open, Resource};
use crate::values::{Object, ToPython, to_python};

/// Makes copies of an update, since a signal can interrupt its conversion, which consumes one.
type Item = Result<Box<dyn Fn() -> Value + Send>>;

pub struct Updates {
    stream: BoxStream<'static, Item>,
    /// What interrupted calls took from the stream. It goes first.
    returned: mpsc::UnboundedReceiver<Item>,
    give_back: mpsc::UnboundedSender<Item>,
}

impl Updates {
    pub fn of<T: ToPython + Clone>(updates: impl Stream<Item = Result<T>> + Send + 'static) -> Mutex<Self> {
        let items = updates.map(|update| -> Item {
            let update = update?;
            Ok(Box::new(move || Box::new(update.clone())))
        });
        let (give_back, returned) = mpsc::unbounded_channel();
        Mutex::new(Self { stream: items.fuse().boxed(), returned, give_back })
    }
}

/// An item that goes back to its subscription unless it reaches Python.
pub struct Update {
    item: Option<Item>,
    give_back: mpsc::UnboundedSender<Item>,
}

impl Update {
    fn is_end(&self) -> bool {
        matches!(&self.item, Some(Err(error)) if error.kind() == ErrorKind::Closed)
    }
}

impl Drop for Update {
    fn drop(&mut self) {
        if let Some(item) = self.item.take() {
            drop(self.give_back.send(item));
        }
    }
}

to_python!(for Update, |mut update, py, caller| {
    let result = match update.item.as_ref().expect("an update is delivered once") {
        Ok(copy) => Ok(copy().into_python(py, caller)?),
        Err(error) => Err(Fault::Call(error.clone()).into()),
    };
    py.check_signals()?;
    update.item = None;
    result
});

/// An iterator over updates, which goes on through reconnects and expired sessions.
#[pyclass(frozen, generic, extends = Resource, module = "latchd")]
pub struct Subscription(Open<Mutex<Updates>>);

to_python!([T: ToPython + Clone] for latchd_client::Subscription<T>, |updates, py, caller| {
    Subscription::object(py, caller, updates)
});

/// An update, or the exception that ends an iteration.
struct Step(Option<Update>);

to_python!(for Step, |Step(update), py, caller| match (update, caller.mode) {
    (Some(update), _) => update.into_python(py, caller),
    (None, Mode::Async) => Err(PyStopAsyncIteration::new_err(())),
    (None, _) => Err(PyStopIteration::new_err(())),
});

pub async fn next(updates: Arc<Mutex<Updates>>) -> Update {
    let Updates { stream, returned, give_back } = &mut *updates.lock().await;
    let item = tokio::select! {
        biased;
        item = returned.recv() => item,
        item = stream.next() => item,
    };
    let item = item.unwrap_or_else(|| Err(error("CLOSED", Outcome::Rejected, "the subscription is over")));
    Update { item: Some(item), give_back: give_back.clone() }
}

impl Subscription {
    pub fn object<T: ToPython + Clone>(
        py: Python<'_>,
        caller: &Caller,
        updates: impl Stream<Item = Result<T>> + Send + 'static,
    ) -> PyResult<Object> {
        Resource::object(py, caller, Updates::of(updates), Self)
    }

    /// An iteration ends quietly when the program closes the subscription or its client.
    fn step(&self, caller: &Caller) -> PyResult<Object> {
        let slot = self.0.slot.clone();
        caller
            .run(async move { Ok::<_, Fault>(Step(slot.lend(next).await.filter(|update| !update.is_end()))) })
    }
}

#[pymethods]
impl Subscription {
    #[pyo3(signature = (timeout=None))]
    fn next(&self, timeout: Option<Seconds>) -> PyResult<Object> {
        self.0.run(timeout, |updates| async { Ok(next(updates).await) })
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
