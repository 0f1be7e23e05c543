//! Answers one query.

use std::sync::Arc;
use std::time::Instant;

use hickory_server::net::runtime::Time;
use hickory_server::proto::op::{Edns, Header, HeaderCounts, Metadata, OpCode, ResponseCode};
use hickory_server::proto::rr::{DNSClass, Name};
use hickory_server::server::{Request, RequestHandler, ResponseHandler, ResponseInfo};
use hickory_server::zone_handler::MessageResponseBuilder;
use latchd_core::{Caller, Error};
use tokio::sync::Semaphore;

use super::zone::{Found, Zone};
use crate::request_metrics::note_limit;
use crate::share::Share;
use crate::{Context, MethodMetrics};

/// What crosses any network in one piece. It also bounds what a forged query can send to a third party.
const DATAGRAM_BYTES: u16 = 1232;

#[derive(Clone)]
pub(super) struct Responder {
    pub context: Arc<Context>,
    pub metrics: Arc<MethodMetrics>,
    pub domain: Name,
    /// All who ask count as one client, since anyone can forge a datagram's address.
    pub share: Share,
    /// Its permits are the queries that may wait for their turn.
    pub room: Arc<Semaphore>,
}

impl Responder {
    fn look_up(&self, request: &Request) -> Result<Found, ResponseCode> {
        if request.metadata.op_code != OpCode::Query {
            return Err(ResponseCode::NotImp);
        }
        if request.edns.as_ref().is_some_and(|edns| edns.version() > 0) {
            return Err(ResponseCode::BADVERS);
        }
        let query = request.request_info().map_err(|_| ResponseCode::FormErr)?.query.original();
        if query.query_class() != DNSClass::IN || !self.domain.zone_of(query.name()) {
            return Err(ResponseCode::Refused);
        }
        // Without a quorum the answer could be stale, and a resolver does better to ask the next member.
        let link = self.context.replica.link().map_err(|_| ResponseCode::ServFail)?;
        // Resolvers pass answers on, so the asker's address grants nothing.
        let state = link.read(|view| view.state().clone());
        let anyone = Caller::default();
        Ok(Zone { tree: state.view(&anyone), domain: &self.domain }.find(query.name(), query.query_type()))
    }
}

#[async_trait::async_trait]
impl RequestHandler for Responder {
    async fn handle_request<R: ResponseHandler, T: Time>(&self, request: &Request, out: R) -> ResponseInfo {
        match self.room.try_acquire() {
            Ok(_permit) => self.share.run(self.answer(request, out)).await,
            // Dropped, as by a full socket, since even a refusal takes time. The resolver asks again.
            Err(_) => {
                note_limit(&Error::Overloaded);
                unsent(Metadata::response_from_request(&request.metadata))
            }
        }
    }
}

fn unsent(metadata: Metadata) -> ResponseInfo {
    Header { metadata, counts: HeaderCounts::default() }.into()
}

impl Responder {
    async fn answer(&self, request: &Request, mut out: impl ResponseHandler) -> ResponseInfo {
        let arrived = Instant::now();
        let mut metadata = Metadata::response_from_request(&request.metadata);
        let result = self.look_up(request);
        metadata.authoritative = result.is_ok();
        let found = result.unwrap_or_else(Found::nothing);
        metadata.response_code = found.code;
        let edns = request.edns.as_ref().map(|offered| {
            let mut edns = Edns::new();
            edns.set_max_payload(offered.max_payload().min(DATAGRAM_BYTES));
            edns
        });
        let builder = MessageResponseBuilder::new(&request.queries, edns.as_ref());
        let sent =
            out.send_response(builder.build(metadata, &found.answers, [], &found.soa, &found.glue)).await;
        self.metrics.record(arrived.elapsed());
        sent.unwrap_or_else(|_| unsent(metadata))
    }
}
