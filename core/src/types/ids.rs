//! The numbers and secrets that name things.

use std::fmt;

use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

/// A write's place in the order of all writes: a 32-bit epoch, then a 32-bit counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Zxid(pub u64);

impl Zxid {
    pub fn epoch(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn start_of(epoch: u32) -> Self {
        Self(u64::from(epoch) << 32)
    }

    /// The zxid that stands for a time, in milliseconds since 1970: its epoch counts the seconds since
    /// 2020, and its counter the fraction. No cluster writes fast enough to overtake it, so one that starts
    /// here is above all that started earlier.
    pub fn at(time_ms: i64) -> Self {
        const ORIGIN_MS: i64 = 1_577_836_800_000;
        // Zxids stay positive in Java, with room to go on, however wrong the clock is.
        const LATEST_MS: i64 = 0x7000_0000 * 1000;
        let since = time_ms.saturating_sub(ORIGIN_MS).clamp(0, LATEST_MS);
        Self(((i128::from(since) << 32) / 1000) as u64)
    }

    /// A full counter carries over into the epoch.
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// The czxid of a claim's node.
pub type FencingToken = Zxid;

/// The zxid of the write that opened the session, so no id is ever used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionId(pub u64);

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// One connection's right to act for a session. Resuming the session fences off every earlier attachment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attachment {
    pub session: SessionId,
    pub epoch: u64,
}

/// Chosen by the client, and rising within its session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub u64);

/// Names all that one request took, within its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HoldId(pub u64);

impl HoldId {
    /// Request ids stay below this, so that they never meet a hold named after its zxid.
    pub const UNNUMBERED: u64 = 1 << 63;

    /// The request's id, so that a client can withdraw a request that it has had no reply to.
    pub fn of(request: Option<RequestId>, zxid: Zxid) -> Self {
        Self(request.map_or(Self::UNNUMBERED | zxid.0, |request| request.0))
    }

    pub(crate) fn request(self) -> Option<RequestId> {
        (self.0 < Self::UNNUMBERED).then_some(RequestId(self.0))
    }
}

/// How often a node's data or ACL has changed. It wraps, as in ZooKeeper.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Version(pub i32);

impl Version {
    pub(crate) fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }
}

/// What proves that a session is the caller's.
#[derive(Clone, Copy, Eq)]
pub struct Password(pub [u8; 16]);

impl Password {
    /// How the password of a lease's session begins. That leaves it 96 random bits.
    const LEASE_MARK: [u8; 4] = *b"leas";

    /// Marks it as a lease's, which nothing else in the log or the state would show.
    pub fn for_lease(mut self) -> Self {
        self.0[..Self::LEASE_MARK.len()].copy_from_slice(&Self::LEASE_MARK);
        self
    }

    /// Only for metrics and logs, since one random password in 2^32 has the mark too.
    pub fn is_for_lease(self) -> bool {
        self.0.starts_with(&Self::LEASE_MARK)
    }
}

impl PartialEq for Password {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(..)")
    }
}
