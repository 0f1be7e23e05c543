//! A cluster whose members reach each other through relays, so that one can be cut off without root.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::server_line;
use crate::harness::Cluster;

type Isolated = watch::Receiver<Option<u64>>;

pub struct Network {
    isolated: watch::Sender<Option<u64>>,
    _relays: JoinSet<()>,
}

impl Network {
    pub async fn with_cluster(size: u64) -> (Self, Cluster) {
        let mut cluster = Cluster::configure(size, "");
        let (isolated, mut relays, mut lines) = (watch::Sender::new(None), JoinSet::new(), String::new());
        for member in &cluster.members {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            lines += &server_line(member.id, &listener.local_addr().unwrap().to_string(), "");
            let (id, target, isolated) = (member.id, member.peer_port.address(), isolated.subscribe());
            relays.spawn(async move {
                while let Ok((caller, _)) = listener.accept().await {
                    tokio::spawn(relay(caller, id, target.clone(), isolated.clone()));
                }
            });
        }
        for member in &mut cluster.members {
            member.configure(&format!("{lines}latchd.peerListen={}\n", member.peer_port.address()));
            member.spawn();
        }
        cluster.leader().await;
        (Self { isolated, _relays: relays }, cluster)
    }

    /// Holds back all that this member and the others send each other. No connection is closed, and
    /// clients still reach it.
    pub fn isolate(&self, id: u64) {
        self.isolated.send_replace(Some(id));
    }

    /// What was held back arrives late.
    pub fn heal(&self) {
        self.isolated.send_replace(None);
    }
}

async fn relay(mut caller: TcpStream, to: u64, target: String, isolated: Isolated) -> io::Result<()> {
    let mut target = TcpStream::connect(target).await?;
    caller.set_nodelay(true).and(target.set_nodelay(true))?;
    // The member that is called sends a nonce. The caller's answer starts with a length and its id.
    let (mut nonce, mut hello) = ([0; 20], [0; 5]);
    target.read_exact(&mut nonce).await?;
    caller.write_all(&nonce).await?;
    caller.read_exact(&mut hello).await?;
    target.write_all(&hello).await?;
    let ends = [u64::from(hello[4]), to];
    let ((from_caller, to_caller), (from_target, to_target)) = (caller.split(), target.split());
    tokio::select! {
        ended = pump(from_caller, to_target, ends, isolated.clone()) => ended,
        ended = pump(from_target, to_caller, ends, isolated) => ended,
    }
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    ends: [u64; 2],
    mut isolated: Isolated,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        if isolated.wait_for(|id| id.is_none_or(|id| !ends.contains(&id))).await.is_err() || length == 0 {
            return Ok(());
        }
        to.write_all(&buffer[..length]).await?;
    }
}
