//! The members that the client knows, and how to reach one.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use rand::seq::SliceRandom;
use tonic::transport::{Channel, Endpoint, Uri};

use super::settings::Settings;
use crate::error::{Error, ErrorKind, Outcome, Result, root_cause};

const WINDOW_BYTES: u32 = 8 << 20;
const FRAME_BYTES: u32 = 1 << 20;
const MAX_LEARNED: usize = 256;

pub struct Servers {
    settings: Arc<Settings>,
    /// The seeds, then the learned members.
    addresses: Vec<String>,
    turn: usize,
}

impl Servers {
    pub fn new(settings: Arc<Settings>) -> Self {
        let mut addresses = settings.seeds.clone();
        if settings.shuffles_seeds {
            addresses.shuffle(&mut rand::rng());
        }
        Self { settings, addresses, turn: 0 }
    }

    pub fn count(&self) -> usize {
        self.addresses.len()
    }

    pub fn next_address(&mut self) -> String {
        let index = self.turn % self.addresses.len();
        self.turn = index + 1;
        self.addresses[index].clone()
    }

    /// Takes the members that `source` names, in place of those learned before.
    pub fn learn(&mut self, source: &str, members: Vec<String>) {
        if !self.settings.learns_members || members.is_empty() {
            return;
        }
        self.addresses.truncate(self.settings.seeds.len());
        for member in members.into_iter().take(MAX_LEARNED) {
            // Another machine's loopback address would lead to this machine.
            if (is_local(source) || !is_local(&member)) && !self.addresses.contains(&member) {
                self.addresses.push(member);
            }
        }
    }

    pub async fn dial(&self, address: &str) -> Result<Channel> {
        let failed = |error: tonic::transport::Error| Error::connection_lost(root_cause(&error));
        let scheme = if self.settings.tls.is_some() { "https" } else { "http" };
        let mut endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))
            .map_err(failed)?
            .tcp_nodelay(true)
            .tcp_keepalive(Some(Duration::from_secs(30)))
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        if let Some(tls) = &self.settings.tls {
            endpoint = endpoint.tls_config(tls.for_host(&host(address))).map_err(|error| {
                let message = format!("the TLS certificates cannot be used: {}", root_cause(&error));
                Error::rejected(ErrorKind::BadArgument, message)
            })?;
        }
        (self.settings.connector)(endpoint).await.map_err(failed)
    }

    /// One error that says what each member did.
    pub fn unavailable(failures: &[(String, Error)]) -> Error {
        let causes: Vec<_> = failures.iter().map(|(address, error)| format!("{address}: {error}")).collect();
        let message = format!("cannot reach a latchd server ({})", causes.join("; "));
        Error::new(ErrorKind::Unavailable, Outcome::NotApplied, message)
    }
}

/// A call with the client's credentials.
pub fn request<T>(settings: &Settings, message: T) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    for credential in &settings.credentials {
        request.metadata_mut().append("authorization", credential.clone());
    }
    request
}

fn host(address: &str) -> String {
    let uri = address.parse::<Uri>().unwrap_or_default();
    uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned()
}

fn is_local(address: &str) -> bool {
    let host = host(address);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Client;

    fn after_learning(seed: &str, members: &[&str]) -> Vec<String> {
        let mut servers = Servers::new(Client::builder(seed).settings().unwrap());
        servers.learn(seed, vec!["gone:1".to_owned()]);
        servers.learn(seed, members.iter().map(|member| (*member).to_owned()).collect());
        servers.addresses
    }

    #[test]
    fn a_remote_members_loopback_address_is_ignored() {
        let members = ["127.0.0.1:2", "[::1]:3", "localhost:4", "b:5", "a:1"];
        assert_eq!(after_learning("a:1", &members), ["a:1", "b:5"]);
    }

    #[test]
    fn a_local_cluster_is_learned_and_the_seed_kept() {
        assert_eq!(after_learning("localhost:1", &["[::1]:3"]), ["localhost:1", "[::1]:3"]);
    }
}
