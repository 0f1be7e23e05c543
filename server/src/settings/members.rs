//! The `server.N` lines that name a cluster's members.

use std::fmt;
use std::str::FromStr;

use latchd_replica::config::{MemberConfig, Suffrage};

use super::endpoint::{Endpoint, split_host};

/// `host:port[:port][:participant|:observer][;[host:]port]`, the value of `server.N`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ServerLine {
    pub peer: Endpoint,
    /// ZooKeeper elects over a second port. latchd needs none.
    pub election_port: Option<u16>,
    pub suffrage: Suffrage,
    pub client: Option<Endpoint>,
}

impl ServerLine {
    pub fn member(&self) -> MemberConfig {
        MemberConfig { peer_address: self.peer.to_string(), suffrage: self.suffrage }
    }

    fn parse(text: &str) -> Option<Self> {
        let (peer, client) =
            text.split_once(';').map_or((text, None), |(peer, client)| (peer, Some(client.trim())));
        let (host, rest) = split_host(peer.trim()).filter(|(host, _)| !host.is_empty())?;
        let mut fields = rest.split(':').map(str::trim).peekable();
        let peer = Endpoint::new(host, fields.next()?.parse().ok()?);
        let election_port =
            fields.next_if(|field| field.parse::<u16>().is_ok()).and_then(|port| port.parse().ok());
        let suffrage = match fields.next().map(str::to_ascii_lowercase).as_deref() {
            None | Some("participant") => Suffrage::Voter,
            Some("observer") => Suffrage::Observer,
            Some(_) => return None,
        };
        let client = match client {
            Some(text) => {
                Some(text.parse().map(|port| Endpoint::new("", port)).or_else(|_| text.parse()).ok()?)
            }
            None => None,
        };
        fields.next().is_none().then_some(Self { peer, election_port, suffrage, client })
    }
}

impl FromStr for ServerLine {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or("HOST:PORT[:PORT][:observer][;CLIENT_PORT], with one address a member")
    }
}

/// As ZooKeeper writes it. Its clients insist on an election port.
impl fmt::Display for ServerLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffrage = if self.suffrage == Suffrage::Voter { "participant" } else { "observer" };
        write!(f, "{}:{}:{suffrage}", self.peer, self.election_port.unwrap_or(0))?;
        self.client.iter().try_for_each(|client| write!(f, ";{client}"))
    }
}
