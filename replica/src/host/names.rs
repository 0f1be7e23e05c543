//! Looks up peers' host names.
//!
//! A lookup cannot be cancelled, and takes a thread until it ends. So each name has at most one under way,
//! however often its peer is dialled, and an answer that comes too late for one attempt serves the next.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use tokio::net::lookup_host;
use tokio::sync::watch;
use tokio::time::timeout;

/// How long a fresh answer is waited for, when there is an earlier one.
const PATIENCE: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Lookup {
    is_under_way: bool,
    /// The last answer that there was.
    addresses: Option<Arc<[SocketAddr]>>,
    failure: String,
}

#[derive(Default)]
pub(super) struct Names(DashMap<String, watch::Sender<Lookup>>);

impl Names {
    /// `address` is `host:port`.
    pub async fn resolve(&self, address: &str) -> io::Result<Arc<[SocketAddr]>> {
        if let Ok(literal) = address.parse() {
            return Ok([literal].into());
        }
        let lookup = self.0.entry(address.to_owned()).or_default().clone();
        if lookup.send_if_modified(|lookup| !std::mem::replace(&mut lookup.is_under_way, true)) {
            tokio::spawn(look_up(address.to_owned(), lookup.clone()));
        }
        let mut progress = lookup.subscribe();
        let patience = if lookup.borrow().addresses.is_some() { PATIENCE } else { Duration::MAX };
        drop(timeout(patience, progress.wait_for(|lookup| !lookup.is_under_way)).await);
        let lookup = lookup.borrow();
        lookup.addresses.clone().ok_or_else(|| io::Error::other(format!("{address}: {}", lookup.failure)))
    }
}

async fn look_up(address: String, lookup: watch::Sender<Lookup>) {
    let answer = lookup_host(address).await;
    lookup.send_modify(|lookup| {
        lookup.is_under_way = false;
        match answer {
            Ok(addresses) => lookup.addresses = Some(addresses.collect()),
            Err(error) => lookup.failure = error.to_string(),
        }
    });
}
