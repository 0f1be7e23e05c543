use std::path::PathBuf;

use crate::settings::Store;

/// Why TLS cannot be set up.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot use {path:?} for TLS: {problem}")]
    Store { path: PathBuf, problem: String },
    #[error("the TLS settings do not fit together: {0}")]
    Settings(#[from] rustls::Error),
}

impl TlsError {
    pub(super) fn store(store: &Store, problem: impl ToString) -> Self {
        Self::Store { path: store.path.clone(), problem: problem.to_string() }
    }
}
