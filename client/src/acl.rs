//! Who may do what with a node.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use crate::Permission::{Admin, Create, Delete, Read, Write};
use crate::{AclEntry, Error, ErrorKind, Permission, Result};

const LETTERS: [(char, Permission); 5] =
    [('c', Create), ('d', Delete), ('r', Read), ('w', Write), ('a', Admin)];

/// The ACL of one node; children do not inherit it. The default has no entry, which on a new node
/// means open to all.
///
/// As text it is `scheme:id:permissions,...`, with the letters `cdrwa`, as in ZooKeeper:
///
/// ```
/// use latchd_client::{Acl, Permission};
/// let acl = Acl::read_only().allow("ip", "10.0.0.0/8", &[Permission::Read, Permission::Write]);
/// assert_eq!(acl, "world:anyone:r,ip:10.0.0.0/8:rw".parse()?);
/// # Ok::<(), latchd_client::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Acl(Vec<AclEntry>);

impl Acl {
    /// Every permission.
    pub const ALL: &[Permission] = &[Create, Delete, Read, Write, Admin];

    /// Anyone may do anything.
    pub fn open() -> Self {
        Self::default().allow("world", "anyone", Self::ALL)
    }

    /// Anyone may read, and nobody may do more.
    pub fn read_only() -> Self {
        Self::default().allow("world", "anyone", &[Read])
    }

    /// Whoever the caller is logged in as may do anything, and others nothing.
    pub fn creator_only() -> Self {
        Self::default().allow("auth", "", Self::ALL)
    }

    /// Adds an entry. The schemes are `world`, `auth`, `digest`, `ip` and `x509`.
    pub fn allow(mut self, scheme: &str, id: &str, permissions: &[Permission]) -> Self {
        let granted = LETTERS.iter().filter(|(_, permission)| permissions.contains(permission));
        let permissions = granted.map(|(_, permission)| i32::from(*permission)).collect();
        self.0.push(AclEntry { scheme: scheme.to_owned(), id: id.to_owned(), permissions });
        self
    }

    /// Adds an entry for whoever logs in with this user and password.
    pub fn allow_user(self, user: &str, password: &str, permissions: &[Permission]) -> Self {
        let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, format!("{user}:{password}").as_bytes());
        self.allow("digest", &format!("{user}:{}", BASE64_STANDARD.encode(hash)), permissions)
    }

    /// The entries, in order.
    pub fn entries(&self) -> &[AclEntry] {
        &self.0
    }

    /// An entry's permissions as letters of `cdrwa`.
    pub fn letters(entry: &AclEntry) -> String {
        let granted =
            LETTERS.iter().filter(|(_, permission)| entry.permissions().any(|has| has == *permission));
        granted.map(|(letter, _)| letter).collect()
    }

    /// What letters of `cdrwa` stand for. None if there is another.
    pub fn permissions(letters: &str) -> Option<Vec<Permission>> {
        let permission = |letter| LETTERS.iter().find(|known| known.0 == letter).map(|known| known.1);
        letters.chars().map(permission).collect()
    }

    fn allow_text(self, entry: &str) -> Option<Self> {
        let (scheme, rest) = entry.split_once(':')?;
        let (id, letters) = rest.rsplit_once(':')?;
        Some(self.allow(scheme, id, &Self::permissions(letters)?))
    }
}

/// A certificate's subject has commas of its own: before each `NAME=`, and after a backslash.
fn split_entries(text: &str) -> Vec<String> {
    let mut entries = Vec::<String>::new();
    for piece in text.split(',') {
        let is_attribute = piece.split(':').next().is_some_and(|start| start.contains('='));
        match entries.last_mut() {
            Some(last) if last.starts_with("x509:") && (is_attribute || last.ends_with('\\')) => {
                last.extend([",", piece]);
            }
            _ => entries.push(piece.to_owned()),
        }
    }
    entries
}

impl FromStr for Acl {
    type Err = Error;

    /// Also takes the presets `open`, `read-only` and `creator-only`.
    fn from_str(text: &str) -> Result<Self> {
        match text {
            "open" => Ok(Self::open()),
            "read-only" => Ok(Self::read_only()),
            "creator-only" => Ok(Self::creator_only()),
            _ => split_entries(text)
                .iter()
                .try_fold(Self::default(), |acl, entry| acl.allow_text(entry))
                .ok_or_else(|| {
                    let message =
                        "an ACL is open, read-only, creator-only, or entries such as world:anyone:cdrwa";
                    Error::rejected(ErrorKind::InvalidAcl, message)
                }),
        }
    }
}

impl fmt::Display for Acl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |entry: &AclEntry| format!("{}:{}:{}", entry.scheme, entry.id, Self::letters(entry));
        formatter.write_str(&self.0.iter().map(text).collect::<Vec<_>>().join(","))
    }
}

impl From<Vec<AclEntry>> for Acl {
    fn from(entries: Vec<AclEntry>) -> Self {
        let add = |acl: Self, entry: &AclEntry| {
            acl.allow(&entry.scheme, &entry.id, &entry.permissions().collect::<Vec<_>>())
        };
        entries.iter().fold(Self::default(), add)
    }
}

impl From<Acl> for Vec<AclEntry> {
    fn from(acl: Acl) -> Self {
        acl.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_with_commas_is_read_as_it_is_printed() {
        let acl = Acl::default().allow("x509", r"CN=app,O=Shop\, Inc,C=NL", &[Write]);
        let acl = acl.allow_user("ada", "pw", &[Read]).allow("x509", "CN=a:b,O=c", Acl::ALL);
        assert_eq!(acl.to_string().parse(), Ok(acl));
        assert!("x509:CN=app,world:anyone:r".parse::<Acl>().is_err());
    }
}
