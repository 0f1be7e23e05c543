//! `latchd template`

mod instance;
mod renderer;
mod sources;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use latchd_client::Client;
use serde_json::json;
use tokio::time::timeout;

use self::renderer::Renderer;
use self::sources::Sources;
use crate::io::exit::{self, Exit};
use crate::io::output::Output;
use crate::options::connection::{Access, Connection};
use crate::options::subscriber::Subscriber;
use crate::process::reload::{Ending, Outcome, ReloadCommand, Reloader};

/// Keep a file current from a Jinja template of services and configs
#[derive(Args)]
pub struct Template {
    /// It can call service(NAME, zone=ZONE, meta={KEY: VALUE}) and config(NAME, default=VALUE)
    #[arg(value_name = "TEMPLATE")]
    template: PathBuf,
    /// Replace this file atomically at each change [default: print the result once]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Render and reload once, and exit with 1 if either fails
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    bursts: Bursts,
    #[command(flatten)]
    subscriber: Subscriber,
    #[command(flatten)]
    reload: ReloadCommand,
}

/// How many changes become one reload.
#[derive(Args)]
struct Bursts {
    /// After a change, wait until there has been no other for this long
    #[arg(long, default_value = "250ms", value_name = "TIME")]
    settle: humantime::Duration,
    /// Wait no longer than this for changes to settle
    #[arg(long, default_value = "2s", value_name = "TIME")]
    max_delay: humantime::Duration,
}

impl Template {
    pub async fn run(self, connection: &Connection, output: &Output) -> Result<()> {
        let Self { template, output: file, once, bursts, subscriber, reload } = self;
        let renderer = Renderer::load(&template)?;
        let work = async |client: &Client| {
            let mut sources = Sources::new(client, subscriber);
            let Some(file) = file else {
                let text = renderer.render(&mut sources).await?;
                return output.value(text.as_bytes(), json!({ "text": text }));
            };
            let keep_current = async |reloader: &mut Reloader| match once {
                true => apply_once(&renderer, &mut sources, reloader).await,
                false => follow(&renderer, &mut sources, reloader, &bursts).await,
            };
            match Reloader::new(&file, reload)?.run(keep_current).await? {
                Ending::Signal(signal) if once => Err(Exit::by_signal(signal).into()),
                _ => Ok(()),
            }
        };
        connection.run(Access::Read, work).await
    }
}

async fn apply_once(renderer: &Renderer, sources: &mut Sources, reloader: &mut Reloader) -> Result<()> {
    reloader.write(renderer.render(sources).await?.as_bytes(), Vec::new())?;
    match reloader.reload().await? {
        Outcome::Applied => Ok(()),
        Outcome::Failed(_) => Err(Exit::quietly(exit::FAILED).into()),
    }
}

async fn follow(
    renderer: &Renderer,
    sources: &mut Sources,
    reloader: &mut Reloader,
    bursts: &Bursts,
) -> Result<()> {
    let mut last_problem = None;
    loop {
        let rendered = renderer.render(sources).await.map_err(|error| format!("{error:#}"));
        match &rendered {
            Ok(text) => reloader.write(text.as_bytes(), Vec::new())?,
            Err(problem) if last_problem.as_ref() == Some(problem) => {}
            Err(problem) => exit::note(&format!("the file is left as it is: {problem}")),
        }
        last_problem = rendered.err();
        loop {
            let outcome = reloader.reload().await?;
            last_problem.clone().map_or(outcome, Outcome::Failed).answer(&sources.answerers());
            tokio::select! {
                biased;
                () = sources.changed() => break,
                () = reloader.retry_due() => {}
            }
        }
        bursts.wait_out(sources).await;
    }
}

impl Bursts {
    async fn wait_out(&self, sources: &Sources) {
        let settled = async { while timeout(*self.settle, sources.changed()).await.is_ok() {} };
        _ = timeout(*self.max_delay, settled).await;
    }
}
