//! A cluster whose members reach each other through relays, so that one can be cut off without root.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::harness::{Cluster, QUICK_ELECTIONS, pump};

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
            lines += &format!("server.{}={}\n", member.id, listener.local_addr().unwrap());
            let (id, target, isolated) = (member.id, member.peer_port.address(), isolated.subscribe());
            relays.spawn(async move {
                while let Ok((caller, _)) = listener.accept().await {
                    tokio::spawn(relay(caller, id, target.clone(), isolated.clone()));
                }
            });
        }
        for member in &mut cluster.members {
            member.configure(&format!(
                "{lines}{QUICK_ELECTIONS}latchd.peerListen={}\n",
                member.peer_port.address()
            ));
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
    let is_open = |isolated: &Option<u64>| isolated.is_none_or(|id| !ends.contains(&id));
    let ((from_caller, to_caller), (from_target, to_target)) = (caller.split(), target.split());
    tokio::select! {
        ended = pump(from_caller, to_target, isolated.clone(), is_open) => ended,
        ended = pump(from_target, to_caller, isolated, is_open) => ended,
    }
}
