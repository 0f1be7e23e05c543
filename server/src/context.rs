//! What every protocol shares.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use latchd_replica::Replica;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::budget::Budget;
use crate::share::Processors;
use crate::{Access, RequestMetrics, Settings};

const BETWEEN_WARNINGS: Duration = Duration::from_secs(5);

pub struct Context {
    pub replica: Replica,
    pub settings: Settings,
    pub access: Access,
    pub requests: RequestMetrics,
    /// Cancelled when the server wants its clients to move to another member.
    pub stopping: CancellationToken,
    pub(crate) budget: Arc<Budget>,
    pub(crate) processors: Processors,
    last_warning: Mutex<Option<Instant>>,
}

impl Context {
    pub fn new(replica: Replica, settings: Settings) -> Self {
        Self {
            replica,
            budget: Budget::new(settings.limits.client_bytes.get()),
            processors: Processors::new(settings.replica.host.clone()),
            access: Access::new(&settings),
            settings,
            requests: RequestMetrics::default(),
            stopping: CancellationToken::new(),
            last_warning: Mutex::new(None),
        }
    }

    pub(crate) fn note_refusal(&self, address: SocketAddr, reason: &'static str, problem: &str) {
        metrics::counter!("latchd_connections_refused_total", "reason" => reason).increment(1);
        self.warn_sparingly(format_args!("refused a connection from {address}: {problem}"));
    }

    pub(crate) fn publish_limit_gauges(&self) {
        let limits = self.settings.limits;
        for (name, help, value) in [
            (
                "latchd_client_bytes",
                "Memory held for clients' requests, watches and replies.",
                self.budget.used(),
            ),
            (
                "latchd_client_limit_bytes",
                "Past this, the client that holds most is dropped.",
                self.budget.limit,
            ),
            ("latchd_connections_limit", "The most client connections.", limits.total),
        ] {
            metrics::describe_gauge!(name, help);
            metrics::gauge!(name).set(value as f64);
        }
    }

    /// For what a client can cause at will, and so could fill the log with.
    pub(crate) fn warn_sparingly(&self, message: fmt::Arguments<'_>) {
        let mut last = self.last_warning.lock();
        if last.is_none_or(|last| last.elapsed() >= BETWEEN_WARNINGS) {
            *last = Some(Instant::now());
            drop(last);
            tracing::warn!("{message}");
        }
    }
}
