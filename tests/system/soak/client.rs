//! The same calls through either protocol.

use std::time::Duration;

use latchd_client::{Client, ErrorKind, HoldState, LockGuard, Outcome};
use zookeeper_client::{self as zk, Acls, CreateMode, CreateOptions};

pub const SESSION: Duration = Duration::from_secs(3);
const NUMBERED: CreateOptions = CreateMode::PersistentSequential.with_acls(Acls::anyone_all());
const CLAIM: CreateOptions = CreateMode::EphemeralSequential.with_acls(Acls::anyone_all());

#[derive(Clone, Copy, Debug)]
pub enum Protocol {
    Grpc,
    ZooKeeper,
}

pub enum AnyClient {
    Grpc(Client),
    ZooKeeper(zk::Client),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Yes,
    BadVersion,
    No,
    Unknown,
}

pub enum Hold<'a> {
    Grpc(&'a Client, LockGuard),
    ZooKeeper { client: &'a zk::Client, node: String, token: u64 },
}

impl AnyClient {
    /// A client of these servers and no others. None if none of them serves.
    pub async fn open(protocol: Protocol, servers: &str) -> Option<Self> {
        Some(match protocol {
            Protocol::Grpc => {
                let builder = Client::builder(servers).only_given_servers().session_timeout(SESSION);
                Self::Grpc(builder.connect().await.ok()?)
            }
            Protocol::ZooKeeper => Self::ZooKeeper(
                zk::Client::connector().with_session_timeout(SESSION).connect(servers).await.ok()?,
            ),
        })
    }

    /// A ZooKeeper client does not outlive its session.
    pub fn is_spent(&self) -> bool {
        matches!(self, Self::ZooKeeper(client) if client.state().is_terminated())
    }

    /// A linearizable read of the value and its version.
    pub async fn read(&self, path: &str) -> Option<(u64, i32)> {
        let (data, version) = match self {
            Self::Grpc(client) => {
                client.get(path).await.ok().map(|node| (node.bytes().to_vec(), node.stat.version))?
            }
            Self::ZooKeeper(client) => {
                client.sync(path).await.ok()?;
                client.get_data(path).await.ok().map(|(data, stat)| (data, stat.version))?
            }
        };
        Some((u64::from_be_bytes(data.try_into().unwrap()), version))
    }

    /// Also leaves a numbered child, so that what became of each write is known in the end.
    pub async fn write(&self, path: &str, value: u64, version: Option<i32>) -> Written {
        let (data, receipt) = (value.to_be_bytes(), format!("{path}/{value}-"));
        match self {
            Self::Grpc(client) => {
                let set = client.set(path, data);
                let set = if let Some(version) = version { set.version(version) } else { set };
                match client.transaction().then(set).then(client.create(receipt, "").sequential()).await {
                    Ok(_) => Written::Yes,
                    Err(error) if error.kind() == ErrorKind::BadVersion => Written::BadVersion,
                    Err(error) if error.outcome() == Outcome::Unknown => Written::Unknown,
                    Err(_) => Written::No,
                }
            }
            Self::ZooKeeper(client) => {
                let mut multi = client.new_multi_writer();
                multi.add_set_data(path, &data, version).unwrap();
                multi.add_create(&receipt, b"", &NUMBERED).unwrap();
                match multi.commit().await.map_err(zk::Error::from) {
                    Ok(_) => Written::Yes,
                    Err(zk::Error::BadVersion) => Written::BadVersion,
                    Err(_) => Written::Unknown,
                }
            }
        }
    }

    /// After a failure a claim may be left, which only the end of the session removes.
    pub async fn acquire(&self, path: &str) -> Option<Hold<'_>> {
        let client = match self {
            Self::Grpc(client) => return Some(Hold::Grpc(client, client.lock(path).acquire().await.ok()?)),
            Self::ZooKeeper(client) => client,
        };
        let (stat, sequence) = client.create(&format!("{path}/lock-"), b"", &CLAIM).await.ok()?;
        let (own, suffix) = (format!("lock-{sequence}"), |name: &str| name[name.len() - 10..].to_owned());
        loop {
            let mut claims = client.list_children(path).await.ok()?;
            claims.sort_by_key(|name| suffix(name));
            let Some(before) = claims.iter().position(|name| *name == own)?.checked_sub(1) else {
                return Some(Hold::ZooKeeper {
                    client,
                    node: format!("{path}/{own}"),
                    token: stat.czxid as u64,
                });
            };
            if let (Some(_), watcher) =
                client.check_and_watch_stat(&format!("{path}/{}", claims[before])).await.ok()?
            {
                watcher.changed().await;
            }
        }
    }
}

impl Hold<'_> {
    pub fn token(&self) -> u64 {
        match self {
            Self::Grpc(_, guard) => guard.token(),
            Self::ZooKeeper { token, .. } => *token,
        }
    }

    /// Whether the client vouches for it now. ZooKeeper's clients never do.
    pub fn is_sure(&self) -> bool {
        matches!(self, Self::Grpc(_, guard) if guard.state() != HoldState::Lost)
    }

    /// Leaves the token in a numbered child of `path`, if the lock is still held.
    pub async fn sign(&self, path: &str) -> bool {
        let entry = format!("{path}/{}-", self.token());
        match self {
            Self::Grpc(client, guard) => {
                client.create(entry, "").sequential().fence(guard.fence()).await.is_ok()
            }
            Self::ZooKeeper { client, node, .. } => {
                let mut multi = client.new_multi_writer();
                multi.add_check_version(node, 0).unwrap();
                multi.add_create(&entry, b"", &NUMBERED).unwrap();
                multi.commit().await.is_ok()
            }
        }
    }

    pub async fn release(self) -> bool {
        match self {
            Self::Grpc(_, guard) => guard.release().await.is_ok(),
            Self::ZooKeeper { client, node, .. } => client.delete(&node, None).await.is_ok(),
        }
    }
}
