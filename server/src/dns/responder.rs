//! Answers one query.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use hickory_server::net::xfer::Protocol;
use hickory_server::proto::op::{Edns, Header, Message, MessageType, Metadata, OpCode, ResponseCode};
use hickory_server::proto::rr::{DNSClass, Name, RecordType};
use hickory_server::proto::serialize::binary::{BinDecodable, BinEncoder};
use hickory_server::server::Request;
use hickory_server::zone_handler::MessageResponseBuilder;
use latchd_core::{Caller, Error};
use tokio::sync::Semaphore;

use super::name_servers::NameServers;
use super::zone::{Found, Zone};
use crate::request_metrics::note_limit;
use crate::settings::DnsSettings;
use crate::share::Share;
use crate::{Context, MethodMetrics};

const QUERIES_AT_ONCE: usize = 1024;
/// What crosses any network in one piece. It also bounds what a forged query can send to a third party.
const DATAGRAM_BYTES: u16 = 1232;
const DATAGRAM_BYTES_WITHOUT_EDNS: u16 = 512;
/// Far more than a question and its options need. It bounds the memory of queries that wait.
const MAX_QUERY_BYTES: usize = 4096;

/// How a query came.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub asker: SocketAddr,
    /// The address of this machine that it was sent to.
    pub asked: IpAddr,
    pub protocol: Protocol,
}

pub(super) struct Responder {
    pub context: Arc<Context>,
    pub name_servers: NameServers,
    metrics: Arc<MethodMetrics>,
    domain: Name,
    /// All who ask count as one client, since anyone can forge a datagram's address.
    share: Share,
    /// Its permits are the queries that may wait for their turn.
    room: Arc<Semaphore>,
}

impl Responder {
    pub fn new(context: Arc<Context>, settings: DnsSettings) -> Self {
        Self {
            name_servers: NameServers::new(&settings, context.settings.replica.id),
            metrics: context.requests.method("dns", "query"),
            domain: settings.domain,
            share: context.processors.share(),
            room: Arc::new(Semaphore::new(QUERIES_AT_ONCE)),
            context,
        }
    }

    /// Gives the work of making the reply, if there is room for it. Otherwise the query is dropped, as by a full
    /// socket, since even a refusal takes time. The resolver asks again.
    pub fn admit(
        self: &Arc<Self>,
        query: &[u8],
        route: Route,
    ) -> Option<impl Future<Output = Option<Vec<u8>>> + use<>> {
        let permit =
            self.room.clone().try_acquire_owned().inspect_err(|_| note_limit(&Error::Overloaded)).ok()?;
        let (responder, query) = (self.clone(), query[..query.len().min(MAX_QUERY_BYTES)].to_vec());
        Some(self.share.run(async move {
            let arrived = Instant::now();
            let reply = responder.answer(query, route);
            responder.metrics.record(arrived.elapsed());
            drop(permit);
            reply
        }))
    }

    /// A reply gets no answer, or two servers could be made to answer each other for ever.
    fn answer(&self, query: Vec<u8>, route: Route) -> Option<Vec<u8>> {
        let header = Header::from_bytes(&query).ok()?.metadata;
        if header.message_type == MessageType::Response {
            return None;
        }
        let Ok(request) = Request::from_bytes(query, route.asker, route.protocol) else {
            return Message::error_msg(header.id, header.op_code, ResponseCode::FormErr).to_vec().ok();
        };
        let mut metadata = Metadata::response_from_request(&header);
        let result = self.look_up(&request, route.asked);
        metadata.authoritative = result.is_ok();
        let found = result.unwrap_or_else(Found::nothing);
        metadata.response_code = found.code;
        let edns = request.edns.as_ref().map(|offered| {
            let mut edns = Edns::new();
            edns.set_max_payload(offered.max_payload().min(DATAGRAM_BYTES));
            edns
        });
        let mut reply = Vec::new();
        let mut encoder = BinEncoder::new(&mut reply);
        if route.protocol == Protocol::Udp {
            encoder.set_max_size(edns.as_ref().map_or(DATAGRAM_BYTES_WITHOUT_EDNS, Edns::max_payload));
        }
        let builder = MessageResponseBuilder::new(&request.queries, edns.as_ref());
        builder
            .build(metadata, &found.answers, [], &found.soa, &found.glue)
            .destructive_emit(&mut encoder)
            .ok()?;
        Some(reply)
    }

    fn look_up(&self, request: &Request, asked: IpAddr) -> Result<Found, ResponseCode> {
        if request.metadata.op_code != OpCode::Query {
            return Err(ResponseCode::NotImp);
        }
        if request.edns.as_ref().is_some_and(|edns| edns.version() > 0) {
            return Err(ResponseCode::BADVERS);
        }
        let query = request.request_info().map_err(|_| ResponseCode::FormErr)?.query.original();
        let is_transfer = matches!(query.query_type(), RecordType::AXFR | RecordType::IXFR);
        if is_transfer || query.query_class() != DNSClass::IN || !self.domain.zone_of(query.name()) {
            return Err(ResponseCode::Refused);
        }
        // Without a quorum the answer could be stale, and a resolver does better to ask the next member.
        let link = self.context.replica.link().map_err(|_| ResponseCode::ServFail)?;
        // Resolvers pass answers on, so the asker's address grants nothing.
        let state = link.read(|view| view.state().clone());
        let anyone = Caller::default();
        let zone =
            Zone { tree: state.view(&anyone), domain: &self.domain, name_servers: &self.name_servers, asked };
        Ok(zone.find(query.name(), query.query_type()))
    }
}
