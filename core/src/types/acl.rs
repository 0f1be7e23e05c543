//! Who may do what to a node.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use triomphe::Arc;

use super::error::Error;
use super::limits;
use super::path::Path;
use super::permissions::Permissions;

/// Whom an ACL entry speaks of, or whom a caller has proved to be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Identity {
    Anyone,
    /// `user:base64(sha1(user:password))`
    Digest(String),
    /// An address or a range, and the text that it was given as.
    Ip(IpNet, String),
    /// The subject of a client certificate.
    X509(String),
    /// Kept so that ZooKeeper's ACLs can be stored. No caller has it.
    Sasl(String),
}

impl Identity {
    fn parse(scheme: &str, id: &str) -> Result<Self, Error> {
        Error::check_size("an ACL's id", id.len(), limits::IDENTITY_BYTES)?;
        let refuse = |why: &str| Error::InvalidAcl(why.to_owned());
        match scheme {
            "world" if id == "anyone" => Ok(Self::Anyone),
            "world" => Err(refuse("the only id of the world scheme is anyone")),
            "digest" if id.trim_end_matches(':').split(':').count() == 2 => Ok(Self::Digest(id.to_owned())),
            "digest" => Err(refuse("a digest id is user:base64(sha1(user:password))")),
            "ip" => match id.parse().or_else(|_| id.parse::<IpAddr>().map(IpNet::from)) {
                Ok(network) => Ok(Self::Ip(network, id.to_owned())),
                Err(_) => Err(refuse(&format!("{id:?} is not an IP address or a CIDR range"))),
            },
            "x509" => Ok(Self::X509(id.to_owned())),
            "sasl" => Ok(Self::Sasl(id.to_owned())),
            _ => {
                let start = format!("{scheme:.40}");
                Err(refuse(&format!("the scheme {start:?} is not world, auth, digest, ip or x509")))
            }
        }
    }

    pub fn scheme(&self) -> &'static str {
        match self {
            Self::Anyone => "world",
            Self::Digest(_) => "digest",
            Self::Ip(..) => "ip",
            Self::X509(_) => "x509",
            Self::Sasl(_) => "sasl",
        }
    }

    pub fn id(&self) -> &str {
        match self {
            Self::Anyone => "anyone",
            Self::Digest(id) | Self::Ip(_, id) | Self::X509(id) | Self::Sasl(id) => id,
        }
    }

    /// With a password's digest hidden, since it could be cracked offline.
    pub(crate) fn masked(&self) -> Self {
        match self {
            Self::Digest(id) => Self::Digest(format!("{}:x", id.split(':').next().unwrap_or_default())),
            other => other.clone(),
        }
    }
}

/// Who is asking. It travels with each write, since permissions are checked when that is applied.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    pub address: Option<IpAddr>,
    /// What it has logged in as.
    pub identities: Vec<Identity>,
    /// ACLs do not bind it.
    pub is_super: bool,
}

impl Caller {
    /// The server itself.
    pub const SERVER: Self = Self { address: None, identities: Vec::new(), is_super: true };

    fn is(&self, identity: &Identity) -> bool {
        match identity {
            Identity::Anyone => true,
            Identity::Ip(network, _) => self.address.is_some_and(|ip| network.contains(&ip.to_canonical())),
            _ => self.identities.contains(identity),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AclEntry {
    pub identity: Identity,
    pub permissions: Permissions,
}

const OPEN: &[AclEntry] = &[AclEntry { identity: Identity::Anyone, permissions: Permissions::ALL }];

/// A node's access control list. The open one, which most nodes have, takes no memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Acl(pub(crate) Option<Arc<Vec<AclEntry>>>);

impl Acl {
    pub const OPEN: Self = Self(None);

    /// Checks `(scheme, id, permissions)` entries, and turns `auth` into the caller's identities.
    pub fn parse<'a>(
        given: impl IntoIterator<Item = (&'a str, &'a str, Permissions)>,
        caller: &Caller,
    ) -> Result<Self, Error> {
        let mut seen = BTreeSet::new();
        let mut entries = Vec::new();
        for (scheme, id, permissions) in given {
            // As in ZooKeeper, repeats are dropped before `auth` is expanded.
            if !seen.insert((scheme, id, permissions.0)) {
                continue;
            }
            let identities = match scheme {
                "auth" if caller.identities.is_empty() => {
                    return Err(Error::InvalidAcl("the auth scheme needs a caller who has logged in".into()));
                }
                "auth" => &caller.identities[..],
                _ => &[Identity::parse(scheme, id)?],
            };
            for identity in identities {
                Error::check_room("entries in an ACL", entries.len(), limits::ACL_ENTRIES)?;
                entries.push(AclEntry { identity: identity.clone(), permissions });
            }
        }
        match &entries[..] {
            [] => Err(Error::InvalidAcl("it has no entries".into())),
            open if open == OPEN => Ok(Self::OPEN),
            _ => {
                entries.shrink_to_fit();
                Ok(Self(Some(Arc::new(entries))))
            }
        }
    }

    pub fn entries(&self) -> &[AclEntry] {
        self.0.as_ref().map_or(OPEN, |entries| entries)
    }

    /// Whether the caller has any one of the permissions.
    pub fn allows(&self, caller: &Caller, needed: Permissions) -> bool {
        let grants = |entry: &AclEntry| entry.permissions.intersects(needed) && caller.is(&entry.identity);
        caller.is_super || self.0.as_ref().is_none_or(|entries| entries.iter().any(grants))
    }

    pub fn is_open(&self) -> bool {
        self.0.is_none()
    }

    /// Whether it lets a caller with no login do something that `other` does not.
    pub(crate) fn is_more_public_than(&self, other: &Self) -> bool {
        let granted = |identity: &Identity| {
            let entries = other.entries().iter();
            let same =
                entries.filter(|entry| entry.identity == *identity || entry.identity == Identity::Anyone);
            same.fold(0, |all, entry| all | entry.permissions.0)
        };
        self.entries().iter().any(|AclEntry { identity, permissions }| {
            matches!(identity, Identity::Anyone | Identity::Ip(..)) && permissions.0 & !granted(identity) != 0
        })
    }

    pub(crate) fn require(&self, caller: &Caller, needed: Permissions, path: &Path) -> Result<(), Error> {
        if self.allows(caller, needed) { Ok(()) } else { Err(Error::NoAuth { path: path.clone(), needed }) }
    }

    /// Quicker than equality, and enough for the ACLs in one tree, which has one copy of each.
    pub(crate) fn is_same_copy(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    pub(crate) fn size(&self) -> usize {
        self.0.iter().flat_map(|entries| entries.iter()).map(|entry| 64 + entry.identity.id().len()).sum()
    }
}
