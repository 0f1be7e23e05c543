use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use latchd_proto::Method;
use latchd_proto::v1::*;
use latchd_replica::config::{MemberConfig, Suffrage};
use latchd_replica::{self as replica, AdminError, Change};

use crate::audit::Act;
use crate::grpc::failure::IntoFailure;
use crate::grpc::routes::Routes;
use crate::grpc::transport::{Incoming, or_refuse, respond_once};
use crate::{AccessError, Context};

pub(super) fn add(routes: &mut Routes) {
    routes.serve(StatusRequest::NAME, async |context, request| or_refuse(status(context, request).await));
    change(
        routes,
        |_| AddMemberResponse {},
        |AddMemberRequest { id, peer_address, observer }| {
            Change::Add(
                id,
                MemberConfig {
                    peer_address,
                    suffrage: if observer { Suffrage::Observer } else { Suffrage::Voter },
                },
            )
        },
    );
    change(routes, |_| RemoveMemberResponse {}, |RemoveMemberRequest { id }| Change::Remove(id));
    change(routes, |_| PromoteMemberResponse {}, |PromoteMemberRequest { id }| Change::Promote(id));
    change(
        routes,
        |leader_id| TransferLeaderResponse { leader_id },
        |TransferLeaderRequest { id }| Change::TransferLeader(id),
    );
}

/// Lets in an admin, and records the act.
pub(super) async fn admit<R: Method + std::fmt::Debug>(
    context: Arc<Context>,
    request: Request,
) -> Result<(Incoming, R, Act), Failure> {
    let mut incoming = Incoming::accept(context, request)?;
    let request = incoming.first().await?;
    let act = Act::new("grpc", &incoming.caller, &request);
    act.allow(incoming.context.access.require_admin(&incoming.caller)).map_err(AccessError::into_failure)?;
    Ok((incoming, request, act))
}

/// `reply` is given the id of the leader after the change.
fn change<R: Method + std::fmt::Debug>(
    routes: &mut Routes,
    reply: fn(u64) -> R::Response,
    change: fn(R) -> Change,
) {
    let answer = move |context, request| async move {
        let (incoming, request, act) = admit(context, request).await?;
        let replica = &incoming.context.replica;
        act.end(replica.change(change(request)).await).map_err(AdminError::into_failure)?;
        // So that this member's next status shows the change. One that was just removed cannot.
        if let Ok(link) = replica.link() {
            let _ = link.read_index().await;
        }
        Ok(respond_once(reply(replica.status().leader.unwrap_or_default())))
    };
    routes.serve(R::NAME, move |context, request| async move { or_refuse(answer(context, request).await) });
}

async fn status(context: Arc<Context>, request: Request) -> Result<Response, Failure> {
    let mut incoming = Incoming::accept(context.clone(), request)?;
    let StatusRequest {} = incoming.first().await?;
    let is_local = incoming.caller.address.is_some_and(|address| address.is_loopback());
    let token_file =
        context.access.token().filter(|_| is_local).map(|token| token.file.display().to_string());
    Ok(respond_once(StatusResponse {
        admin_token_file: token_file.unwrap_or_default(),
        ..cluster_status(&context).await
    }))
}

/// How every member is doing, as far as this one can reach them.
pub(crate) async fn cluster_status(context: &Context) -> StatusResponse {
    let reports = context.replica.survey().await;
    let status = context.replica.status();
    let furthest = reports.values().map(|report| report.applied).max().unwrap_or_default();
    let members = status.members.into_iter().map(|member| {
        let report = reports.get(&member.id);
        let role = report.map_or(Role::Unreachable, |report| match report.role {
            replica::Role::Looking => Role::Looking,
            replica::Role::Leader => Role::Leader,
            replica::Role::Follower => Role::Follower,
            replica::Role::Observer => Role::Observer,
        });
        Member {
            id: member.id,
            peer_address: member.config.peer_address,
            client_address: member.client_address,
            voter: member.config.suffrage == Suffrage::Voter,
            role: role.into(),
            zxid: report.map_or(0, |report| report.zxid.0),
            lag: report.map_or(0, |report| furthest - report.applied),
            version: report.map(|report| report.version.clone()).unwrap_or_default(),
        }
    });
    let (znodes, sessions) =
        context.replica.read(|view| (view.state().node_count(), view.state().sessions().len() as u64));
    StatusResponse {
        cluster_id: status.cluster.map(|id| id.to_string()).unwrap_or_default(),
        member_id: status.id,
        leader_id: status.leader,
        term: status.own.term,
        members: members.collect(),
        znodes,
        sessions,
        cluster_version: status.cluster_version,
        admin_token_file: String::new(),
        trouble: context.replica.link().err().map(|error| error.to_string()).unwrap_or_default(),
    }
}
