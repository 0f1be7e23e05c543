//! ZooKeeper's operation codes and error codes.

use latchd_core::Error;

macro_rules! operations {
    ($($op:ident = $code:literal, $name:literal, $short:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Op { $($op),* }

        impl Op {
            pub const ALL: &[Self] = &[$(Self::$op),*];

            pub fn from_code(code: i32) -> Option<Self> {
                match code { $($code => Some(Self::$op),)* _ => None }
            }

            pub fn code(self) -> i32 {
                match self { $(Self::$op => $code),* }
            }

            /// The `method` label of its metrics.
            pub fn name(self) -> &'static str {
                match self { $(Self::$op => $name),* }
            }

            /// What `cons` calls it.
            pub fn abbreviation(self) -> &'static str {
                match self { $(Self::$op => $short),* }
            }
        }
    };
}

operations! {
    Create = 1, "create", "CREA";
    Delete = 2, "delete", "DELE";
    Exists = 3, "exists", "EXIS";
    GetData = 4, "getData", "GETD";
    SetData = 5, "setData", "SETD";
    GetAcl = 6, "getACL", "GETA";
    SetAcl = 7, "setACL", "SETA";
    GetChildren = 8, "getChildren", "GETC";
    Sync = 9, "sync", "SYNC";
    Ping = 11, "ping", "PING";
    GetChildren2 = 12, "getChildren2", "GETC";
    Check = 13, "check", "CHEC";
    Multi = 14, "multi", "MULT";
    Create2 = 15, "create2", "CREA";
    Reconfig = 16, "reconfig", "RECO";
    CheckWatches = 17, "checkWatches", "CHKW";
    RemoveWatches = 18, "removeWatches", "REMW";
    CreateContainer = 19, "createContainer", "CREA";
    CreateTtl = 21, "createTTL", "CREA";
    MultiRead = 22, "multiRead", "MLTR";
    Auth = 100, "auth", "AUTH";
    SetWatches = 101, "setWatches", "SETW";
    Sasl = 102, "sasl", "SASL";
    GetEphemerals = 103, "getEphemerals", "GETE";
    GetAllChildrenNumber = 104, "getAllChildrenNumber", "GETACN";
    SetWatches2 = 105, "setWatches2", "STW2";
    AddWatch = 106, "addWatch", "ADDW";
    WhoAmI = 107, "whoAmI", "HOMI";
    CloseSession = -11, "closeSession", "CLOS";
    // The error pseudo-operation stands for every code that is not above.
    Unknown = -1, "unknown", "NA";
}

/// The error field of a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Code {
    Ok = 0,
    RuntimeInconsistency = -2,
    /// Never sent: the connection is dropped, which is how a client learns that an outcome is unknown.
    ConnectionLoss = -4,
    Unimplemented = -6,
    BadArguments = -8,
    NewConfigNoQuorum = -13,
    NoNode = -101,
    NoAuth = -102,
    BadVersion = -103,
    NoChildrenForEphemerals = -108,
    NodeExists = -110,
    NotEmpty = -111,
    SessionExpired = -112,
    InvalidAcl = -114,
    AuthFailed = -115,
    NotReadOnly = -119,
    NoWatcher = -121,
    ReconfigDisabled = -123,
    AuthRequired = -124,
    QuotaExceeded = -125,
    Throttled = -127,
}

impl From<Error> for Code {
    fn from(error: Error) -> Self {
        crate::request_metrics::note_limit(&error);
        match error {
            Error::NoNode(_) => Self::NoNode,
            Error::NodeExists(_) => Self::NodeExists,
            Error::NotEmpty(_) => Self::NotEmpty,
            Error::BadVersion { .. } => Self::BadVersion,
            Error::NoChildrenForEphemerals(_) => Self::NoChildrenForEphemerals,
            Error::NoAuth { .. } => Self::NoAuth,
            Error::InvalidAcl(_) => Self::InvalidAcl,
            Error::Limit(_) | Error::DiskFull => Self::QuotaExceeded,
            Error::SessionExpired => Self::SessionExpired,
            Error::Overloaded => Self::Throttled,
            _ if error.class() == latchd_core::Class::Rejected => Self::BadArguments,
            _ => Self::ConnectionLoss,
        }
    }
}
