//! Acknowledgements, the list of a config's subscribers, and the wait for them.

use std::sync::Arc;
use std::time::Duration;

use latchd_core::{Error, Node, TreeView, Version, limits};
use latchd_proto::v1::reply::Kind;
use latchd_proto::v1::{
    AcknowledgeConfigRequest, AcknowledgeConfigResponse, Audience, SubscribersRequest, WaitAppliedRequest,
};
use latchd_recipes::{config, gray};

use crate::grpc::call::Flow;
use crate::grpc::later::answer_later;
use crate::grpc::route::Shape;
use crate::grpc::routes::Routes;
use crate::subscribers::{Acknowledgement, Subscribers, Target, number_of};

pub(super) fn add(routes: &mut Routes, subscribers: &Arc<Subscribers>) {
    let all = subscribers.clone();
    routes.add::<SubscribersRequest>(Shape::Unary, move |call| {
        if !call.fresh {
            return Ok(Flow::NeedsReadIndex);
        }
        let SubscribersRequest { name, after } = call.decode()?;
        let (path, id, all) = (config::path(&name)?, call.id, all.clone());
        Ok(call.in_order(move |channel, view| {
            let share = channel.share.clone();
            let list = async move { all.list(&share, &name, after).await };
            answer_later(channel, id, view.state().view(&channel.caller).find(&path).map(|_| list));
        }))
    });

    // A stream, since a unary call that has no answer yet holds back the later calls of its pipeline.
    let all = subscribers.clone();
    routes.add::<WaitAppliedRequest>(Shape::Stream, move |call| {
        if !call.fresh {
            return Ok(Flow::NeedsReadIndex);
        }
        let (request, id, all) = (call.decode::<WaitAppliedRequest>()?, call.id, all.clone());
        Ok(call.in_order(move |channel, view| {
            let waiter = channel.clone();
            let wait = target(view.state().view(&channel.caller), &request).map(|target| async move {
                let wait = Duration::from_millis(request.wait_ms);
                waiter.send(id, Kind::Item, &all.wait(&waiter.share, &request.name, target, wait).await);
            });
            answer_later(channel, id, wait);
        }))
    });

    let all = subscribers.clone();
    routes.add::<AcknowledgeConfigRequest>(Shape::Unary, move |call| {
        let AcknowledgeConfigRequest { name, key, zxid, rejection, will_retry } = call.decode()?;
        let (path, id, all) = (config::path(&name)?, call.id, all.clone());
        let (number, rejection) = (number_of(&key), rejection.as_deref().map(reason));
        Ok(call.in_order(move |channel, view| {
            let revision = match view.state().view(&channel.caller).find(&path) {
                Ok(node) => node.and_then(|node| revision_at(node, zxid)).unwrap_or_default(),
                Err(error) => return channel.finish(id, Err::<(), _>(error)),
            };
            let answer = Acknowledgement { number, zxid, revision, rejection, will_retry };
            if all.roll.acknowledge(&path, &answer) {
                return channel.finish(id, Ok(AcknowledgeConfigResponse { subscribed: true }));
            }
            let share = channel.share.clone();
            let pass_on = async move {
                AcknowledgeConfigResponse {
                    subscribed: all.acknowledge_anywhere(&share, &name, answer).await,
                }
            };
            answer_later(channel, id, Ok(pass_on));
        }))
    });
}

fn target(tree: TreeView<'_>, request: &WaitAppliedRequest) -> Result<Target, Error> {
    let path = config::path(&request.name)?;
    if !request.gray {
        let zxid = config::get(tree, &path, request.revision.map(Version))?.zxid.0;
        return Ok(Target { zxid, ..Target::default() });
    }
    let gray::Release { revision, audience } =
        gray::release(tree, &path)?.ok_or(Error::NoGrayRelease(path))?;
    let audience = Some(Audience { labels: audience.labels, percent: audience.percent });
    Ok(Target { zxid: revision.zxid.0, audience, with_details: false })
}

/// Never empty, since that stands for no rejection.
fn reason(given: &str) -> String {
    match &given[..given.floor_char_boundary(limits::MESSAGE_BYTES)] {
        "" => "no reason was given".to_owned(),
        start => start.to_owned(),
    }
}

fn revision_at(node: &Node, zxid: u64) -> Option<i32> {
    if node.gray_release().is_some_and(|gray| gray.value_zxid.0 == zxid) {
        return Some(node.version.0.wrapping_add(1));
    }
    Some(node.revisions().rfind(|revision| revision.zxid.0 == zxid)?.version.0)
}
