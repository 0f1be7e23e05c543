//! Runs a future in the way that its client's API asks for.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures_util::future::{BoxFuture, MaybeDone};
use futures_util::{FutureExt, TryFutureExt};
use parking_lot::Mutex;
use pyo3::exceptions::{PyException, PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tokio_util::sync::CancellationToken;

use crate::arguments::Seconds;
use crate::doorbell::Doorbell;
use crate::error::Fault;
use crate::runtime::{EXIT_PATIENCE, Runtime};
use crate::values::{Object, ToPython};

/// How often a wait on the main thread lets Python handle signals.
const SIGNAL_CHECK: Duration = Duration::from_millis(100);

pub type Value = Box<dyn ToPython>;
type Work = MaybeDone<BoxFuture<'static, Result<Value, Fault>>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// A call returns its result.
    Blocking,
    /// A call returns an awaitable.
    Async,
    /// A call is sent at once, and returns a [`Reply`].
    Pipelined,
}

/// What every object of one client carries. The client is closed when the last of them is dropped.
#[derive(Clone)]
pub struct Caller {
    pub runtime: &'static Runtime,
    pub mode: Mode,
    closing: Arc<Closing>,
}

struct Closing(CancellationToken);

impl Drop for Closing {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Caller {
    /// `closing` closes the client.
    pub fn new(runtime: &'static Runtime, mode: Mode, closing: CancellationToken) -> Self {
        Self { runtime, mode, closing: Arc::new(Closing(closing)) }
    }

    pub fn in_mode(&self, mode: Mode) -> Self {
        Self { mode, ..self.clone() }
    }

    pub fn closing(&self) -> CancellationToken {
        self.closing.0.clone()
    }

    /// Fails in a forked child.
    pub fn check_process(&self) -> Result<(), Fault> {
        if self.runtime.is_inherited() { Err(Fault::inherited()) } else { Ok(()) }
    }

    /// Fails if `syntax`, which blocks, is used under asyncio.
    pub fn blocking(&self, syntax: &str) -> PyResult<Self> {
        match self.mode {
            Mode::Async => Err(PyTypeError::new_err(format!("use `async {syntax}` with an asyncio client"))),
            _ => Ok(self.in_mode(Mode::Blocking)),
        }
    }

    /// Fails if `async syntax` is used with a blocking client.
    pub fn check_async(&self, syntax: &str) -> PyResult<()> {
        let refusal = || PyTypeError::new_err(format!("`async {syntax}` needs latchd.aio.connect"));
        if self.mode == Mode::Async { Ok(()) } else { Err(refusal()) }
    }

    pub fn run<T: ToPython, E: Into<Fault> + 'static>(
        &self,
        work: impl Future<Output = Result<T, E>> + Send + 'static,
    ) -> PyResult<Object> {
        self.start(MaybeDone::Future(erase(work)))
    }

    /// Gives a result that is known already as any other is given. Unlike `run`, it works in a forked child.
    pub fn give(&self, result: Result<impl ToPython, Fault>) -> PyResult<Object> {
        self.start(MaybeDone::Done(result.map(|value| Box::new(value) as Value)))
    }

    /// Runs what ends a `with` block. After an interruption such as Ctrl-C, it neither waits long nor fails.
    pub fn end_block(
        &self,
        raised: Option<&Bound<'_, PyAny>>,
        in_child: Result<(), Fault>,
        end: impl Future<Output = Result<(), Fault>> + Send + 'static,
    ) -> PyResult<Object> {
        let is_interrupted = raised.is_some_and(|raised| !raised.is_instance_of::<PyException>());
        match (self.runtime.is_inherited(), is_interrupted) {
            (true, true) => self.give(Ok(())),
            (true, false) => self.give(in_child),
            (false, true) => self.run(within(Some(Seconds(EXIT_PATIENCE)), end).map(|_| Ok::<_, Fault>(()))),
            (false, false) => self.run(end),
        }
    }

    /// Runs a task in the background, and keeps the client open for it, until either ends.
    pub fn keep(&self, task: impl Future<Output = ()> + Send + 'static) {
        if !self.runtime.is_inherited() {
            let closing = self.closing.clone();
            self.runtime.spawn(async move {
                closing.0.run_until_cancelled(task).await;
            });
        }
    }

    /// The future as a [`Call`] for Python code to poll.
    pub fn call<T: ToPython>(&self, work: impl Future<Output = Result<T, Fault>> + Send + 'static) -> Call {
        Call::new(self.clone(), MaybeDone::Future(erase(work)))
    }

    fn start(&self, work: Work) -> PyResult<Object> {
        static PENDING: PyOnceLock<Object> = PyOnceLock::new();
        let mut call = Call::new(self.clone(), work);
        Python::attach(|py| match self.mode {
            Mode::Blocking => call.wait(py),
            Mode::Async => Ok(PENDING.import(py, "latchd._asyncio", "start")?.call1((call,))?.unbind()),
            Mode::Pipelined => {
                let _ = call.advance(Waker::noop());
                Ok(Py::new(py, Reply { call, value: None })?.into_any())
            }
        })
    }
}

fn erase<T: ToPython, E: Into<Fault> + 'static>(
    work: impl Future<Output = Result<T, E>> + Send + 'static,
) -> BoxFuture<'static, Result<Value, Fault>> {
    Box::pin(work.map_ok(|value| Box::new(value) as Value).map_err(Into::into))
}

/// Gives None if the limit runs out first.
pub async fn within<T>(limit: Option<Seconds>, future: impl Future<Output = T>) -> Option<T> {
    match limit {
        Some(Seconds(limit)) => tokio::time::timeout(limit, future).await.ok(),
        None => Some(future.await),
    }
}

/// A future that an event loop polls. A grant is thus never left between the runtime and the task.
#[pyclass(module = "latchd._native")]
pub struct Call {
    caller: Caller,
    /// The mutex only makes it `Sync`.
    work: Mutex<Work>,
}

impl Call {
    fn new(caller: Caller, work: Work) -> Self {
        Self { caller, work: Mutex::new(work) }
    }

    /// Ends the work with an error in a forked child, where nothing would ever answer it.
    fn unfinished(&mut self) -> Option<&mut Work> {
        let work = self.work.get_mut();
        if let (MaybeDone::Future(_), Err(fault)) = (&*work, self.caller.check_process()) {
            *work = MaybeDone::Done(Err(fault));
        }
        matches!(work, MaybeDone::Future(_)).then_some(work)
    }

    fn advance(&mut self, waker: &Waker) -> Poll<()> {
        let runtime = self.caller.runtime;
        self.unfinished().map_or(Poll::Ready(()), |work| runtime.poll(work, waker))
    }

    fn wait(&mut self, py: Python<'_>) -> PyResult<Object> {
        let runtime = self.caller.runtime;
        let mut limit = SIGNAL_CHECK;
        while let Some(work) = self.unfinished() {
            let is_done = py.detach(|| runtime.block_on(work, limit)).is_some();
            // Also when it is done, so that an interrupt drops the grant here rather than orphaning it.
            py.check_signals().inspect_err(|_| self.cancel())?;
            if !is_done && !is_main_thread(py).inspect_err(|_| self.cancel())? {
                limit = Duration::MAX;
            }
        }
        self.result(py)
    }
}

fn is_main_thread(py: Python<'_>) -> PyResult<bool> {
    let threading = py.import("threading")?;
    threading.call_method0("main_thread")?.getattr("ident")?.eq(threading.call_method0("get_ident")?)
}

#[pymethods]
impl Call {
    /// Whether it is done. If not, the doorbell gives `key` when it is worth polling again.
    fn poll(&mut self, doorbell: &Doorbell, key: u64) -> bool {
        self.advance(&doorbell.waker(key)).is_ready()
    }

    fn result(&mut self, py: Python<'_>) -> PyResult<Object> {
        let work = self.work.get_mut();
        // A failure stays, so that a reply can raise it again.
        if let MaybeDone::Done(Err(fault)) = work {
            return Err(fault.clone().into());
        }
        match Pin::new(work).take_output() {
            Some(result) => result?.boxed_to_python(py, &self.caller),
            None => Err(PyRuntimeError::new_err("the call was interrupted")),
        }
    }

    fn cancel(&mut self) {
        *self.work.get_mut() = MaybeDone::Gone;
    }
}

/// The reply to a call that is on its way.
#[pyclass(generic, module = "latchd")]
pub struct Reply {
    call: Call,
    value: Option<Object>,
}

#[pymethods]
impl Reply {
    fn result(&mut self, py: Python<'_>) -> PyResult<Object> {
        let value = self.value.take().map_or_else(|| self.call.wait(py), Ok)?;
        Ok(self.value.insert(value).clone_ref(py))
    }
}

/// A recipe of the Rust client, and how to run its calls.
#[derive(Clone)]
pub struct Handle<R> {
    pub caller: Caller,
    pub recipe: R,
}

impl<R: Clone> Handle<R> {
    pub fn run<T: ToPython, F>(&self, work: impl FnOnce(R) -> F) -> PyResult<Object>
    where
        F: Future<Output = latchd_client::Result<T>> + Send + 'static,
    {
        self.caller.run(work(self.recipe.clone()))
    }

    pub fn map<S>(&self, make: impl FnOnce(&R) -> S) -> Handle<S> {
        Handle { caller: self.caller.clone(), recipe: make(&self.recipe) }
    }
}
