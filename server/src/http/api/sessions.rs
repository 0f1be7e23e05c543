//! Sessions, and the nodes that they own.

use axum::Extension;
use axum::extract::Query;
use axum::response::Response;
use latchd_core::{Path, SessionId, TreeView};
use serde_json::json;

use super::paging::{PARTS, Place, page};
use crate::http::guard::Visitor;
use crate::http::refusal::Refusal;

pub(super) async fn list(
    Extension(visitor): Extension<Visitor>,
    Query(place): Query<Place>,
) -> Result<Response, Refusal> {
    // No ACL speaks of where clients are.
    let shows_addresses = visitor.context.access.require_admin(&visitor.caller).is_ok();
    let after = SessionId(u64::from_str_radix(place.after.trim_start_matches("0x"), 16).unwrap_or(0));
    let sessions = visitor.read(super::paging::PAGE * PARTS, move |state, caller| {
        Ok(page(state.sessions_after(after).map(|(id, session)| {
            let mut nodes = state.ephemerals(id).filter(|path| may_find(state.view(caller), path));
            json!({
                "id": id.to_string(), "timeout": session.timeout.as_millis(),
                "address": session.address.filter(|_| shows_addresses),
                "nodes": nodes.by_ref().take(PARTS).collect::<Vec<_>>(), "more": nodes.next().is_some(),
            })
        })))
    });
    sessions.await
}

/// READ on each ancestor gives the next name in the path, and READ on the node gives its owner.
fn may_find(tree: TreeView<'_>, path: &Path) -> bool {
    std::iter::successors(Some(path.clone()), Path::parent).all(|path| tree.read(&path).is_ok())
}
