//! Very many sessions, and what they do to one other client.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::Poll;

use anyhow::{Result, ensure};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use latchd_client::{Client, HoldState, Inbound, LockGuard, Outbound, Transport};
use latchd_proto::v1::Calls;
use latchd_proto::v1::session_client::SessionClient;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};

use super::locks::{self, Shape};
use super::run::{Measured, Run, many};
use super::session::SESSION_TIMEOUT;

const CONNECTIONS_PER_MEMBER: usize = 64;

/// Lets sessions share connections, since one machine has too few ports for one each.
struct Trunks {
    by_member: HashMap<String, Vec<Channel>>,
    turn: AtomicUsize,
    is_cut: Arc<AtomicBool>,
}

impl Transport for Trunks {
    fn pipeline(&self, address: &str, calls: Outbound) -> BoxFuture<'static, Result<Inbound, Status>> {
        let channel = self.by_member[address]
            [self.turn.fetch_add(1, Ordering::Relaxed) % CONNECTIONS_PER_MEMBER]
            .clone();
        let is_cut = self.is_cut.clone();
        let calls = calls.map(|mut calls| {
            stream::poll_fn(move |task| {
                if is_cut.load(Ordering::Relaxed) { Poll::Pending } else { calls.poll_next_unpin(task) }
            })
        });
        if self.is_cut.load(Ordering::Relaxed) {
            return std::future::pending().boxed();
        }
        call(channel, calls)
    }
}

fn call(
    channel: Channel,
    calls: Request<impl Stream<Item = Calls> + Send + 'static>,
) -> BoxFuture<'static, Result<Inbound, Status>> {
    Box::pin(async { Ok(SessionClient::new(channel).pipeline(calls).await?.into_inner().boxed()) })
}

/// Sessions that each hold a lock, and a switch that silences them all.
async fn crowd(run: &Run<'_, Client>) -> Result<(Vec<LockGuard>, Arc<AtomicBool>)> {
    ensure!(!run.connection.uses_tls(), "it does not support TLS");
    let mut by_member = HashMap::new();
    let is_cut = Arc::<AtomicBool>::default();
    for address in run.hosts() {
        let endpoint = Endpoint::from_shared(format!("http://{address}"))?;
        by_member.insert(
            address.to_owned(),
            (0..CONNECTIONS_PER_MEMBER).map(|_| endpoint.connect_lazy()).collect(),
        );
    }
    let trunks = Trunks { by_member, turn: AtomicUsize::new(0), is_cut: is_cut.clone() };
    let builder =
        run.connection.builder()?.only_given_servers().connect_timeout(SESSION_TIMEOUT).transport(trunks);
    let hold = async |index| {
        builder.clone().connect().await?.lock(format!("{}/crowd/{index}", run.root)).acquire().await
    };
    Ok((many(run.size_or(5000), hold).await?, is_cut))
}

/// A member may be killed while it runs.
pub async fn sessions(run: &mut Run<'_, Client>) -> Result<Measured> {
    let (guards, _) = crowd(run).await?;
    crate::io::exit::note(&format!("{} sessions are open", guards.len()));
    let measured = locks::measure(run, Shape::Solo).await?;
    let lost = guards.iter().filter(|guard| guard.state() == HoldState::Lost).count();
    ensure!(lost == 0, "{lost} sessions were lost");
    let mut guards = guards.into_iter();
    many(guards.len(), |_| guards.next().expect("there are as many").release()).await?;
    Ok(measured)
}

pub async fn expiry(run: &mut Run<'_, Client>) -> Result<Measured> {
    let (guards, is_cut) = crowd(run).await?;
    is_cut.store(true, Ordering::Relaxed);
    drop(guards);
    let measured = locks::measure(run, Shape::Solo).await?;
    let left = run.open(1).await?[0].locks(&run.root).await?.len();
    ensure!(left == 0, "{left} sessions have not expired: is --duration longer than --session-timeout?");
    Ok(measured)
}
