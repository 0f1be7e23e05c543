//! A cluster that a test starts, stops and talks to.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use latchd_core::{
    Acl, Attachment, Caller, Command, Create, Data, Lifetime, Password, Path, RequestId, SessionId, Step,
    Target, Write,
};
use latchd_replica::config::{Config, MemberConfig, MemberId, Suffrage};
use latchd_replica::{Link, Replica, Role};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::faulty_disk::FaultyDisk;

const DEADLINE: Duration = Duration::from_secs(60);

pub async fn soon<T>(what: &str, work: impl Future<Output = T>) -> T {
    timeout(DEADLINE, work).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

pub async fn until<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    soon(what, async {
        loop {
            match check().await {
                Some(found) => break found,
                None => sleep(Duration::from_millis(10)).await,
            }
        }
    })
    .await
}

/// On a loopback address of its own, so that nobody takes the port while its member is down.
pub fn free_address() -> String {
    let host = Ipv4Addr::new(127, rand::random_range(1..255), rand::random(), rand::random_range(1..255));
    TcpListener::bind((host, 0)).unwrap().local_addr().unwrap().to_string()
}

pub struct Group {
    running: BTreeMap<MemberId, Replica>,
    pub configs: BTreeMap<MemberId, Config>,
    pub disks: BTreeMap<MemberId, FaultyDisk>,
    dir: TempDir,
}

impl Group {
    /// Settings for so many voters, none of them started. One alone has no peer port.
    pub fn plan(voters: u64) -> Self {
        let _ = tracing_subscriber::fmt()
            .with_env_filter(tracing_subscriber::EnvFilter::from_default_env())
            .with_test_writer()
            .try_init();
        let voter = |id| (id, MemberConfig { peer_address: free_address(), suffrage: Suffrage::Voter });
        let members: BTreeMap<_, _> = (1..=voters).filter(|_| voters > 1).map(voter).collect();
        let mut group = Self {
            running: BTreeMap::new(),
            configs: BTreeMap::new(),
            disks: BTreeMap::new(),
            dir: TempDir::new().unwrap(),
        };
        (1..=voters).for_each(|id| group.configure(id, members.clone()));
        group
    }

    pub fn configure(&mut self, id: MemberId, members: BTreeMap<MemberId, MemberConfig>) {
        let lone = Config::lone(self.dir.path().join(id.to_string()), format!("client-{id}:2181"));
        // A loaded machine must not break a link.
        let election_timeout = Duration::from_secs(1);
        self.configs
            .insert(id, Config { id, members, election_timeout, snapshot_after_bytes: 64 << 10, ..lone });
    }

    pub async fn of(voters: u64) -> Self {
        let mut group = Self::plan(voters);
        group.start_all().await;
        group
    }

    pub async fn start_all(&mut self) {
        let ids: Vec<_> = self.configs.keys().copied().collect();
        for &id in &ids {
            self.start(id).await;
        }
        for id in ids {
            self.link(id).await;
        }
    }

    pub async fn start(&mut self, id: MemberId) {
        let disk = Arc::new(self.disks.entry(id).or_default().clone());
        let start = async || match Replica::start_on(self.configs[&id].clone(), disk.clone()).await {
            Err(error) if error.kind() == ErrorKind::ResourceBusy => None,
            started => Some(started.unwrap()),
        };
        let replica = until("the directory to be free", start).await;
        self.running.insert(id, replica);
    }

    pub async fn stop(&mut self, id: MemberId) {
        soon("the member to stop", self.running.remove(&id).unwrap().stop()).await;
    }

    pub fn member(&self, id: MemberId) -> &Replica {
        &self.running[&id]
    }

    pub async fn link(&self, id: MemberId) -> Link {
        soon(&format!("member {id} to serve"), self.member(id).linked()).await
    }

    pub async fn leader(&self) -> MemberId {
        let leads = |id: &MemberId| self.member(*id).status().own.role == Role::Leader;
        until("a leader", async || self.running.keys().copied().find(leads)).await
    }

    pub async fn follower(&self) -> MemberId {
        let leader = self.leader().await;
        *self.running.keys().find(|id| **id != leader).unwrap()
    }

    pub async fn put(&self, id: MemberId, path: &str, data: &[u8]) {
        let write = self.link(id).await.write(create(path, data, None));
        soon("a write", write).await.unwrap();
    }

    /// A linearizable read.
    pub async fn get(&self, id: MemberId, path: &str) -> Option<Vec<u8>> {
        let link = until("a barrier", async || {
            let link = self.link(id).await;
            link.read_index().await.is_ok().then_some(link)
        })
        .await;
        let path = Path::parse(path).unwrap();
        link.read(|view| Some(view.state().view(&Caller::SERVER).find(&path).unwrap()?.data.bytes().to_vec()))
    }

    pub async fn open_session(&self, id: MemberId, timeout: Duration) -> Attachment {
        let open = Command::OpenSession { password: Password([7; 16]), timeout, address: None };
        let opened = soon("a session", self.link(id).await.write(open)).await.unwrap();
        Attachment { session: SessionId(opened.zxid.0), epoch: 0 }
    }

    /// Writes until the log from before this call has been dropped on that member.
    pub async fn outgrow_log(&self, id: MemberId) {
        let newest = || {
            let files = std::fs::read_dir(&self.configs[&id].data_dir).unwrap();
            let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
            names.filter(|name| name.ends_with(".snap")).max()
        };
        for _ in 0..3 {
            let before = newest();
            self.put(id, &format!("/filler-{}", rand::random::<u64>()), &[0; 300 << 10]).await;
            until("a snapshot", async || (newest() != before).then_some(())).await;
        }
    }
}

/// The node is ephemeral if it has an owner.
pub fn create(path: &str, data: &[u8], owner: Option<Attachment>) -> Command {
    let create = Create {
        target: Target::Exact(Path::parse(path).unwrap()),
        data: Data::new(Some(data)).unwrap(),
        acl: Acl::OPEN,
        lifetime: owner.map_or(Lifetime::Persistent, |by| Lifetime::Ephemeral(by.session)),
    };
    Command::Write(Write {
        caller: Arc::new(Caller::SERVER),
        by: owner,
        request: None,
        answered_below: RequestId(0),
        steps: [Step::Create(create)].into(),
    })
}
