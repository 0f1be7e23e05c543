//! How two members make sure of each other before anything else is said.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io;

use ring::hmac;
use rustls::pki_types::ServerName;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::connection::{Reader, Writer, frames};
use super::eligibility::Eligibility;
use crate::config::{Config, MemberId};
use crate::host::{Socket, refusal};
use crate::state_machine::CLUSTER_VERSION;

type Nonce = [u8; 16];

/// Each side says this of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub from: MemberId,
    to: MemberId,
    /// Tells this process from another that claims the same id.
    pub instance: Uuid,
    pub purpose: Purpose,
    cluster: Option<Uuid>,
    cluster_version: u32,
    pub newest_version: u32,
    founding_voters: BTreeSet<MemberId>,
    nonce: Nonce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    Talk,
    /// Only to see which process answers at an address.
    Identify,
}

#[derive(Serialize, Deserialize)]
struct Signed {
    hello: Hello,
    /// Over the hello and the other side's nonce, keyed by the cluster secret.
    proof: Vec<u8>,
}

/// What TLS objects to is a refusal. A connection that merely broke is not.
fn tls_refusal(peer: impl Display) -> impl FnOnce(io::Error) -> io::Error {
    move |error| match error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
        Some(cause) => refusal(format!("TLS with {peer} failed: {cause}")),
        None => error,
    }
}

/// What this member says of itself, and checks of others.
#[derive(Clone, Copy)]
pub(super) struct Handshake<'a> {
    pub config: &'a Config,
    pub eligibility: &'a Eligibility,
    pub instance: Uuid,
}

impl Handshake<'_> {
    /// The caller proves itself first, so a stranger who connects learns nothing to crack.
    pub(super) async fn introduce(
        &self,
        to: MemberId,
        address: &str,
        purpose: Purpose,
    ) -> io::Result<(Reader, Writer, Hello)> {
        let socket = self.config.host.connect(address).await?;
        let (mut reader, mut writer) = match &self.config.peer_tls {
            Some(tls) => {
                let host =
                    address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
                let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
                let secured = tls.connector().connect(name, socket).await;
                frames(Box::new(secured.map_err(tls_refusal(address))?))
            }
            None => frames(socket),
        };
        // In TLS 1.3, this is where a caller hears that its certificate is not accepted.
        let own = self.sign(to, purpose, reader.read().await.map_err(tls_refusal(address))?);
        writer.write(&own).await?;
        let answer: Result<Signed, String> = reader.read().await?;
        let theirs = answer.map_err(|why| refusal(format!("member {to} refused this one: {why}")))?;
        if theirs.hello.from != to {
            return Err(refusal(format!(
                "member {} answers at {address}, not member {to}",
                theirs.hello.from
            )));
        }
        self.check(&theirs, own.hello.nonce).map_err(refusal)?;
        reader.trust();
        Ok((reader, writer, theirs.hello))
    }

    pub(super) async fn welcome(
        &self,
        socket: Box<dyn Socket>,
        caller: &str,
        check_not_duplicate: impl AsyncFnOnce(&Hello) -> Result<(), String>,
    ) -> io::Result<(Reader, Writer, Hello)> {
        let (mut reader, mut writer) = match &self.config.peer_tls {
            Some(tls) => frames(Box::new(tls.acceptor().accept(socket).await.map_err(tls_refusal(caller))?)),
            None => frames(socket),
        };
        let nonce: Nonce = rand::random();
        writer.write(&nonce).await?;
        let theirs: Signed = reader.read().await?;
        let mut verdict = self.check(&theirs, nonce);
        let hello = theirs.hello;
        if verdict.is_ok() && hello.purpose == Purpose::Talk {
            verdict = check_not_duplicate(&hello).await;
        }
        writer.write(&verdict.clone().map(|()| self.sign(hello.from, hello.purpose, hello.nonce))).await?;
        verdict.map_err(refusal)?;
        reader.trust();
        Ok((reader, writer, hello))
    }

    fn key(&self) -> hmac::Key {
        hmac::Key::new(
            hmac::HMAC_SHA256,
            self.config.cluster_secret.as_deref().unwrap_or_default().as_bytes(),
        )
    }

    fn sign(&self, to: MemberId, purpose: Purpose, their_nonce: Nonce) -> Signed {
        let (cluster, cluster_version) = self.eligibility.cluster();
        let hello = Hello {
            from: self.config.id,
            to,
            instance: self.instance,
            purpose,
            cluster,
            cluster_version,
            newest_version: CLUSTER_VERSION,
            founding_voters: self.config.founding_voters(),
            nonce: rand::random(),
        };
        Signed { proof: hmac::sign(&self.key(), &signed_bytes(&hello, their_nonce)).as_ref().to_vec(), hello }
    }

    fn check(&self, Signed { hello, proof }: &Signed, own_nonce: Nonce) -> Result<(), String> {
        let them = hello.from;
        let us = self.config.id;
        let (cluster, cluster_version) = self.eligibility.cluster();
        if hmac::verify(&self.key(), &signed_bytes(hello, own_nonce), proof).is_err() {
            return Err(format!("members {them} and {us} do not have the same cluster secret"));
        }
        // A leader looks whether its own address still leads to it.
        if them == us && hello.instance != self.instance {
            return Err(format!("duplicate id: two members are both member {us}"));
        }
        if hello.to != us {
            return Err(format!("member {them} expects member {} at the address of member {us}", hello.to));
        }
        if hello.newest_version < cluster_version || CLUSTER_VERSION < hello.cluster_version {
            return Err(format!(
                "one of members {them} and {us} is too old for this cluster's version: upgrade it"
            ));
        }
        match (hello.cluster, cluster) {
            (Some(theirs), Some(ours)) if theirs != ours => Err(format!(
                "member {them} belongs to another cluster: its cluster is {theirs}, and that of member {us} is {ours}; \
                 check the server.N lines, or empty the stray member's directory and start it again"
            )),
            (None, None) if hello.founding_voters != self.config.founding_voters() => Err(format!(
                "members {them} and {us} cannot found a cluster: their settings name different voters, {:?} and {:?}",
                hello.founding_voters,
                self.config.founding_voters()
            )),
            _ => {
                self.eligibility.meet(hello.cluster);
                Ok(())
            }
        }
    }
}

fn signed_bytes(hello: &Hello, nonce: Nonce) -> Vec<u8> {
    postcard::to_stdvec(&(hello, nonce)).expect("a vector accepts any write")
}
