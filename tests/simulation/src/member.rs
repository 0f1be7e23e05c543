//! A member's machine, which outlasts the processes that run on it.

use std::io;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use latchd_replica::Replica;
use latchd_replica::config::Config;
use latchd_server::{Context, ServeArgs, Settings, services};

use crate::disk::{Image, SimulatedDisk};
use crate::host::SimulatedHost;
use crate::{json, pipeline, typed, zookeeper};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crash {
    /// The process dies. What it wrote stays, and its peers hear that its sockets closed.
    Kill,
    /// What was not synced may be lost, and nobody is told.
    PowerCut,
}

/// What one process has come to.
#[derive(Default)]
pub struct Life {
    pub context: OnceLock<Arc<Context>>,
    pub exit: OnceLock<io::Result<()>>,
}

pub struct Member {
    pub config: Config,
    pub host: SimulatedHost,
    pub disk: SimulatedDisk,
    pub life: Arc<Life>,
    /// It crashes in the middle of its next work on the disk.
    pub doom: Option<Crash>,
    /// The disk has been full or failing in this life, which excuses an exit.
    pub disk_was_bad: bool,
    pub has_served: bool,
}

impl Member {
    pub fn new(config: Config, disk_latency: u64) -> Self {
        let (host, disk, life) = <(SimulatedHost, _, _)>::default();
        host.0.lock().disk_latency = disk_latency;
        let config = Config { host: Arc::new(host.clone()), ..config };
        Self { config, host, disk, life, doom: None, disk_was_bad: false, has_served: false }
    }

    pub fn replica(&self) -> Option<&Replica> {
        Some(&self.life.context.get()?.replica)
    }

    /// All that its process does.
    pub fn main(&self) -> impl Future<Output = ()> + use<> {
        let (config, disk, life) = (self.config.clone(), Arc::new(self.disk.clone()), self.life.clone());
        async move {
            let serving = async {
                let args = ServeArgs { set: vec!["minSessionTimeout=100".into()], ..ServeArgs::default() };
                let settings = Settings::load(&args).map_err(io::Error::other)?;
                let replica = Replica::start_on(config, disk).await?;
                let context = life.context.get_or_init(|| Arc::new(Context::new(replica, settings)));
                let services = services(context.clone());
                tokio::spawn(pipeline::serve(services.clone()));
                tokio::spawn(json::serve(services.clone()));
                tokio::spawn(typed::serve(services));
                tokio::spawn(zookeeper::serve(context.clone()));
                Err(context.replica.failed().await)
            };
            let _ = life.exit.set(serving.await);
        }
    }

    /// Its process is gone, and had brought the disk to `image`.
    pub fn bury(&mut self, image: &Image, crash: Crash) {
        // Frees the memory that the replica's own references would keep.
        self.replica().map(|replica| replica.stop().now_or_never());
        let full = self.disk.machine().full;
        self.disk = match crash {
            Crash::Kill => image.after_kill(),
            Crash::PowerCut => image.after_power_cut(&mut rand::rng()),
        };
        self.disk.machine().full = full;
        (self.life, self.doom, self.disk_was_bad) = (Arc::default(), None, full);
    }
}
