//! What both commands and records are made of.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;
use triomphe::Arc;

use super::convert::{Stores, stored};
use crate::tree::PackedLifetime;

pub(super) type Path = SmolStr;

/// Null, or bytes.
#[derive(Debug)]
pub(crate) struct Data(crate::Data);

impl Stores<crate::Data> for Data {
    fn store(data: &crate::Data) -> Self {
        Self(data.clone())
    }

    fn load(self) -> crate::Data {
        self.0
    }
}

impl Stores<PackedLifetime> for Lifetime {
    fn store(packed: &PackedLifetime) -> Self {
        Self::store(&crate::Lifetime::from(*packed))
    }

    fn load(self) -> PackedLifetime {
        Stores::<crate::Lifetime>::load(self).into()
    }
}

/// Makes serde copy the bytes whole rather than one at a time.
struct Whole<'a>(&'a [u8]);

impl Serialize for Whole<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.get().map(Whole).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(crate::Data::of_any_size(Deserialize::deserialize(deserializer)?)))
    }
}

/// An address, and the length of its prefix.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "(IpAddr, u8)", try_from = "(IpAddr, u8)")]
pub(crate) struct Network(IpNet);

impl From<Network> for (IpAddr, u8) {
    fn from(Network(network): Network) -> Self {
        (network.addr(), network.prefix_len())
    }
}

impl TryFrom<(IpAddr, u8)> for Network {
    type Error = ipnet::PrefixLenError;

    fn try_from((address, prefix): (IpAddr, u8)) -> Result<Self, Self::Error> {
        IpNet::new(address, prefix).map(Self)
    }
}

impl Stores<IpNet> for Network {
    fn store(network: &IpNet) -> Self {
        Self(*network)
    }

    fn load(self) -> IpNet {
        self.0
    }
}

stored!(enum Identity for crate::Identity {
    Anyone,
    Digest(id: String),
    Ip(network: Network, text: String),
    X509(subject: String),
    Sasl(id: String),
});

stored!(struct Caller for crate::Caller { address: Option<IpAddr>, identities: Vec<Identity>, is_super: bool });

stored!(struct AclEntry for crate::AclEntry { identity: Identity, permissions: u8 });

/// `None` is open.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Acl(Option<Vec<AclEntry>>);

impl Stores<crate::Acl> for Acl {
    fn store(acl: &crate::Acl) -> Self {
        Self(acl.0.as_deref().map(Stores::store))
    }

    fn load(self) -> crate::Acl {
        crate::Acl(self.0.map(|entries| Arc::new(entries.load())))
    }
}

stored!(enum Lifetime for crate::Lifetime { Persistent, Ephemeral(session: u64), Container, Ttl(ms: u64) });

stored!(enum NodeKind for crate::NodeKind { Ordinary, LockDelay(ms: u64), DelayedItem, TakenItem, BarrierReady });

stored!(enum LockKind for crate::LockKind { Mutex, ReadWrite, Semaphore });

stored!(struct Stat for crate::Stat {
    czxid: u64,
    mzxid: u64,
    pzxid: u64,
    ctime: i64,
    mtime: i64,
    version: i32,
    cversion: i32,
    aversion: i32,
    ephemeral_owner: u64,
    data_length: u32,
    num_children: u32,
});

stored!(enum Error for crate::Error {
    NoNode(path: Path),
    NodeExists(path: Path),
    NotEmpty(path: Path),
    BadVersion { path: Path, expected: i32 },
    NoChildrenForEphemerals(path: Path),
    NoAuth { path: Path, needed: u8 },
    InvalidAcl(why: String),
    BadPath(why: String),
    BadArgument(why: String),
    TooLarge(why: String),
    Limit(why: String),
    NoSession,
    SessionExpired,
    SessionMoved,
    NotHolder,
    NotAcquired,
    Lost(path: Path),
    Fenced { path: Path, token: u64 },
    NoRevision { path: Path, revision: i32 },
    NoInstance(path: Path),
    Forgotten,
    Overtaken,
    NotReady(why: String),
    NoQuorum,
    DiskFull,
    Overloaded,
    WrongKind { path: Path, present: LockKind },
    Upgrade(path: Path),
    WrongSize { path: Path, present: u32, asked: u32 },
    Full { path: Path, bound: u32 },
    NoGrayRelease(path: Path),
    // Version 2.
    MixedLocks(path: Path),
    Superseded,
    BadValue(why: String),
    SchemaRace(path: Path),
});

// Version 2.
stored!(struct LinkId for crate::LinkId { member: u64, generation: u64 });
