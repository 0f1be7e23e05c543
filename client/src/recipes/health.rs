//! An instance's health check, which runs beside it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::engine::is_passing;
use crate::{Error, ErrorKind, Result};

/// The reason that an instance starts with.
pub(super) const UNCHECKED: &str = "its check has not passed yet";
const REPORT_PAUSE: Duration = Duration::from_millis(500);
/// More than the server keeps, and far less than it would refuse.
const REASON_BYTES: usize = 1024;

type Run = AbortOnDropHandle<Result<(), String>>;
type Probe = Arc<dyn Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// Says whether an instance can take work. Give it to
/// [`Service::register_checked`](crate::Service::register_checked).
///
/// ```
/// # use std::time::Duration;
/// let connects = || async { tokio::net::TcpStream::connect("127.0.0.1:8080").await.map(drop) };
/// let check = latchd_client::Check::new(connects).interval(Duration::from_millis(500));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Check {
    probe: Probe,
    interval: Duration,
    timeout: Duration,
    failures: u32,
    passes: u32,
}

impl Check {
    /// The check fails if `probe` gives an error, which operators see as the reason, or if it panics or times
    /// out.
    pub fn new<F, E>(probe: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: fmt::Display,
    {
        let probe: Probe =
            Arc::new(move || probe().map(|result| result.map_err(|error| format!("{error:#}"))).boxed());
        let second = Duration::from_secs(1);
        Self { probe, interval: second, timeout: second, failures: 3, passes: 1 }
    }

    /// From the start of one run to that of the next, which also waits for its end. The default is 1 s.
    pub fn interval(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// A run that takes longer is dropped, and has failed. The default is 1 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// So many failures in a row make the instance unhealthy. The default is 3.
    pub fn failures(self, failures: u32) -> Self {
        Self { failures, ..self }
    }

    /// So many passes in a row make it healthy. The default is 1.
    pub fn passes(self, passes: u32) -> Self {
        Self { passes, ..self }
    }

    pub(super) fn validate(&self) -> Result<()> {
        if self.interval.is_zero() || self.timeout.is_zero() || self.failures == 0 || self.passes == 0 {
            let why = "a check's interval, timeout, failures and passes must be more than 0";
            return Err(Error::rejected(ErrorKind::BadArgument, why));
        }
        Ok(())
    }

    /// Gives `note` each change of health, as a reason that is empty for a pass. `report` sends the last one
    /// noted. Checks go on while a report waits, so that a new session registers the instance as it is by
    /// then.
    pub(super) async fn run<R: Future<Output = Result<()>>>(
        self,
        note: impl Fn(String),
        report: impl Fn() -> R,
    ) {
        let changed = Notify::new();
        let reporting = async {
            loop {
                changed.notified().await;
                while let Err(error) = report().await {
                    // Between two sessions there is no instance.
                    if !is_passing(&error) && error.kind() != ErrorKind::NoNode {
                        tracing::warn!(%error, "cannot report an instance's health yet");
                    }
                    sleep(REPORT_PAUSE).await;
                }
            }
        };
        let checking = self.follow(|unhealthy| {
            note(unhealthy);
            changed.notify_one();
        });
        tokio::join!(reporting, checking);
    }

    async fn follow(&self, on_change: impl Fn(String)) {
        let mut is_healthy = None;
        let (mut passes, mut failures) = (0_u32, 0_u32);
        let mut last_run = None;
        loop {
            let start = Instant::now();
            let result = self.once(&mut last_run).await;
            (passes, failures) =
                if result.is_ok() { (passes.saturating_add(1), 0) } else { (0, failures.saturating_add(1)) };
            if (passes >= self.passes || failures >= self.failures)
                && is_healthy.replace(result.is_ok()) != Some(result.is_ok())
            {
                if let Err(reason) = &result {
                    tracing::warn!(reason, "an instance is unhealthy");
                }
                on_change(result.err().unwrap_or_default());
            }
            sleep(self.interval.saturating_sub(start.elapsed())).await;
        }
    }

    /// It runs as a task of its own, so that it times out even if it blocks its thread. No run starts while the
    /// last one does that, or they would take all the threads that send heartbeats.
    async fn once(&self, last_run: &mut Option<Run>) -> Result<(), String> {
        let probe = self.probe.clone();
        let run = async {
            if let Some(last) = last_run.as_mut().filter(|last| !last.is_finished()) {
                drop(last.await);
            }
            last_run.insert(AbortOnDropHandle::new(tokio::spawn(async move { probe().await }))).await
        };
        let result = timeout(self.timeout, run).await;
        last_run.iter().for_each(AbortOnDropHandle::abort);
        match result {
            Ok(Ok(Ok(()))) => Ok(()),
            Ok(Ok(Err(why))) => {
                Err(format!("its check failed: {}", &why[..why.floor_char_boundary(REASON_BYTES)]))
            }
            Ok(Err(_)) => Err("its check panicked".into()),
            Err(_) => Err(format!("its check timed out after {}", humantime::format_duration(self.timeout))),
        }
    }
}

impl fmt::Debug for Check {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { interval, timeout, failures, passes, .. } = self;
        formatter.debug_tuple("Check").field(interval).field(timeout).field(failures).field(passes).finish()
    }
}
