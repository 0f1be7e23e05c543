use std::path::PathBuf;

/// Why the settings cannot be used. No variant ever holds a secret.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("cannot read {path:?}: {cause}")]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{path:?}, line {line}: {problem}")]
    Syntax { path: PathBuf, line: usize, problem: &'static str },
    #[error("{flag} takes KEY=VALUE")]
    NotAPair { flag: &'static str },
    #[error("{setting} is {value:?}; expected {expected}")]
    Invalid { setting: String, value: String, expected: &'static str },
    #[error("{setting}: {problem}")]
    Refused { setting: String, problem: String },
    #[error("this member has no id: write it to {myid:?}, or pass --id")]
    NoId { myid: PathBuf },
    #[error("this member's id is {0}, but no member has that id: add server.{0}, or list it in --members")]
    NotAMember(u64),
    #[error(
        "the peer address {0} is not loopback, so members must prove themselves to each other: give every \
         member the same secret (LATCHD_CLUSTER_SECRET, --cluster-secret-file or latchd.clusterSecretPath), \
         or use mutual TLS (--peer-cert, --peer-key and --peer-ca, or sslQuorum=true)"
    )]
    UnprovenPeers(String),
}

impl SettingsError {
    pub(super) fn refused(setting: impl ToString, problem: impl Into<String>) -> Self {
        Self::Refused { setting: setting.to_string(), problem: problem.into() }
    }
}
