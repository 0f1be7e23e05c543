//! One node, and a page of its children.

use std::ops::Bound;

use latchd_core::{Caller, Error, Lifetime, Node, Path, State};
use serde_json::{Value, json};

use super::paging::{Place, Shown, VALUE_BYTES, page};

pub(super) fn show(state: &State, caller: &Caller, place: &Place) -> Result<Value, Error> {
    let path = if place.name.is_empty() { Path::ROOT } else { Path::parse(&place.name)? };
    let tree = state.view(caller);
    let node = tree.read(&path)?;
    let (acl, stat) = tree.acl(&path)?;
    let children = node.children_from(Bound::Excluded(&place.after)).map(|(name, child)| {
        let details = tree.may_read(child).then(|| {
            json!({ "kind": kind(child), "children": child.child_count(), "bytes": child.data.bytes().len() })
        });
        json!({ "name": name, "details": details })
    });
    let acl = acl.iter().map(|entry| {
        let permissions = entry.permissions.to_string().to_lowercase().replace(" or ", ", ");
        format!("{}:{} may {permissions}", entry.identity.scheme(), entry.identity.id())
    });
    Ok(json!({
        "path": path, "kind": kind(node), "owner": node.owner().map(|session| session.to_string()),
        "value": (!node.data.is_null()).then(|| Shown::new(&node.data, VALUE_BYTES)),
        "version": stat.version, "created": stat.ctime, "changed": stat.mtime,
        "czxid": format!("{:#x}", stat.czxid.0), "mzxid": format!("{:#x}", stat.mzxid.0),
        "acl": acl.collect::<Value>(), "count": stat.num_children, "children": page(children),
    }))
}

fn kind(node: &Node) -> &'static str {
    match node.lifetime() {
        Lifetime::Persistent => "persistent",
        Lifetime::Ephemeral(_) => "ephemeral",
        Lifetime::Container => "container",
        Lifetime::Ttl(_) => "ttl",
    }
}
