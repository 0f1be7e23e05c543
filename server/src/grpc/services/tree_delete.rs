//! `Tree.Delete`, which is one write unless it goes in parts.
//!
//! Only the first part has the request's id. Its result names the node that is left, so a copy of the request
//! goes on with that very node, and leaves a later one at the same path alone.

use std::sync::Arc;

use latchd_core::{Command, Condition, Effect, Error, Outcome, Path, Stat, Step, Version, Write};
use latchd_proto::v1::{DeleteRequest, DeleteResponse};
use latchd_recipes::Plan;

use crate::grpc::call::{Call, Flow};
use crate::grpc::channel::Channel;
use crate::grpc::convert::fenced;
use crate::grpc::outbox::Pending;
use crate::grpc::route::Shape;
use crate::grpc::routes::{Routes, put_off_if_large};
use crate::share::weight_of_request;

pub(super) fn add(routes: &mut Routes) {
    routes.add::<DeleteRequest>(Shape::Unary, start);
}

pub(super) fn plan(request: DeleteRequest) -> Result<Plan, Error> {
    let path = Path::parse(&request.path)?;
    let version = request.version.map(Version);
    let step = match (request.recursive, request.in_parts) {
        (false, false) => Step::Delete { path, version },
        (true, false) => Step::DeleteTree { path, version },
        (true, true) => Step::DeletePart { path, version },
        (false, true) => return Err(Error::BadArgument("`in_parts` needs `recursive`".into())),
    };
    fenced(request.fence, [step].into())
}

fn start(call: &Call<'_>) -> Result<Flow, Error> {
    if let Some(flow) = put_off_if_large(call, weight_of_request(call.request)) {
        return Ok(flow);
    }
    let request = call.decode::<DeleteRequest>()?;
    let (id, in_parts) = (call.id, request.in_parts);
    let write = call.write_as(call.channel.caller.clone(), plan(request)?)?;
    let first_part = in_parts.then(|| write.clone());
    Ok(call.submit(Command::Write(write), move |channel, _, outcome| {
        match (what_is_left(outcome), first_part) {
            (Ok(Some(left)), Some(first_part)) => {
                channel.begin(Pending::Write);
                drop(channel.share.spawn(delete_rest(channel.clone(), id, later_part(first_part, left))));
            }
            (result, _) => channel.finish(id, result.map(|_| DeleteResponse {})),
        }
    }))
}

fn what_is_left(outcome: Outcome) -> Result<Option<Stat>, Error> {
    Ok(outcome?.effects.last().and_then(Effect::stat))
}

/// It keeps the fence of the first.
fn later_part(mut write: Write, left: Stat) -> Write {
    if let Some(Step::DeletePart { path, .. }) = write.steps.pop() {
        write.steps.push(Step::If {
            all: vec![Condition::CreatedAt(path.clone(), left.czxid)],
            then: vec![Step::DeletePart { path, version: None }],
            otherwise: Vec::new(),
        });
    }
    Write { request: None, ..write }
}

/// Others' writes have their turn between the parts. It stops if the caller goes.
async fn delete_rest(channel: Arc<Channel>, id: u64, part: Write) {
    let deleted = async {
        while what_is_left(channel.link.write(Command::Write(part.clone())).await)?.is_some() {}
        Ok::<_, Error>(DeleteResponse {})
    };
    tokio::select! {
        biased;
        () = channel.ended() => {}
        result = deleted => channel.finish(id, result),
    }
    channel.complete(Pending::Write);
}
