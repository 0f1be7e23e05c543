//! Which member and cluster a directory belongs to.

use std::io;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::config::MemberId;
use crate::storage::DataDir;

pub(crate) const IDENTITY_FILE: &str = "identity";

/// It is encoded by position, and never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub member: MemberId,
    pub cluster: Option<Uuid>,
    pub cluster_version: u32,
    pub newcomer: bool,
}

pub(crate) fn has_identity(dir: &DataDir) -> io::Result<bool> {
    Ok(dir.read::<Identity>(IDENTITY_FILE)?.is_some())
}
