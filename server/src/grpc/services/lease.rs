//! The `Lease` service. A lease is taken by the method of what it holds, in `leased_call`.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use latchd_proto::Method;
use latchd_proto::v1::{
    Failure, ReleaseLeaseRequest, ReleaseLeaseResponse, RenewLeaseRequest, RenewLeaseResponse,
};

use crate::Context;
use crate::grpc::leased_call::{decode_secret, refusal, valid_for_ms};
use crate::grpc::routes::Routes;
use crate::grpc::transport::{Incoming, or_refuse, respond_once};
use crate::session::lease;

pub(super) fn add(routes: &mut Routes) {
    routes.serve(RenewLeaseRequest::NAME, async |context, request| or_refuse(renew(context, request).await));
    routes.serve(ReleaseLeaseRequest::NAME, async |context, request| {
        or_refuse(release(context, request).await)
    });
}

async fn renew(context: Arc<Context>, request: Request) -> Result<Response, Failure> {
    let mut incoming = Incoming::accept(context, request)?;
    let RenewLeaseRequest { secret } = incoming.first().await?;
    let renewed = lease::renew(&incoming.link()?, decode_secret(&secret)?).await.map_err(refusal)?;
    Ok(respond_once(RenewLeaseResponse {
        valid_for_ms: valid_for_ms(renewed.length),
        asked: renewed.is_asked,
    }))
}

async fn release(context: Arc<Context>, request: Request) -> Result<Response, Failure> {
    let mut incoming = Incoming::accept(context, request)?;
    let ReleaseLeaseRequest { secret } = incoming.first().await?;
    lease::release(&incoming.link()?, decode_secret(&secret)?).await.map_err(refusal)?;
    Ok(respond_once(ReleaseLeaseResponse {}))
}
