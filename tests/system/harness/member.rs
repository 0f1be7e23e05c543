//! One server process, with its directory and ports.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;

use latchd_client::{Builder, Client};
use latchd_proto::v1::SyncRequest;
use latchd_proto::v1::tree_client::TreeClient;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Child;
use tonic::Code;

use super::process::{binary, latchd_through, pid};
use super::wire::{fetch, try_exchange};
use super::{Port, eventually, patient, soon, until};

/// A test's own settings come later, and so override it.
const STEADY: &str = "latchd.electionTimeout=5s\n";

pub struct Member {
    pub id: u64,
    pub port: Port,
    pub peer_port: Port,
    /// Has zoo.cfg, `log` and the data directory.
    pub home: PathBuf,
    /// The words that go before the server's command line.
    pub launcher: Vec<String>,
    pub binary: String,
    process: Option<Child>,
}

impl Member {
    pub fn new(id: u64, home: PathBuf) -> Self {
        Self {
            id,
            port: Port::reserve(),
            peer_port: Port::reserve(),
            home,
            launcher: Vec::new(),
            binary: binary(),
            process: None,
        }
    }

    /// Writes zoo.cfg and `myid`.
    pub fn configure(&self, settings: &str) {
        let (data, host, port) = (self.data_dir(), self.port.host, self.port.number);
        fs::create_dir_all(&data).unwrap();
        fs::write(data.join("myid"), self.id.to_string()).unwrap();
        let own = format!("dataDir={}\nclientPortAddress={host}\nclientPort={port}\n", data.display());
        fs::write(self.home.join("zoo.cfg"), own + STEADY + settings).unwrap();
    }

    /// Its line in zoo.cfg. The election port is ZooKeeper's, and is never opened.
    pub fn line(&self, suffix: &str) -> String {
        format!("server.{0}={1}:{0}{suffix}\n", self.id, self.peer_port.address())
    }

    /// A client that starts on this member, and may move to the others.
    pub fn builder(&self) -> Builder {
        patient(&self.address()).in_order()
    }

    /// A client of this member alone.
    pub async fn client(&self) -> Client {
        self.builder().only_given_servers().connect().await.unwrap()
    }

    /// The user and password in its token file.
    pub fn admin_login(&self) -> (String, String) {
        let token = fs::read_to_string(self.data_dir().join("admin.token")).unwrap();
        let (user, password) = token.lines().next().unwrap().split_once(':').unwrap();
        (user.into(), password.into())
    }

    /// An admin's client of this member alone.
    pub fn admin(&self) -> Builder {
        let (user, password) = self.admin_login();
        self.builder().only_given_servers().digest(&user, &password)
    }

    /// Leaves the stopped member as if with a new disk.
    pub fn wipe(&self) {
        fs::remove_dir_all(self.data_dir()).unwrap();
        fs::create_dir(self.data_dir()).unwrap();
        fs::write(self.data_dir().join("myid"), self.id.to_string()).unwrap();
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
        let mut serve = latchd_through(&self.launcher, &self.binary, ["serve", "--config"]);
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

    /// Waits until /readyz fails for this reason.
    pub async fn unready(&self, reason: &str) {
        until(async || {
            let page = self.page("/readyz").await;
            page.contains(" 503 ") && page.contains(reason)
        })
        .await;
        assert_eq!(self.mode().await, None);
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

    /// What `srvr` gives as its mode: None while it does not serve.
    pub async fn mode(&self) -> Option<String> {
        let answer = try_exchange(&self.address(), b"srvr").await?;
        answer.lines().find_map(|line| line.strip_prefix("Mode: ")).map(str::to_owned)
    }

    /// The whole answer to an HTTP request.
    pub async fn page(&self, path: &str) -> String {
        fetch(&self.address(), path, "").await
    }

    /// True once it has applied all that a leader with a quorum has committed. A member that requires
    /// a login cannot be asked, and passes.
    pub(super) async fn catches_up(&self) -> bool {
        let Ok(mut stub) = TreeClient::connect(format!("http://{}", self.address())).await else {
            return false;
        };
        stub.sync(SyncRequest {}).await.err().is_none_or(|refusal| refusal.code() == Code::Unauthenticated)
    }

    pub(super) fn is_started(&self) -> bool {
        self.process.is_some()
    }

    pub(super) fn assert_running(&mut self) {
        let status = self.process.as_mut().expect("the member was not started").try_wait().unwrap();
        assert!(status.is_none(), "member {} has exited: {status:?}", self.id);
    }
}
