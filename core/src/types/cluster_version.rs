//! Which rules a cluster applies its log by.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterVersion(pub u32);

impl ClusterVersion {
    /// latchd 0.1.
    pub const V1: Self = Self(1);
    /// latchd 0.2: attempts and unary waits, guarded nodes, families of locks, owned quotas, results that are
    /// bounded in bytes, and zxids that follow the clock.
    pub const V2: Self = Self(2);
    pub const NEWEST: Self = Self::V2;
}
