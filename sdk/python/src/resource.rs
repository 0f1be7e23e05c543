//! What subscriptions, caches and kept nodes share: they go on until they are closed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use latchd_client::proto::Outcome;
use pyo3::PyClass;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::arguments::Seconds;
use crate::call::{Caller, within};
use crate::error::{Fault, error};
use crate::slot::Slot;
use crate::values::{Object, ToPython};

/// Something that follows the cluster until it is closed.
#[pyclass(frozen, generic, subclass, weakref, module = "latchd")]
pub struct Resource {
    caller: Caller,
    close: Box<dyn Fn() + Send + Sync>,
    was_entered: AtomicBool,
}

/// A subclass's way to what its [`Resource`] closes.
pub struct Open<T> {
    pub caller: Caller,
    pub slot: Arc<Slot<T>>,
}

pub fn closed() -> Fault {
    error("CLOSED", Outcome::NotApplied, "it has been closed").into()
}

impl Resource {
    /// Makes an instance of a subclass.
    pub fn object<T: Send + Sync + 'static, C: PyClass<BaseType = Self>>(
        py: Python<'_>,
        caller: &Caller,
        value: T,
        class: impl FnOnce(Open<T>) -> C,
    ) -> PyResult<Object> {
        let slot = Arc::new(Slot::new(value));
        let class = class(Open { caller: caller.clone(), slot: slot.clone() });
        let base = Self {
            caller: caller.clone(),
            close: Box::new(move || drop(slot.take())),
            was_entered: AtomicBool::new(false),
        };
        Ok(Py::new(py, PyClassInitializer::from(base).add_subclass(class))?.into_any())
    }
}

impl<T: Send + Sync + 'static> Open<T> {
    pub fn read<R: ToPython>(&self, py: Python<'_>, look: impl FnOnce(&T) -> R) -> PyResult<Object> {
        self.caller.check_process()?;
        self.slot.read(look).ok_or_else(closed)?.into_python(py, &self.caller)
    }

    pub fn run<R: ToPython, F>(
        &self,
        timeout: Option<Seconds>,
        work: impl FnOnce(Arc<T>) -> F + Send + 'static,
    ) -> PyResult<Object>
    where
        F: Future<Output = latchd_client::Result<R>> + Send + 'static,
    {
        let slot = self.slot.clone();
        self.caller.run(async move {
            let result = within(timeout, slot.lend(work)).await.ok_or(Fault::Timeout)?;
            result.ok_or_else(closed)?.map_err(Fault::Call)
        })
    }
}

#[pymethods]
impl Resource {
    fn close(&self) {
        (self.close)();
    }

    fn __enter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        if this.get().was_entered.swap(true, Ordering::Relaxed) {
            return Err(PyRuntimeError::new_err("it has had a block already, and the end of that closes it"));
        }
        Ok(this)
    }

    #[pyo3(signature = (*_raised))]
    fn __exit__(&self, _raised: Object) {
        self.close();
    }

    fn __aenter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, PyAny>> {
        this.get().caller.check_async("with")?;
        this.py().import("latchd._asyncio")?.call_method1("ready", (Self::__enter__(this)?,))
    }

    #[pyo3(signature = (*_raised))]
    fn __aexit__(&self, _raised: Object) -> PyResult<Object> {
        self.close();
        self.caller.give(Ok(()))
    }
}
