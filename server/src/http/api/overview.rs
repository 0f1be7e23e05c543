//! The members, and how busy this one is.

use std::sync::Arc;

use axum::{Extension, Json};
use serde_json::{Value, json};

use crate::access::names_of;
use crate::grpc::cluster_status;
use crate::http::activity::Activity;
use crate::http::guard::Visitor;

pub(super) async fn show(
    Extension(Visitor { context, caller, .. }): Extension<Visitor>,
    Extension(activity): Extension<Arc<Activity>>,
) -> Json<Value> {
    let status = cluster_status(&context).await;
    let members = status.members.iter().map(|member| {
        json!({
            "id": member.id.to_string(), "role": member.role().as_str_name().to_lowercase(),
            "clients": member.client_address, "peers": member.peer_address,
            "zxid": format!("{:#x}", member.zxid), "lag": member.lag, "version": member.version,
        })
    });
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    Json(json!({
        "member": status.member_id.to_string(), "term": status.term, "members": members.collect::<Value>(),
        "trouble": status.trouble,
        "znodes": status.znodes, "sessions": status.sessions, "watches": context.replica.status().watches,
        "bytes": context.replica.read(|view| view.state().tree_bytes()),
        "user": names_of(&caller), "now": now.as_millis(), "samples": activity.samples(),
    }))
}
