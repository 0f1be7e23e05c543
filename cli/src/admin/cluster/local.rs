//! `latchd cluster local`

use std::env;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use futures_util::future::{select_all, try_join_all};
use latchd_client::Client;
use latchd_server::{ServeArgs, Settings};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::admin::restore::restore;
use crate::io::exit;
use crate::io::output::Output;
use crate::process::signals::Signals;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

/// Run a cluster on this machine to try things on, until stopped
#[derive(Args)]
pub struct Local {
    /// How many to run
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(2..=9))]
    members: u16,
    /// The first member's client port; the cluster uses three ports a member from here on
    #[arg(long, default_value_t = 2181, value_parser = clap::value_parser!(u16).range(1..65000))]
    port: u16,
    /// Keep the members' settings, data and logs here [default: a folder that is removed at the end]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Start from what `latchd backup` wrote
    #[arg(long, value_name = "FILE")]
    restore: Option<PathBuf>,
}

struct Member {
    id: u16,
    address: String,
    home: PathBuf,
    process: Child,
}

impl Local {
    pub async fn run(self, output: &Output) -> Result<()> {
        let mut signals = Signals::listen()?;
        for port in self.port..self.port + 2 * self.members {
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).with_context(|| {
                format!("port {port} is not free: stop what listens there, or choose another --port")
            })?;
        }
        let scratch;
        let root = match &self.data_dir {
            Some(folder) => std::path::absolute(folder)?,
            None => {
                scratch = tempfile::TempDir::with_prefix("latchd-cluster-")?;
                scratch.path().to_owned()
            }
        };
        let homes = (1..=self.members).map(|id| self.configure(id, &root)).collect::<Result<Vec<_>>>()?;
        let quarantine = self.restore.as_ref().map(|file| restore_in(&homes[0], file)).transpose()?;
        let mut members =
            (1..).zip(homes).map(|(id, home)| self.start(id, home)).collect::<Result<Vec<_>>>()?;
        let patience = START_TIMEOUT + quarantine.unwrap_or_default();
        let result = signals.interrupt(attend(&mut members, patience, output)).await;
        for member in &members {
            if let Some(pid) = member.process.id().and_then(|pid| Pid::from_raw(pid as i32)) {
                _ = kill_process(pid, Signal::TERM);
            }
        }
        let exits = try_join_all(members.iter_mut().map(|member| member.process.wait()));
        drop(tokio::time::timeout(STOP_TIMEOUT, exits).await);
        result.unwrap_or(Ok(()))
    }

    /// All client ports come first, then the peer ports, then the election ports, which are never opened.
    fn port(&self, id: u16, kind: u16) -> u16 {
        self.port + kind * self.members + id - 1
    }

    /// Gives the member's folder.
    fn configure(&self, id: u16, root: &Path) -> Result<PathBuf> {
        let home = root.join(id.to_string());
        let data = home.join("data");
        fs::create_dir_all(&data).with_context(|| format!("cannot create {}", data.display()))?;
        fs::write(data.join("myid"), format!("{id}\n"))?;
        let folder = data.display().to_string().replace('\\', "\\\\");
        let own = format!("dataDir={folder}\nclientPortAddress=127.0.0.1\nclientPort={}\n", self.port(id, 0));
        let peer = |id| format!("server.{id}=127.0.0.1:{}:{}\n", self.port(id, 1), self.port(id, 2));
        fs::write(home.join("zoo.cfg"), own + &(1..=self.members).map(peer).collect::<String>())?;
        Ok(home)
    }

    fn start(&self, id: u16, home: PathBuf) -> Result<Member> {
        let log = File::options().create(true).append(true).open(home.join("log"))?;
        let mut serve = Command::new(env::current_exe()?);
        // They would override the file, and give every member the same port or folder.
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"LATCHD_")) {
            serve.env_remove(name);
        }
        serve.args(["serve", "--config"]).arg(home.join("zoo.cfg")).kill_on_drop(true);
        let process = serve.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
        Ok(Member { id, address: format!("127.0.0.1:{}", self.port(id, 0)), home, process })
    }
}

/// Gives how long the cluster will wait before it serves.
fn restore_in(home: &Path, file: &Path) -> Result<Duration> {
    let settings = Settings::load(&ServeArgs { config: Some(home.join("zoo.cfg")), ..ServeArgs::default() })?;
    let (summary, _) = restore(file, &settings, None)?;
    let znodes = summary.znodes;
    let wait = summary.quarantine();
    exit::note(&format!(
        "restored {znodes} znodes; the cluster serves in {wait:?}, once no old holder can be at work"
    ));
    Ok(wait)
}

async fn attend(members: &mut Vec<Member>, patience: Duration, output: &Output) -> Result<()> {
    let serving = members.iter().map(|member| {
        Client::builder(&member.address)
            .without_session()
            .only_given_servers()
            .connect_timeout(patience)
            .connect()
    });
    let serving = try_join_all(serving.collect::<Vec<_>>());
    tokio::select! {
        clients = serving => drop(clients?),
        Member { id, home, .. } = next_exit(members) => {
            let log = fs::read_to_string(home.join("log"))?;
            bail!("member {id} did not start: {}", log.lines().last().unwrap_or_default());
        }
    }
    announce(members, output)?;
    loop {
        let Member { id, home, .. } = next_exit(members).await;
        ensure!(!members.is_empty(), "every member has exited");
        let config = home.join("zoo.cfg");
        exit::note(&format!(
            "member {id} has exited; to start it again: latchd serve --config {}",
            config.display()
        ));
    }
}

async fn next_exit(members: &mut Vec<Member>) -> Member {
    let index = select_all(members.iter_mut().map(|member| Box::pin(member.process.wait()))).await.1;
    members.remove(index)
}

fn announce(members: &[Member], output: &Output) -> Result<()> {
    let servers = members.iter().map(|member| member.address.as_str()).collect::<Vec<_>>().join(",");
    let describe = |Member { id, address, home, process }: &Member| {
        let pid = process.id().unwrap_or_default();
        let log = home.join("log").display().to_string();
        let line = format!("member {id}: pid {pid}, dashboard http://{address}/, log {log}");
        (line, json!({ "id": id, "address": address, "pid": pid, "log": log }))
    };
    let (mut lines, members): (Vec<_>, Vec<Value>) = members.iter().map(describe).unzip();
    lines.push(format!("export LATCHD_SERVER={servers}"));
    output.lines(lines, json!({ "server": servers, "members": members }))
}
