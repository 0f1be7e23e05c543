//! `latchd serve`: runs a member until a signal stops it.

use std::io::{IsTerminal, stderr};

use anyhow::{Context, bail};
use latchd_server::{LogFormat, ServeArgs, Server, Settings};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

pub fn run(args: &ServeArgs) -> anyhow::Result<()> {
    // A member that lost one of its tasks must not serve on, whatever profile it was built with.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    let runtime = crate::process::threads::runtime(args.threads)?;
    let result = runtime.block_on(serve(args));
    // A snapshot or a name lookup that is under way must not delay the exit.
    runtime.shutdown_background();
    result
}

async fn serve(args: &ServeArgs) -> anyhow::Result<()> {
    start_logging(args.log_format)?;
    allow_many_connections();
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // A closed terminal and log rotation send these. Certificates are reloaded without being asked.
    for harmless in [SignalKind::hangup(), SignalKind::user_defined1(), SignalKind::user_defined2()] {
        drop(signal(harmless)?);
    }
    let mut told_to_stop = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let settings = Settings::load(args)?;
    let id = settings.replica.id;
    let data_dir = settings.replica.data_dir.clone();
    let server = Server::start(settings).await?;
    tracing::info!(address = %server.address(), id, data_dir = data_dir.to_str(), "listening");
    let serving = async {
        server.ready().await;
        tracing::info!("ready");
        std::future::pending().await
    };
    tokio::select! {
        error = server.failed() => return Err(error).context("this member cannot go on"),
        () = told_to_stop() => tracing::info!("stopping"),
        () = serving => {}
    }
    tokio::select! {
        () = server.shutdown() => Ok(()),
        () = told_to_stop() => bail!("stopped at once, on a second signal"),
    }
}

fn start_logging(format: LogFormat) -> anyhow::Result<()> {
    // Later directives win, so LATCHD_LOG can turn any of these back on.
    let chosen = std::env::var("LATCHD_LOG").unwrap_or_default();
    let directives = format!("info,openraft=off,h2=off,hyper=off,hickory=off,requests=off,{chosen}");
    let filter = EnvFilter::builder().parse(directives).context("LATCHD_LOG is not a list of log levels")?;
    let logs =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).log_internal_errors(false);
    match format {
        LogFormat::Text => logs.with_target(false).with_ansi(stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    Ok(())
}

/// The usual soft limit of 1,024 descriptors is far below what a member serves.
fn allow_many_connections() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}
