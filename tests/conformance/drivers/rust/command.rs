//! The messages of the protocol.

use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use latchd_client::{ConnectOptions, Result};
use serde::Deserialize;
use serde_json::{Value, json};

/// A command or a transaction's step, with the arguments of every op.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Command {
    pub id: u64,
    pub op: String,
    pub on: u64,
    pub path: String,
    pub paths: Vec<String>,
    pub name: String,
    pub service: String,
    pub address: String,
    pub zone: String,
    pub check: Option<PathBuf>,
    pub include_unhealthy: bool,
    pub data: String,
    pub delta: String,
    pub size: u32,
    pub count: u32,
    pub revision: i32,
    pub ephemeral: bool,
    pub sequential: bool,
    pub parents: bool,
    pub creator_only: bool,
    pub recursive: bool,
    pub r#try: bool,
    pub steps: Vec<Command>,
    pub version: Option<i32>,
    pub if_revision: Option<i32>,
    pub fence: Option<u64>,
    pub owner: Option<String>,
    pub permits: Option<u32>,
    pub priority: Option<u32>,
    pub allow_offline: bool,
    pub format: String,
    pub message: Option<String>,
    pub subscriber_id: Option<String>,
    pub cache_file: Option<PathBuf>,
    wait_ms: Option<u64>,
    servers: Option<String>,
    only_given_servers: Option<bool>,
    logins: Option<Vec<(String, String)>>,
    session_timeout_ms: Option<u64>,
    connect_timeout_ms: Option<u64>,
    cacert: Option<PathBuf>,
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
    server_name: Option<String>,
}

impl Command {
    pub fn wait(&self) -> Option<Duration> {
        self.wait_ms.map(Duration::from_millis)
    }

    pub fn into_options(self) -> Result<ConnectOptions> {
        ConnectOptions {
            servers: self.servers,
            only_given_servers: self.only_given_servers,
            logins: self.logins,
            session_timeout: self.session_timeout_ms.map(Duration::from_millis),
            connect_timeout: self.connect_timeout_ms.map(Duration::from_millis),
            cacert: self.cacert,
            cert: self.cert,
            key: self.key,
            server_name: self.server_name,
        }
        .or_env()
    }
}

/// Writes a reply or an event.
pub fn send(id: u64, key: &str, value: Value) {
    let at = UNIX_EPOCH.elapsed().expect("the clock is past 1970").as_millis();
    println!("{}", json!({"id": id, "at": at, key: value}));
}
