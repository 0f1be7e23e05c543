//! When a node goes.

use crate::types::SessionId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Persistent,
    /// Goes when the session ends.
    Ephemeral(SessionId),
    /// Goes once it has had children and has none.
    Container,
    /// Goes once it has no children and has not changed for this many milliseconds.
    Ttl(u64),
}

/// A `Lifetime` in half the room, which takes a node to a smaller size class. A session's id has its top bit clear.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PackedLifetime(u64);

const PERSISTENT: u64 = u64::MAX;
const CONTAINER: u64 = u64::MAX - 1;
const TTL: u64 = 1 << 63;

impl From<Lifetime> for PackedLifetime {
    fn from(lifetime: Lifetime) -> Self {
        Self(match lifetime {
            Lifetime::Persistent => PERSISTENT,
            Lifetime::Container => CONTAINER,
            Lifetime::Ttl(ms) => TTL | ms.min(TTL / 2),
            Lifetime::Ephemeral(session) => session.0,
        })
    }
}

impl From<PackedLifetime> for Lifetime {
    fn from(PackedLifetime(packed): PackedLifetime) -> Self {
        match packed {
            PERSISTENT => Self::Persistent,
            CONTAINER => Self::Container,
            TTL.. => Self::Ttl(packed - TTL),
            session => Self::Ephemeral(SessionId(session)),
        }
    }
}

#[test]
fn packing_keeps_every_lifetime() {
    let ttls = [0, 1, crate::types::limits::TTL_MS].map(Lifetime::Ttl);
    let owned = [0, 1, i64::MAX as u64].map(|id| Lifetime::Ephemeral(SessionId(id)));
    for lifetime in [Lifetime::Persistent, Lifetime::Container].into_iter().chain(ttls).chain(owned) {
        assert_eq!(Lifetime::from(PackedLifetime::from(lifetime)), lifetime);
    }
}
