//! Several members: how they form a cluster, change it, and outlive each other.

mod backup;
mod failover;
mod forming;
mod linearizability;
mod load;
mod members;
mod network;
mod partition;
mod stub;
mod trust;
mod zookeeper;

use std::fs;
use std::time::Duration;

use latchd_client::proto::StatusResponse;
use latchd_client::{Builder, Client};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::{Cluster, Member, eventually, soon, until};

/// For a test that counts elections: with it, a loaded machine causes none.
const STEADY: &str = "latchd.electionTimeout=3s\n";

/// A timeout that no fault here outlasts.
const PATIENCE: Duration = Duration::from_secs(40);

impl Cluster {
    async fn status(&self) -> StatusResponse {
        let admin = self.builder().cluster().unwrap();
        eventually(async || admin.status().await.ok().filter(|status| status.leader_id.is_some())).await
    }

    async fn follower(&mut self) -> u64 {
        if self.leader().await == 1 { 2 } else { 1 }
    }

    /// A client that starts on this member, and may move to the others.
    fn builder_from(&mut self, id: u64) -> Builder {
        self.member(id).builder(Builder::in_order)
    }

    /// Makes the next member, whose settings name all the others and itself. It is not started.
    fn enlist(&mut self, settings: &str) -> &mut Member {
        let id = self.members.len() as u64 + 1;
        self.members.push(Member::new(id, self.folder.path().join(id.to_string())));
        let lines: String = self.members.iter().map(|member| member.line("")).collect();
        self.member(id).configure(&(lines + settings));
        self.member(id)
    }
}

impl Member {
    fn builder(&self, option: fn(Builder) -> Builder) -> Builder {
        option(Client::builder(self.address()).connect_timeout(PATIENCE))
    }

    /// A client of this member alone.
    pub async fn client(&self) -> Client {
        self.builder(Builder::only_given_servers).connect().await.unwrap()
    }

    fn line(&self, suffix: &str) -> String {
        server_line(self.id, &self.peer_port.address(), suffix)
    }

    /// Leaves the stopped member as if with a new disk.
    pub fn wipe(&self) {
        fs::remove_dir_all(self.data_dir()).unwrap();
        fs::create_dir(self.data_dir()).unwrap();
        fs::write(self.data_dir().join("myid"), self.id.to_string()).unwrap();
    }

    /// The whole answer to an HTTP request. It is empty if the member is not listening.
    async fn page(&self, path: &str) -> String {
        let mut answer = String::new();
        if let Ok(mut socket) = TcpStream::connect(self.address()).await {
            socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
            soon(socket.read_to_string(&mut answer)).await.unwrap();
        }
        answer
    }

    /// Waits until /readyz fails for this reason.
    async fn unready(&self, reason: &str) {
        until(async || {
            let page = self.page("/readyz").await;
            page.contains(" 503 ") && page.contains(reason)
        })
        .await;
        assert_eq!(self.mode().await, None);
    }
}

fn server_line(id: u64, peer_address: &str, suffix: &str) -> String {
    format!("server.{id}={peer_address}:{id}{suffix}\n")
}
