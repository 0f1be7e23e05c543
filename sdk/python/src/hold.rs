//! What all holds share: their state, their loss, their release and their `with` block.

use std::any::Any;
use std::future;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use latchd_client::proto::Outcome;
use latchd_client::{Error, ErrorKind, Guard, HoldState, Result};
use parking_lot::Mutex;
use pyo3::PyClass;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tokio::sync::watch;

use crate::arguments::Seconds;
use crate::call::{Call, Caller, within};
use crate::error::{Fault, error};
use crate::slot::Slot;
use crate::values::{Member, Object, ToPython};

/// A guard, a registration or a membership of the Rust client.
pub trait Holding: Any + Send + Sync {
    fn state(&self) -> HoldState;
    fn lost(&self) -> BoxFuture<'_, Error>;
    fn release(self: Box<Self>) -> BoxFuture<'static, Result<()>>;

    /// Only a guard has more than the above.
    fn as_guard(&self) -> Option<&dyn AnyGuard> {
        None
    }
}

pub trait AnyGuard: Sync {
    fn valid_for(&self) -> Duration;
    fn asked(&self) -> BoxFuture<'_, ()>;
    fn changed(&self, known: HoldState) -> BoxFuture<'_, HoldState>;
}

impl<T: Send + Sync + 'static> Holding for Guard<T> {
    fn state(&self) -> HoldState {
        Guard::state(self)
    }

    fn lost(&self) -> BoxFuture<'_, Error> {
        Guard::lost(self).boxed()
    }

    fn release(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        Guard::release(*self).boxed()
    }

    fn as_guard(&self) -> Option<&dyn AnyGuard> {
        Some(self)
    }
}

impl<T: Send + Sync> AnyGuard for Guard<T> {
    fn valid_for(&self) -> Duration {
        Guard::valid_for(self)
    }

    fn asked(&self) -> BoxFuture<'_, ()> {
        Guard::asked(self).boxed()
    }

    fn changed(&self, known: HoldState) -> BoxFuture<'_, HoldState> {
        Guard::changed(self, known).boxed()
    }
}

/// Something that a session holds until it is released or lost.
#[pyclass(frozen, generic, subclass, weakref, module = "latchd")]
pub struct Hold(pub Arc<Shared>);

/// What a hold shares with the calls on it.
pub struct Shared {
    pub caller: Caller,
    /// Empty once it has been released.
    holding: Slot<Box<dyn Holding>>,
    /// A loss outlasts the release, so that a block whose code has released still raises it.
    loss: Mutex<Option<Error>>,
    /// A hold has one block at most, since the first to end would release it under the others.
    was_entered: AtomicBool,
    /// Has a receiver for each downgrade that may yet end in a loss.
    pub downgrades: watch::Sender<()>,
}

/// A hold that the program has forgotten stays held. Were the garbage collector to release it, then
/// `work(client.lock(path).token)` would run unprotected.
impl Drop for Shared {
    fn drop(&mut self) {
        if let Some(holding) = self.holding.take() {
            self.caller.keep(async move { drop(holding.lost().await) });
        }
    }
}

fn released(outcome: Outcome) -> Fault {
    error("NOT_HOLDER", outcome, "the hold has been released").into()
}

impl Shared {
    /// Looks at the clock.
    fn loss(&self) -> Option<Error> {
        if self.caller.runtime.is_inherited() {
            return Some(error("LOST", Outcome::Rejected, "the hold belongs to the parent process"));
        }
        let found = self.holding.read(|holding| match holding.state() {
            HoldState::Lost => tokio::task::unconstrained(holding.lost()).now_or_never(),
            _ => None,
        });
        let mut loss = self.loss.lock();
        *loss = loss.take().or(found.flatten());
        loss.clone()
    }

    fn state_name(&self) -> &'static str {
        if self.loss().is_some() {
            return "LOST";
        }
        match self.holding.read(|holding| holding.state()) {
            Some(HoldState::Held) => "HELD",
            Some(HoldState::Suspended) => "SUSPENDED",
            Some(HoldState::Lost) => "LOST",
            None => "RELEASED",
        }
    }

    fn check(&self) -> Result<(), Fault> {
        self.loss().map_or(Ok(()), |loss| Err(Fault::Loss(loss)))
    }

    pub fn record_loss(&self, loss: Error) {
        self.loss.lock().get_or_insert(loss);
    }

    /// Gives None if the hold had been released already.
    async fn end<T, F>(&self, how: impl FnOnce(Box<dyn Holding>) -> F) -> Result<Option<T>, Fault>
    where
        F: Future<Output = Result<T>>,
    {
        let standing = self.check();
        let holding = self.holding.take();
        // Dropping a lost hold gives up whatever the server still has of it.
        standing?;
        let Some(holding) = holding else { return Ok(None) };
        how(holding).await.map(Some).map_err(|error| match error.kind() {
            ErrorKind::Lost | ErrorKind::SessionExpired | ErrorKind::Closed | ErrorKind::NotHolder => {
                self.record_loss(error.clone());
                Fault::Loss(error)
            }
            _ => error.into(),
        })
    }

    async fn release(self: Arc<Self>) -> Result<(), Fault> {
        self.end(Holding::release).await.map(drop)
    }

    /// Gives None if the hold is released first.
    async fn lost(self: Arc<Self>) -> Result<Option<Fault>, Fault> {
        let found = self.holding.lend(|holding| async move { holding.lost().await }).await;
        if found.is_none() {
            self.downgrades.closed().await;
        }
        Ok(found.or_else(|| self.loss()).map(Fault::Loss))
    }
}

const OWN_TYPE: &str = "each class of hold knows its type";

impl Hold {
    /// Makes an instance of a subclass.
    pub fn object<C: PyClass<BaseType = Self>>(
        py: Python<'_>,
        caller: &Caller,
        class: C,
        holding: impl Holding,
    ) -> PyResult<Object> {
        Ok(Py::new(py, Self::base(caller, holding).add_subclass(class))?.into_any())
    }

    pub fn base(caller: &Caller, holding: impl Holding) -> PyClassInitializer<Self> {
        let holding = Slot::new(Box::new(holding) as Box<dyn Holding>);
        Self(Arc::new(Shared {
            caller: caller.clone(),
            holding,
            loss: Mutex::default(),
            was_entered: AtomicBool::new(false),
            downgrades: watch::Sender::new(()),
        }))
        .into()
    }

    /// Runs a call that takes the place of the release, such as an acknowledgement.
    pub fn end_with<H: Holding, T: ToPython, F>(
        &self,
        how: impl FnOnce(H) -> F + Send + 'static,
    ) -> PyResult<Object>
    where
        F: Future<Output = Result<T>> + Send,
    {
        let shared = self.0.clone();
        self.run(async move {
            let end = shared.end(|holding| how(*(holding as Box<dyn Any>).downcast().expect(OWN_TYPE)));
            end.await?.ok_or_else(|| released(Outcome::Rejected))
        })
    }

    /// Runs a call that needs the hold, such as an update.
    pub fn use_with<H: Holding>(
        &self,
        work: impl for<'a> FnOnce(&'a H) -> BoxFuture<'a, Result<()>> + Send + 'static,
    ) -> PyResult<Object> {
        let shared = self.0.clone();
        self.run(async move {
            shared.check()?;
            shared.holding.read(|_| ()).ok_or_else(|| released(Outcome::Rejected))?;
            let lent = shared.holding.lend(|holding| async move {
                let work = work((&**holding as &dyn Any).downcast_ref().expect(OWN_TYPE));
                work.await
            });
            Ok(lent.await.ok_or_else(|| released(Outcome::Unknown))??)
        })
    }

    fn run<T: ToPython>(
        &self,
        work: impl Future<Output = Result<T, Fault>> + Send + 'static,
    ) -> PyResult<Object> {
        match self.0.caller.check_process() {
            Ok(()) => self.0.caller.run(work),
            Err(_) => self.0.caller.give(self.0.check()),
        }
    }

    fn exit(&self, caller: &Caller, raised: Option<&Bound<'_, PyAny>>) -> PyResult<Object> {
        let in_child = if caller.runtime.is_inherited() { self.0.check() } else { Ok(()) };
        caller.end_block(raised, in_child, self.0.clone().release())
    }
}

#[pymethods]
impl Hold {
    #[getter]
    fn state(&self, py: Python<'_>) -> PyResult<Object> {
        Member("HoldState", self.0.state_name()).into_python(py, &self.0.caller)
    }

    #[getter]
    fn valid_for(&self) -> f64 {
        let valid_for = self.0.holding.read(|holding| Some(holding.as_guard()?.valid_for()));
        valid_for
            .flatten()
            .filter(|_| !self.0.caller.runtime.is_inherited())
            .unwrap_or_default()
            .as_secs_f64()
    }

    fn check(&self) -> PyResult<()> {
        self.0.check()?;
        Ok(self.0.holding.read(|_| ()).ok_or_else(|| released(Outcome::Rejected))?)
    }

    #[pyo3(signature = (timeout=None))]
    fn lost(&self, timeout: Option<Seconds>) -> PyResult<Object> {
        match self.0.loss() {
            Some(loss) => self.0.caller.give(Ok(Fault::Loss(loss))),
            None => self.run(within(timeout, self.0.clone().lost()).map(|found| found.unwrap_or(Ok(None)))),
        }
    }

    #[pyo3(signature = (timeout=None))]
    fn asked(&self, timeout: Option<Seconds>) -> PyResult<Object> {
        let shared = self.0.clone();
        self.run(async move {
            let asked = shared.holding.lend(|holding| async move {
                let asked = holding.as_guard().map_or_else(|| future::pending().boxed(), AnyGuard::asked);
                tokio::select! {
                    biased;
                    _ = holding.lost() => false,
                    () = asked => true,
                }
            });
            let was_asked = within(timeout, asked).await.flatten().unwrap_or(false);
            shared.check().map(|()| was_asked)
        })
    }

    #[pyo3(signature = (known, timeout=None))]
    fn changed(&self, known: &Bound<'_, PyAny>, timeout: Option<Seconds>) -> PyResult<Object> {
        let shared = self.0.clone();
        let known = match known.getattr("name")?.extract::<String>()?.as_str() {
            "HELD" => Some(HoldState::Held),
            "SUSPENDED" => Some(HoldState::Suspended),
            _ => None,
        };
        self.run(async move {
            let changed = shared.holding.lend(|holding| async move {
                match (holding.as_guard(), known) {
                    (_, None) => {}
                    (Some(guard), Some(known)) => _ = guard.changed(known).await,
                    (None, Some(known)) if holding.state() == known => drop(holding.lost().await),
                    (None, Some(_)) => {}
                }
            });
            within(timeout, changed).await;
            Ok(Member("HoldState", shared.state_name()))
        })
    }

    pub fn release(&self) -> PyResult<Object> {
        self.run(self.0.clone().release())
    }

    fn __enter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        this.get().0.caller.blocking("with")?;
        this.get()._enter().map(|()| this)
    }

    #[pyo3(signature = (_class, raised, _traceback, /))]
    fn __exit__(
        &self,
        _class: Object,
        raised: Option<&Bound<'_, PyAny>>,
        _traceback: Object,
    ) -> PyResult<Object> {
        self.exit(&self.0.caller.blocking("with")?, raised)
    }

    fn __aenter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, PyAny>> {
        static ENTER: PyOnceLock<Object> = PyOnceLock::new();
        this.get().0.caller.check_async("with")?;
        ENTER.import(this.py(), "latchd._blocks", "enter")?.call1((this,))
    }

    #[pyo3(signature = (_class, raised, _traceback, /))]
    fn __aexit__(
        this: Bound<'_, Self>,
        _class: Object,
        raised: Object,
        _traceback: Object,
    ) -> PyResult<Bound<'_, PyAny>> {
        static LEAVE: PyOnceLock<Object> = PyOnceLock::new();
        LEAVE.import(this.py(), "latchd._blocks", "leave")?.call1((this, raised))
    }

    /// Begins its block, of either kind.
    fn _enter(&self) -> PyResult<()> {
        self.check()?;
        if self.0.was_entered.swap(true, Ordering::Relaxed) {
            let message = "the hold is in a block already: acquire again, with the same owner to re-enter";
            return Err(PyRuntimeError::new_err(message));
        }
        Ok(())
    }

    /// For `latchd._blocks`: a call that is done when the hold is lost or released.
    fn _watch(&self) -> Call {
        self.0.caller.call(self.0.clone().lost())
    }

    /// For `latchd._blocks`.
    fn _exit(&self, raised: Option<&Bound<'_, PyAny>>) -> PyResult<Object> {
        self.exit(&self.0.caller, raised)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        Ok(format!("<latchd.{} {}>", this.get_type().name()?, this.get().0.state_name()))
    }
}
