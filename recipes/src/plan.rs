//! Plans, and the pieces that several recipes build them from.

use latchd_core::{Acl, Data, Error, Lifetime, Path, Step};

/// The steps of one transaction.
pub type Plan = smallvec::SmallVec<Step, 1>;

/// Comes before a recipe uses its node, which may exist already as an open parent of others.
pub(crate) fn protect(path: &Path, acl: &Acl) -> Option<Step> {
    (*acl != Acl::OPEN).then(|| Step::Protect { path: path.clone(), acl: acl.clone() })
}

/// All configs share a root, as all services do, so the first one's ACL must not become its.
pub(crate) fn ensure_shared_root(root: &'static str) -> Step {
    Step::Ensure { path: constant(root), lifetime: Lifetime::Persistent, acl: Acl::OPEN }
}

pub(crate) fn constant(path: &'static str) -> Path {
    Path::parse(path).expect("the path is a valid constant")
}

/// The child `name`, where `what` says what the name stands for.
pub(crate) fn below(parent: &Path, what: &str, name: &str) -> Result<Path, Error> {
    if name.is_empty() || name.contains('/') {
        return Err(Error::BadArgument(format!("{name:?} is not {what}: that is not empty, and has no /")));
    }
    Ok(parent.join(name)?)
}

pub(crate) fn json_data(json: &impl serde::Serialize) -> Result<Data, Error> {
    Data::new(Some(&serde_json::to_vec(json).map_err(Error::malformed)?))
}
