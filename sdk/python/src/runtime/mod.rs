//! The process's tokio runtime, on which all clients run.
//!
//! A background thread drives it, except during blocking calls. Their own threads then drive it, which
//! saves each call two thread switches. Nobody needs the GIL while driving.

mod fork;
pub mod logs;
pub mod sockets;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError, RwLock};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{future, io, pin, thread};

use futures_util::FutureExt;
use pyo3::prelude::*;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::Dispatch;

/// The background thread drives again once no blocking call has waited for this long.
const STAND_ASIDE: Duration = Duration::from_millis(2);
/// How long a program that is ending waits for the server to confirm that it has let go.
pub const EXIT_PATIENCE: Duration = Duration::from_secs(1);

static CURRENT: Mutex<Option<&'static Runtime>> = Mutex::new(None);

/// It is never dropped: in a forked child, that would take the parent's sockets out of their shared poller.
pub struct Runtime {
    tokio: tokio::runtime::Runtime,
    logs: Dispatch,
    caller_waits: Notify,
    /// Each thread that drives has a read lock, so that a fork can wait for all of them to stop.
    drivers: RwLock<()>,
    is_forking: watch::Sender<bool>,
    is_inherited: AtomicBool,
    exiting: CancellationToken,
    sessions: TaskTracker,
}

fn current() -> MutexGuard<'static, Option<&'static Runtime>> {
    CURRENT.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Runtime {
    /// Starts the runtime on the first call in each process.
    pub fn get(py: Python<'_>) -> PyResult<&'static Self> {
        let mut current = current();
        if let Some(runtime) = *current {
            return Ok(runtime);
        }
        let (dispatch, logs) = logs::channel();
        let runtime = *current.insert(Self::start(dispatch)?);
        drop(current);
        py.import("latchd._logging")?.call_method1("forward", (logs,))?;
        Ok(runtime)
    }

    fn start(logs: Dispatch) -> io::Result<&'static Self> {
        static HOOKS: Once = Once::new();
        HOOKS.call_once(|| {
            fork::install_hooks();
            // Unlike `atexit`, this runs when no daemon thread can be at work under a lock any more.
            // SAFETY: the GIL is held, and the hook does not use Python.
            unsafe { pyo3::ffi::Py_AtExit(Some(close_sessions)) };
        });
        // No thread that resolved a name may stay parked: see `fork`.
        let tokio = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .thread_keep_alive(Duration::ZERO)
            .build()?;
        let runtime: &Self = Box::leak(Box::new(Self {
            tokio,
            logs,
            caller_waits: Notify::new(),
            drivers: RwLock::default(),
            is_forking: watch::Sender::new(false),
            is_inherited: AtomicBool::new(false),
            exiting: CancellationToken::new(),
            sessions: TaskTracker::new(),
        }));
        thread::Builder::new().name("latchd".into()).spawn(|| runtime.drive_between_calls())?;
        Ok(runtime)
    }

    /// Whether this process is a forked child of the one that started it. It then never runs again.
    pub fn is_inherited(&self) -> bool {
        self.is_inherited.load(Ordering::Relaxed)
    }

    /// Drives the runtime until the future is done, or for at most `limit`. Release the GIL first.
    pub fn block_on<F: Future + Unpin>(&self, future: &mut F, limit: Duration) -> Option<F::Output> {
        let announced = future::poll_fn(|context| {
            let poll = future.poll_unpin(context);
            if poll.is_pending() {
                self.caller_waits.notify_one();
            }
            poll
        });
        self.drive(async { timeout(limit, announced).await.ok() })
    }

    /// Polls a future once, on a thread that does not drive.
    pub fn poll<F: Future + Unpin>(&self, future: &mut F, waker: &Waker) -> Poll<F::Output> {
        let _entered = self.tokio.enter();
        future.poll_unpin(&mut Context::from_waker(waker))
    }

    /// Runs a task to its end.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tokio.spawn(task);
    }

    /// Runs a future that opens sockets or logs as a task, since only the runtime may do either.
    pub async fn run_as_task<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        let task = AbortOnDropHandle::new(self.tokio.spawn(work));
        task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    /// Closes the client when the token is cancelled, or else when the program ends.
    pub fn close_later(&self, client: latchd_client::Client) -> CancellationToken {
        let token = self.exiting.child_token();
        let cancelled = token.clone().cancelled_owned();
        self.spawn(self.sessions.track_future(async move {
            cancelled.await;
            drop(client.close().await);
        }));
        token
    }

    fn drive_between_calls(&self) {
        loop {
            self.drive(self.caller_waits.notified());
            thread::sleep(STAND_ASIDE);
            while self.caller_waits.notified().now_or_never().is_some() {
                thread::sleep(STAND_ASIDE);
            }
        }
    }

    /// Of the threads in here, tokio lets one run the tasks, and passes that on when it leaves.
    fn drive<T>(&self, future: impl Future<Output = T>) -> T {
        let _logging = tracing::dispatcher::set_default(&self.logs);
        let mut future = pin::pin!(future);
        let mut is_forking = self.is_forking.subscribe();
        loop {
            let _driving = self.drivers.read();
            let output = self.tokio.block_on(async {
                tokio::select! {
                    biased;
                    output = &mut future => Some(output),
                    _ = is_forking.wait_for(|is_forking| *is_forking) => None,
                }
            });
            if let Some(output) = output {
                return output;
            }
        }
    }
}

extern "C" fn close_sessions() {
    let Some(runtime) = *current() else { return };
    runtime.exiting.cancel();
    runtime.sessions.close();
    runtime.block_on(&mut pin::pin!(runtime.sessions.wait()), EXIT_PATIENCE);
}
