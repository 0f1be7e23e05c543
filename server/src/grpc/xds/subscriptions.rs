//! What one stream has asked for of one type of resource, and what it has yet to be sent.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use envoy_types::pb::envoy::service::discovery::v3::{DiscoveryResponse, ResourceError, ResourceName};
use envoy_types::pb::google::rpc::Status;
use latchd_core::{Error, Path, Zxid};
use latchd_recipes::registry;
use metrics::counter;
use prost::Message;
use tonic::Code;

use super::catalog::{Catalog, Following, Inbox};
use super::monitoring::{DENIALS, REJECTIONS, RESPONSES};
use super::request::{Client, Request};
use super::resources::Kind;
use crate::budget::{Charge, SHAREABLE_BYTES};
use crate::grpc::channel::Channel;
use crate::grpc::payload::Encoded;
use crate::share::LARGE;
use crate::{Context, message};

const WILDCARD: &str = "*";
/// About what a name takes beside its text, if nobody else follows it.
const NAME_BYTES: usize = 2048;
/// Further endpoints go in the next response. gRPC's clients take 4 MiB.
const RESPONSE_BYTES: usize = 1 << 20;

/// What the subscriptions of one stream have in common.
pub(super) struct Subscriber {
    pub context: Arc<Context>,
    pub catalog: Arc<Catalog>,
    pub channel: Arc<Channel>,
    pub client: Client,
}

impl Subscriber {
    pub fn warn(&self, what: std::fmt::Arguments<'_>) {
        let from = self.channel.caller.address.map(|address| address.to_string()).unwrap_or_default();
        self.context.warn_sparingly(format_args!("the xDS client {:?} at {from} {what}", self.client.id));
    }
}

struct Followed {
    following: Following,
    /// The digest of what was last sent of it.
    sent: Option<u64>,
}

pub(super) struct Subscriptions<'a> {
    subscriber: &'a Subscriber,
    kind: Kind,
    /// `None` until the client has asked for this type.
    names: Option<BTreeSet<String>>,
    is_wildcard: bool,
    followed: BTreeMap<Path, Followed>,
    pub inbox: Arc<Inbox>,
    /// Taken from the inbox, so that a node that keeps changing cannot hold the others up.
    due: BTreeSet<Path>,
    /// The next response must be sent even if no followed node has changed.
    owes_response: bool,
    /// That of the last response.
    nonce: u64,
    /// Until the client accepts or rejects that one, changes gather.
    is_unanswered: bool,
    charge: Charge,
}

impl<'a> Subscriptions<'a> {
    pub fn new(subscriber: &'a Subscriber, kind: Kind) -> Self {
        Self {
            subscriber,
            kind,
            names: None,
            is_wildcard: false,
            followed: BTreeMap::new(),
            inbox: Arc::default(),
            due: BTreeSet::new(),
            owes_response: false,
            nonce: 0,
            is_unanswered: false,
            charge: subscriber.channel.charge(),
        }
    }

    /// The names count whatever the nonce: one that goes and comes back must be sent again.
    pub async fn update(&mut self, Request { names, nonce, rejection, .. }: Request) -> Result<(), Error> {
        if self.is_unanswered && nonce.parse() == Ok(self.nonce) {
            self.is_unanswered = false;
            if let Some(why) = rejection {
                counter!(REJECTIONS, "type" => self.kind.label()).increment(1);
                self.subscriber.warn(format_args!("rejected its {} update: {why:?}", self.kind.label()));
            }
        }
        if self.names.as_ref() == Some(&names) {
            return Ok(());
        }
        let bytes = names.iter().map(|name| NAME_BYTES + 4 * name.len()).sum();
        Error::check_room("bytes of xDS subscriptions of one type", bytes, self.charge.watch_limit())?;
        self.charge.set(bytes);

        // No names mean all at first, and none once there have been some.
        let last = self.names.take();
        self.is_wildcard =
            self.kind.has_wildcard() && (names.contains(WILDCARD) || (names.is_empty() && last.is_none()));
        let last = last.unwrap_or_default();
        let mut added = names.difference(&last);
        self.owes_response |= match self.kind {
            Kind::Endpoints => added.any(|name| registry::service_path(name).is_err()),
            _ => self.is_wildcard || added.next().is_some(),
        };
        self.is_unanswered = false;
        self.follow(&names).await;
        self.names = Some(names);
        Ok(())
    }

    async fn follow(&mut self, names: &BTreeSet<String>) {
        let Subscriber { catalog, channel, .. } = self.subscriber;
        let mut slice = channel.share.time_slice();
        let mut wanted = BTreeSet::new();
        if self.kind == Kind::Cluster && self.is_wildcard {
            wanted.insert(registry::root());
        }
        for name in names.iter().filter(|_| self.kind == Kind::Endpoints) {
            wanted.extend(registry::service_path(name));
            slice.share().await;
        }
        for (path, followed) in self.followed.extract_if(.., |path, _| !wanted.remove(path)) {
            self.due.remove(&path);
            drop(followed);
            slice.share().await;
        }
        for path in wanted {
            let following = catalog.follow(&channel.link, path.clone(), &self.inbox);
            self.followed.insert(path, Followed { following, sent: None });
            slice.share().await;
        }
    }

    /// The next response, if there is something to say and the client is ready for it.
    pub async fn response(&mut self) -> Option<Encoded> {
        if self.is_unanswered {
            return None;
        }
        let mut response = if self.followed.is_empty() { None } else { self.changes().await };
        // The list of all clusters is never sent before it is known, since Envoy would drop those that it
        // has.
        let is_listed = self.kind == Kind::Cluster && self.is_wildcard;
        if std::mem::take(&mut self.owes_response) && !is_listed {
            response.get_or_insert_default().head.extend_from_slice(&self.fixed_part().await);
        }
        let Response { mut head, tail, zxid } = response?;
        self.nonce += 1;
        self.is_unanswered = true;
        counter!(RESPONSES, "type" => self.kind.label()).increment(1);
        let own = message!(DiscoveryResponse {
            version_info: zxid.0.to_string(),
            type_url: self.kind.type_url(),
            nonce: self.nonce.to_string()
        });
        own.encode_raw(&mut head);
        Some(Encoded { head: head.freeze(), tail })
    }

    /// The followed nodes that no longer look as they were sent, as far as they fit.
    async fn changes(&mut self) -> Option<Response> {
        let Subscriber { channel, client, .. } = self.subscriber;
        let mut slice = channel.share.time_slice();
        let mut response: Option<Response> = None;
        if self.due.is_empty() {
            self.due = std::mem::take(&mut self.inbox.changed.lock());
        } else {
            // The inbox is looked at in the next round.
            self.inbox.wake.notify_one();
        }
        while response
            .as_ref()
            .is_none_or(|so_far| so_far.tail.is_empty() && so_far.head.len() < RESPONSE_BYTES)
            && let Some(path) = self.due.pop_first()
        {
            slice.share().await;
            let Some(Followed { following, sent }) = self.followed.get_mut(&path) else { continue };
            let Some(snapshot) = following.snapshot() else { continue };
            let shown = snapshot.show(&channel.caller, &client.zone, &channel.share).await;
            if sent.replace(shown.encoding.digest) == Some(shown.encoding.digest) {
                continue;
            }
            if shown.is_denied {
                counter!(DENIALS).increment(1);
                self.subscriber.warn(format_args!("may not read {:?}, and is sent it empty", path.as_str()));
            }
            let response = response.get_or_insert_default();
            response.zxid = response.zxid.max(snapshot.zxid);
            match shown.encoding.bytes {
                large if large.len() > SHAREABLE_BYTES => response.tail = large,
                small => response.head.extend_from_slice(&small),
            }
        }
        response
    }

    /// The resources that follow from the names, and an error for each name that no service can have.
    async fn fixed_part(&self) -> Vec<u8> {
        // latchd has no listeners for a proxy, which is who asks for all.
        let names = self.names.iter().flatten().filter(|name| !(self.is_wildcard && *name == WILDCARD));
        let names: Vec<String> = names.cloned().collect();
        let weight = names.iter().map(|name| 1 + name.len() / 256).sum();
        let kind = self.kind;
        let encode = move || {
            let mut response = DiscoveryResponse::default();
            for name in names {
                match registry::service_path(&name) {
                    Ok(_) => response.resources.extend(kind.fixed_resource(&name)),
                    Err(error) => response.resource_errors.push(not_found(name, &error)),
                }
            }
            response.encode_to_vec()
        };
        self.subscriber.channel.share.by_weight(weight, encode).await
    }
}

#[derive(Default)]
struct Response {
    head: BytesMut,
    /// A large encoding, which is not copied.
    tail: Bytes,
    /// When the newest of its snapshots was read.
    zxid: Zxid,
}

fn not_found(name: String, error: &Error) -> ResourceError {
    let status = message!(Status { code: Code::NotFound.into(), message: error.to_string() });
    message!(ResourceError {
        resource_name: Some(message!(ResourceName { name })),
        error_detail: Some(status),
    })
}

impl Drop for Subscriptions<'_> {
    fn drop(&mut self) {
        if self.followed.len() > LARGE {
            let followed = std::mem::take(&mut self.followed);
            let share = &self.subscriber.channel.share;
            let mut slice = share.time_slice();
            share.spawn(async move {
                for each in followed.into_values() {
                    drop(each);
                    slice.share().await;
                }
            });
        }
    }
}
