//! A lone node or a cluster of real server processes.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use latchd_client::{Builder, Client};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use super::process::{Finished, latchd_through, pid};
use super::{Port, Process, eventually, latchd, soon};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Cluster {
    /// Member `id` is at `id - 1`.
    pub members: Vec<Member>,
    /// Holds the members' folders, and is free for the test's own files.
    pub folder: TempDir,
}

pub struct Member {
    pub id: u64,
    pub port: Port,
    pub peer_port: Port,
    /// Has zoo.cfg, `log` and the data directory.
    pub home: PathBuf,
    /// The words that go before the server's command line.
    pub launcher: Vec<String>,
    process: Option<Child>,
}

impl Cluster {
    /// One node that is serving.
    pub async fn lone() -> Self {
        Self::start(1, "").await
    }

    /// `size` members that are serving, with `settings` added to the zoo.cfg of each.
    pub async fn start(size: u64, settings: &str) -> Self {
        let mut cluster = Self::configure(size, settings);
        cluster.members.iter_mut().for_each(Member::spawn);
        cluster.leader().await;
        cluster
    }

    /// The same, with none of them started.
    pub fn configure(size: u64, settings: &str) -> Self {
        let folder = TempDir::with_prefix("latchd-test-").unwrap();
        let members: Vec<_> =
            (1..=size).map(|id| Member::new(id, folder.path().join(id.to_string()))).collect();
        // The election port is ZooKeeper's, and is never opened.
        let line =
            |member: &Member| format!("server.{}={}:{}\n", member.id, member.peer_port.address(), member.id);
        let peers: String = members.iter().filter(|_| size > 1).map(line).collect();
        members.iter().for_each(|member| member.configure(&format!("{peers}{settings}")));
        Self { members, folder }
    }

    pub fn member(&mut self, id: u64) -> &mut Member {
        &mut self.members[id as usize - 1]
    }

    /// As `--server` takes them.
    pub fn servers(&self) -> String {
        self.members.iter().map(Member::address).collect::<Vec<_>>().join(",")
    }

    /// Waits until every running member serves and one of them leads, and gives its id.
    pub async fn leader(&mut self) -> u64 {
        eventually(async || {
            let mut leaders = Vec::new();
            for member in self.members.iter_mut().filter(|member| member.process.is_some()) {
                member.assert_running();
                if matches!(member.mode().await?.as_str(), "leader" | "standalone") {
                    leaders.push(member.id);
                }
            }
            leaders.first().copied().filter(|_| leaders.len() == 1)
        })
        .await
    }

    pub fn builder(&self) -> Builder {
        Client::builder(self.servers()).connect_timeout(CONNECT_TIMEOUT)
    }

    pub async fn client(&self) -> Client {
        self.builder().connect().await.unwrap()
    }

    /// A `latchd` command that is aimed at this cluster.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = latchd(arguments);
        command.env("LATCHD_SERVER", self.servers()).current_dir(&self.folder);
        command.env("LATCHD_CONNECT_TIMEOUT", format!("{}s", CONNECT_TIMEOUT.as_secs()));
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        Process::spawn(&mut self.command(arguments))
    }

    pub async fn run(&self, arguments: &[&str]) -> Finished {
        self.spawn(arguments).finish().await
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for member in self.members.iter().filter(|_| std::thread::panicking()) {
            let log = member.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- the log of member {} ends:\n{}",
                member.id,
                lines[lines.len().saturating_sub(30)..].join("\n")
            );
        }
    }
}

impl Member {
    pub fn new(id: u64, home: PathBuf) -> Self {
        Self {
            id,
            port: Port::reserve(),
            peer_port: Port::reserve(),
            home,
            launcher: Vec::new(),
            process: None,
        }
    }

    /// Writes zoo.cfg and `myid`.
    pub fn configure(&self, settings: &str) {
        let (data, host, port) = (self.data_dir(), self.port.host, self.port.number);
        fs::create_dir_all(&data).unwrap();
        fs::write(data.join("myid"), self.id.to_string()).unwrap();
        let own = format!("dataDir={}\nclientPortAddress={host}\nclientPort={port}\n", data.display());
        fs::write(self.home.join("zoo.cfg"), own + settings).unwrap();
    }

    pub fn address(&self) -> String {
        self.port.address()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.home.join("data")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.home.join("log")).unwrap_or_default()
    }

    /// Starts the process, and does not wait for it to serve.
    pub fn spawn(&mut self) {
        self.spawn_with(&[]);
    }

    pub fn spawn_with(&mut self, flags: &[&str]) {
        assert!(self.process.is_none(), "member {} is running", self.id);
        let log = File::options().create(true).append(true).open(self.home.join("log")).unwrap();
        let mut serve = latchd_through(&self.launcher, ["serve", "--config"]);
        serve.arg(self.home.join("zoo.cfg")).args(flags).stdin(Stdio::null());
        self.process = Some(serve.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    }

    /// Waits until it serves.
    pub async fn ready(&mut self) {
        eventually(async || {
            self.assert_running();
            self.mode().await
        })
        .await;
    }

    /// `STOP` freezes it, and `CONT` thaws it.
    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn pid(&self) -> Pid {
        pid(self.process.as_ref().expect("the member is not running"))
    }

    /// Sends a signal that ends it, and gives the exit status, if it had time for one.
    pub async fn stop(&mut self, signal: Signal) -> Option<i32> {
        self.signal(signal);
        soon(self.process.take().unwrap().wait()).await.unwrap().code()
    }

    pub async fn kill(&mut self) {
        self.stop(Signal::KILL).await;
    }

    /// Kills it, starts it again, and waits until it serves.
    pub async fn restart(&mut self) {
        self.kill().await;
        self.spawn();
        self.ready().await;
    }

    /// What `srvr` gives as its mode: None while it does not serve, or does not answer.
    pub async fn mode(&self) -> Option<String> {
        let mut answer = String::new();
        let ask = async {
            let mut socket = TcpStream::connect(self.address()).await?;
            socket.write_all(b"srvr").await?;
            socket.read_to_string(&mut answer).await
        };
        tokio::time::timeout(Duration::from_secs(2), ask).await.ok()?.ok()?;
        answer.lines().find_map(|line| line.strip_prefix("Mode: ")).map(str::to_owned)
    }

    fn assert_running(&mut self) {
        let status = self.process.as_mut().expect("the member was not started").try_wait().unwrap();
        assert!(status.is_none(), "member {} has exited: {status:?}", self.id);
    }
}
