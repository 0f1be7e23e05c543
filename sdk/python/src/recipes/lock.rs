//! Locks of every kind.

use std::sync::Arc;

use latchd_client::proto::Outcome;
use latchd_client::{Claim, Fence, Guard, LockGuard, WriteClaim};
use pyo3::prelude::*;
use tokio::sync::watch;

use crate::arguments::{Acl, Seconds};
use crate::client::Client;
use crate::error::error;
use crate::hold::{Hold, Shared};
use crate::ticket::in_line;
use crate::values::{Object, ToPython, to_python};

/// A lock or a leadership that is held.
#[pyclass(frozen, generic, subclass, extends = Hold, module = "latchd")]
pub struct Held(Claim);

/// A write lock that is held.
#[pyclass(frozen, generic, extends = Held, module = "latchd")]
pub struct WriteHeld;

/// Several locks that are held together.
#[pyclass(frozen, generic, extends = Hold, module = "latchd")]
pub struct MultiHeld(Vec<Fence>);

to_python!(for Guard<Claim>, |guard, py, caller| Hold::object(py, caller, Held(Claim::clone(&guard)), guard));
to_python!(for Guard<Vec<Fence>>, |guard, py, caller| {
    Hold::object(py, caller, MultiHeld(guard.to_vec()), guard)
});
to_python!(for Guard<WriteClaim>, |guard, py, caller| {
    let held = Held(Claim::clone(&guard));
    Ok(Py::new(py, Hold::base(caller, guard).add_subclass(held).add_subclass(WriteHeld))?.into_any())
});

/// For each kind, a method that waits, one that only tries and one that gives a ticket. Then come its
/// arguments and its own options.
macro_rules! locks {
    ($(
        $name:ident, $try_name:ident, $request_name:ident ($($argument:ident: $type:ty),+)
        $(, $option:ident: $option_type:ty)*;
    )+) => {
        #[pymethods]
        impl Client {$(
            #[pyo3(signature = ($($argument,)+ *, wait=None, $($option=None,)* label=None, acl=None))]
            fn $name(
                &self,
                $($argument: $type,)+
                wait: Option<Seconds>,
                $($option: Option<$option_type>,)*
                label: Option<String>,
                acl: Option<Acl>,
            ) -> PyResult<Object> {
                let lock = with!(self.0.recipe.$name($($argument),+), wait, $($option,)* label, acl);
                self.0.caller.run(async move { lock.acquire().await })
            }

            #[pyo3(signature = ($($argument,)+ *, $($option=None,)* label=None, acl=None))]
            fn $try_name(
                &self,
                $($argument: $type,)+
                $($option: Option<$option_type>,)*
                label: Option<String>,
                acl: Option<Acl>,
            ) -> PyResult<Object> {
                let lock = with!(self.0.recipe.$name($($argument),+), $($option,)* label, acl);
                self.0.caller.run(async move { lock.try_acquire().await })
            }

            #[pyo3(signature = ($($argument,)+ *, wait=None, $($option=None,)* label=None, acl=None))]
            fn $request_name(
                &self,
                $($argument: $type,)+
                wait: Option<Seconds>,
                $($option: Option<$option_type>,)*
                label: Option<String>,
                acl: Option<Acl>,
            ) -> PyResult<Object> {
                let lock = with!(self.0.recipe.$name($($argument),+), wait, $($option,)* label, acl);
                self.0.caller.run(async move { in_line(lock.request()).await })
            }
        )+}
    };
}

locks! {
    lock, try_lock, request_lock(path: String), owner: String, delay: Seconds;
    read_lock, try_read_lock, request_read_lock(path: String), owner: String, delay: Seconds;
    write_lock, try_write_lock, request_write_lock(path: String), owner: String, delay: Seconds;
    multi_lock, try_multi_lock, request_multi_lock(paths: Vec<String>), owner: String, delay: Seconds;
    semaphore, try_semaphore, request_semaphore(path: String, size: u32), permits: u32;
    mutex, try_mutex, request_mutex(path: String);
}

#[pymethods]
impl Client {
    #[pyo3(signature = (under="/".to_owned()))]
    fn locks(&self, under: String) -> PyResult<Object> {
        self.0.run(|client| async move { client.locks(&under).await })
    }

    fn inspect(&self, path: String) -> PyResult<Object> {
        self.0.run(|client| async move { client.lock(path).inspect().await })
    }

    fn ask_to_release(&self, path: String) -> PyResult<Object> {
        self.0.run(|client| async move { client.lock(path).ask_to_release().await })
    }

    fn force_release(&self, path: String) -> PyResult<Object> {
        self.0.run(|client| async move { client.lock(path).force_release().await })
    }
}

#[pymethods]
impl Held {
    #[getter]
    fn token(&self) -> u64 {
        self.0.token()
    }

    #[getter]
    fn node(&self) -> &str {
        self.0.node()
    }

    #[getter]
    fn fence(this: &Bound<'_, Self>) -> PyResult<Object> {
        this.get().0.fence().into_python(this.py(), &this.as_super().get().0.caller)
    }
}

#[pymethods]
impl MultiHeld {
    #[getter]
    fn fences(this: &Bound<'_, Self>) -> PyResult<Object> {
        this.get().0.clone().into_python(this.py(), &this.as_super().get().0.caller)
    }
}

/// A downgrade that fails or is interrupted gives up both locks, so the block around it must raise.
struct Downgrade {
    hold: Option<Arc<Shared>>,
    /// Dropping it wakes those who wait for the hold's loss.
    _pending: watch::Receiver<()>,
}

/// A signal can still drop the read lock, until Python has it.
struct Downgraded(LockGuard, Downgrade);

to_python!(for Downgraded, |Downgraded(reading, mut downgrade), py, caller| {
    let reading = reading.into_python(py, caller)?;
    downgrade.hold.take();
    Ok(reading)
});

impl Drop for Downgrade {
    fn drop(&mut self) {
        if let Some(hold) = &self.hold {
            hold.record_loss(error(
                "LOST",
                Outcome::Rejected,
                "the lock was given up when its downgrade failed",
            ));
        }
    }
}

#[pymethods]
impl WriteHeld {
    fn downgrade(this: &Bound<'_, Self>) -> PyResult<Object> {
        let hold = this.as_super().as_super().get();
        let shared = hold.0.clone();
        let pending = shared.downgrades.subscribe();
        hold.end_with(|guard: Guard<WriteClaim>| async move {
            let downgrade = Downgrade { hold: Some(shared), _pending: pending };
            Ok(Downgraded(guard.downgrade().await?, downgrade))
        })
    }
}
