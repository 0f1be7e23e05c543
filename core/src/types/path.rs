//! The names of znodes, under ZooKeeper's rules.

use std::borrow::Borrow;
use std::fmt;

use serde::Serialize;
use smol_str::SmolStr;

use super::limits;

/// The last part of a path.
pub type Name = SmolStr;

/// Says which rule a text breaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid path: {0}")]
pub struct InvalidPath(pub String);

/// A valid absolute path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Path(pub(crate) SmolStr);

impl Path {
    pub const ROOT: Self = Self(SmolStr::new_static("/"));
    /// Every tree has this node and the next two, as ZooKeeper's clients expect.
    pub const ZOOKEEPER: Self = Self(SmolStr::new_static("/zookeeper"));
    pub const CONFIG: Self = Self(SmolStr::new_static("/zookeeper/config"));
    pub const QUOTAS: Self = Self(SmolStr::new_static("/zookeeper/quota"));

    pub fn parse(text: &str) -> Result<Self, InvalidPath> {
        if text == "/" {
            return Ok(Self::ROOT);
        }
        if text.len() > limits::PATH_BYTES {
            let bytes = text.len();
            let limit = limits::PATH_BYTES;
            let depth = limits::PATH_DEPTH;
            let why = format!("it has {bytes} bytes, and the limit is {limit} bytes and {depth} levels");
            return Err(InvalidPath(why));
        }
        let refuse = |why: &str| Err(InvalidPath(format!("{text:?} {why}")));
        let Some(names) = text.strip_prefix('/') else {
            return refuse("does not start with /");
        };
        for (depth, name) in names.as_bytes().split(|&byte| byte == b'/').enumerate() {
            match name {
                b"" => return refuse("has an empty name, or ends with /"),
                b"." | b".." => return refuse("has . or .. as a name: paths are never relative"),
                _ if depth == limits::PATH_DEPTH => {
                    return refuse(&format!("is deeper than the limit of {} levels", limits::PATH_DEPTH));
                }
                _ => {}
            }
        }
        let is_plain = text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'));
        match (!is_plain).then(|| text.chars().find(|&character| is_forbidden(character))).flatten() {
            Some(character) => refuse(&format!("has the character U+{:04X}", u32::from(character))),
            None => Ok(Self(text.into())),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0 == "/"
    }

    /// The parent's path and this node's name. The root has neither.
    pub fn split(&self) -> Option<(&str, &str)> {
        let (parent, name) = self.0.rsplit_once('/').filter(|_| !self.is_root())?;
        Some((if parent.is_empty() { "/" } else { parent }, name))
    }

    pub fn parent(&self) -> Option<Self> {
        self.split().map(|(parent, _)| Self(parent.into()))
    }

    /// Empty for the root.
    pub fn name(&self) -> &str {
        self.split().map_or("", |(_, name)| name)
    }

    /// This path and then each of its ancestors, up to the root.
    pub fn upwards(&self) -> impl Iterator<Item = &str> {
        let ancestors = self.0.rmatch_indices('/').map(|(end, _)| &self.0[..end.max(1)]);
        (!self.is_root()).then_some(self.as_str()).into_iter().chain(ancestors)
    }

    /// The path of a descendant, from names that a caller gave.
    pub fn join(&self, relative: &str) -> Result<Self, InvalidPath> {
        if relative.is_empty() {
            return Err(InvalidPath(format!("the name below {self} is empty")));
        }
        Self::parse(&self.text_with(relative))
    }

    /// The path of a child whose name came from the tree, and so is known to be valid.
    pub fn child(&self, name: &str) -> Self {
        Self(self.text_with(name).into())
    }

    fn text_with(&self, relative: &str) -> String {
        [if self.is_root() { "" } else { self.as_str() }, "/", relative].concat()
    }

    /// What follows `ancestor` in this path: empty for the same path, `None` if this is not below it.
    pub fn below(&self, ancestor: &Self) -> Option<&str> {
        let rest = self.0.strip_prefix(ancestor.as_str())?;
        if ancestor.is_root() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
    }
}

/// ZooKeeper checks UTF-16 units, so all that needs a surrogate pair is out too.
fn is_forbidden(character: char) -> bool {
    matches!(character, '\0'..='\u{1f}' | '\u{7f}'..='\u{9f}' | '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..)
}

pub(crate) fn names(path: &str) -> impl Iterator<Item = &str> {
    // Names are short, so a plain loop beats the searcher that `split` sets up.
    let mut rest = path;
    let parts = std::iter::from_fn(move || {
        let end = rest.bytes().position(|byte| byte == b'/').unwrap_or(rest.len());
        let name = (!rest.is_empty()).then(|| &rest[..end]);
        rest = rest.get(end + 1..).unwrap_or_default();
        name
    });
    parts.filter(|name| !name.is_empty())
}

impl Borrow<str> for Path {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_what_zookeeper_refuses() {
        for bad in ["", "a", "/a/", "//a", "/a/../b", "/.", "/a\0", "/a\n", "/\u{1f600}", &"/a".repeat(257)] {
            assert!(matches!(Path::parse(bad), Err(InvalidPath(_))), "{bad:?}");
        }
        for good in ["/", "/a", "/a.b/...", "/größe/名前", &"/a".repeat(256)] {
            assert_eq!(Path::parse(good).unwrap().as_str(), good);
        }
    }

    #[test]
    fn finds_its_relatives() {
        let path = Path::parse("/a/bc").unwrap();
        assert_eq!(path.upwards().collect::<Vec<_>>(), ["/a/bc", "/a", "/"]);
        assert_eq!(Path::ROOT.upwards().collect::<Vec<_>>(), ["/"]);
        assert_eq!(path.below(&Path::ROOT), Some("a/bc"));
        assert_eq!(path.below(&Path::parse("/a/b").unwrap()), None);
        assert_eq!(path.parent().unwrap().parent(), Some(Path::ROOT));
    }
}
