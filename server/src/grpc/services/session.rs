//! The `Session` service, but for its pipeline.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use latchd_core::{Error, TakenItems};
use latchd_proto::Method;
use latchd_proto::v1::{
    CloseRequest, CloseResponse, Failure, HeartbeatRequest, ReleaseRequest, SessionRequest,
};

use crate::Context;
use crate::grpc::failure::IntoFailure;
use crate::grpc::route::Shape;
use crate::grpc::routes::Routes;
use crate::grpc::session_messages::{attach, of_metadata, session_info, validity};
use crate::grpc::transport::{Incoming, or_refuse, respond_once};
use crate::session::Confirmation;

pub(super) fn add(routes: &mut Routes) {
    routes.serve(SessionRequest::NAME, async |context, request| or_refuse(open(context, request).await));
    routes
        .serve(HeartbeatRequest::NAME, async |context, request| or_refuse(heartbeat(context, request).await));
    routes.add::<ReleaseRequest>(Shape::Unary, |call| {
        call.release(call.decode::<ReleaseRequest>()?.hold, TakenItems::Return)
    });
    routes.add::<CloseRequest>(Shape::Unary, |call| {
        let id = call.id;
        Ok(call.submit(call.channel.session.close()?, move |channel, _, outcome| {
            channel.finish(id, outcome.map(|_| CloseResponse {}).map_err(Error::from));
            channel.end_in_order(Err(Error::SessionExpired.into_failure()));
        }))
    });
}

async fn open(context: Arc<Context>, request: Request) -> Result<Response, Failure> {
    let mut incoming = Incoming::accept(context, request)?;
    let request = incoming.first().await?;
    let link = incoming.link()?;
    let attached = attach(&incoming.context, &link, &incoming.caller, request).await;
    Ok(respond_once(session_info(&link, &attached.map_err(Error::into_failure)?)))
}

async fn heartbeat(context: Arc<Context>, request: Request) -> Result<Response, Failure> {
    let mut incoming = Incoming::accept(context, request)?;
    let HeartbeatRequest { id } = incoming.first().await?;
    let link = incoming.link()?;
    let by = of_metadata(&incoming.headers, &link).await.and_then(|by| by.ok_or(Error::NoSession));
    let confirmation = Confirmation::heartbeat(&link, by.map_err(Error::into_failure)?).await;
    Ok(respond_once(validity(&link, id, confirmation.map_err(Error::into_failure)?.timeout)))
}
