//! Where the other members are, and a shared connection to each for small calls.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use super::connection::{Connection, Reader, Writer};
use super::eligibility::Eligibility;
use super::handshake::{Handshake, Hello, Purpose};
use super::messages::{Report, Request, Response};
use crate::config::{Config, MemberId};
use crate::host::Socket;
use crate::raft_types::Membership;

const COMPLAIN_EVERY: Duration = Duration::from_secs(10);

/// A member's own settings may give it the wildcard address, which leads nowhere.
pub(crate) fn is_dialable(address: &str) -> bool {
    !address.is_empty() && !address.parse().is_ok_and(|at: SocketAddr| at.ip().is_unspecified())
}

#[derive(Default)]
struct Peer {
    logged_address: Option<String>,
    shared: Option<Arc<Connection>>,
    /// The process that was last found to be this member.
    instance: Option<Uuid>,
}

pub(crate) struct Peers {
    pub config: Config,
    pub eligibility: Eligibility,
    pub instance: Uuid,
    /// This member is about to exit, and must not be handed the lead.
    pub stopping: AtomicBool,
    known: Mutex<BTreeMap<MemberId, Peer>>,
    last_refusal: Mutex<Option<(Instant, String)>>,
}

impl Peers {
    pub fn new(config: Config, eligibility: Eligibility) -> Self {
        Self {
            config,
            eligibility,
            instance: Uuid::new_v4(),
            stopping: AtomicBool::new(false),
            known: Mutex::default(),
            last_refusal: Mutex::default(),
        }
    }

    fn handshake(&self) -> Handshake<'_> {
        Handshake { config: &self.config, eligibility: &self.eligibility, instance: self.instance }
    }

    /// Takes a peer's connection, once it has proved itself.
    pub async fn welcome(
        &self,
        socket: Box<dyn Socket>,
        caller: &str,
    ) -> io::Result<(Reader, Writer, Hello)> {
        self.handshake().welcome(socket, caller, async |hello| self.check_not_duplicate(hello).await).await
    }

    pub fn learn_addresses(&self, members: &Membership) {
        let mut known = self.known.lock();
        known.retain(|id, _| members.get_node(id).is_some());
        for (id, node) in members.nodes() {
            known.entry(*id).or_default().logged_address = Some(node.addr.clone());
        }
    }

    /// The log's address first. That of the settings follows, so that a member can be moved by editing them.
    fn addresses(&self, id: MemberId) -> Vec<String> {
        let logged = self.known.lock().get(&id).and_then(|peer| peer.logged_address.clone());
        let logged = logged.or_else(|| self.eligibility.reported_voters().remove(&id));
        let configured = self.config.members.get(&id).map(|member| member.peer_address.clone());
        let mut addresses: Vec<_> = logged.into_iter().chain(configured).collect();
        addresses.dedup();
        addresses.retain(|address| is_dialable(address));
        addresses
    }

    async fn reach(
        &self,
        id: MemberId,
        addresses: &[String],
        purpose: Purpose,
    ) -> io::Result<(Reader, Writer, Hello)> {
        // A member that is dialled may dial back before it answers, so that must be the quicker.
        let patience = self.config.election_timeout * if purpose == Purpose::Talk { 3 } else { 1 };
        let attempt = async |address: &String| {
            timeout(patience, self.handshake().introduce(id, address, purpose))
                .await?
                .inspect_err(|error| self.complain(error))
        };
        let mut attempts = FuturesUnordered::new();
        let mut untried = addresses.iter();
        let mut failure = io::Error::other(format!("no address is known for member {id}"));
        // Each address has only a short head start on the next, so one that swallows packets delays little.
        loop {
            attempts.extend(untried.next().map(attempt));
            tokio::select! {
                biased;
                ended = attempts.next() => match ended {
                    Some(Ok(reached)) => return Ok(reached),
                    Some(Err(error)) => failure = error,
                    None => return Err(failure),
                },
                () = sleep(self.config.election_timeout / 8), if untried.len() > 0 => {}
            }
        }
    }

    /// The newest cluster version that the member can apply, as the process that runs now says.
    pub async fn newest_version_of(&self, id: MemberId) -> Option<u32> {
        Some(self.reach(id, &self.addresses(id), Purpose::Identify).await.ok()?.2.newest_version)
    }

    /// A connection of the caller's own.
    pub async fn dial(&self, id: MemberId) -> io::Result<Connection> {
        let (reader, writer, _) = self.reach(id, &self.addresses(id), Purpose::Talk).await?;
        Ok(Connection::new(reader, writer))
    }

    /// Checks that a member that is not known yet answers, and is fit to join.
    pub async fn dial_at(&self, id: MemberId, address: &str) -> io::Result<()> {
        self.reach(id, &[address.to_owned()], Purpose::Identify).await.map(drop)
    }

    pub async fn call(&self, id: MemberId, request: Request, patience: Duration) -> io::Result<Response> {
        let open =
            self.known.lock().get(&id).and_then(|peer| peer.shared.clone()).filter(|open| !open.is_closed());
        let connection = match open {
            Some(connection) => connection,
            None => {
                let connection = Arc::new(self.dial(id).await?);
                self.known.lock().entry(id).or_default().shared = Some(connection.clone());
                connection
            }
        };
        connection.call(request, patience).await
    }

    /// Asks these members how they are, and gives the answers that come in time.
    pub async fn survey(&self, ids: impl IntoIterator<Item = MemberId>) -> BTreeMap<MemberId, Report> {
        let patience = self.config.election_timeout * 2;
        let ask = async |id| match timeout(patience, self.call(id, Request::Report, patience)).await {
            Ok(Ok(Response::Report(report))) => Some((id, report)),
            _ => None,
        };
        let others: Vec<_> = ids.into_iter().filter(|id| *id != self.config.id).collect();
        join_all(others.into_iter().map(ask)).await.into_iter().flatten().collect()
    }

    /// A process is a duplicate if another answers at the address of the member that it claims to be.
    async fn check_not_duplicate(&self, hello: &Hello) -> Result<(), String> {
        let id = hello.from;
        if self.known.lock().get(&id).is_none_or(|peer| peer.instance == Some(hello.instance)) {
            return Ok(());
        }
        let addresses = self.addresses(id);
        if self
            .reach(id, &addresses, Purpose::Identify)
            .await
            .is_ok_and(|(.., found)| found.instance != hello.instance)
        {
            return Err(format!(
                "duplicate id: member {id} is already running, at {}",
                addresses.join(" or ")
            ));
        }
        self.known.lock().entry(id).and_modify(|peer| peer.instance = Some(hello.instance));
        Ok(())
    }

    /// Logs a refusal, but not at the rate of the retries. A peer that is merely down is no news.
    pub fn complain(&self, error: &io::Error) {
        let mut last = self.last_refusal.lock();
        if error.kind() == io::ErrorKind::PermissionDenied
            && last.as_ref().is_none_or(|(at, _)| at.elapsed() > COMPLAIN_EVERY)
        {
            tracing::error!(cause = error.to_string(), "a peer connection was refused");
            *last = Some((Instant::now(), error.to_string()));
        }
    }

    pub fn recent_refusal(&self) -> Option<String> {
        self.last_refusal
            .lock()
            .clone()
            .filter(|(at, _)| at.elapsed() < COMPLAIN_EVERY * 2)
            .map(|(_, why)| why)
    }
}
