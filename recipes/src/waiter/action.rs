//! What a waiter and its driver say to each other.

use latchd_core::{Command, Error, LinkId, Topic};
use smallvec::SmallVec;

#[derive(Debug)]
pub enum Input {
    /// The waiter is new, or something that it watches has changed.
    Changed,
    /// The caller's time to wait is over.
    TimedOut,
    /// The command of its last `Submit` has been applied on this member.
    Applied(Result<(), Error>),
    /// The waiter is new, and its driver has no room to keep it. This comes in place of the first `Changed`.
    Refused(Error),
}

/// A driver carries these out in order, and before the next entry is applied. So no change falls between a look
/// at the state and the watch that follows it.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "an action lasts for one step")]
pub enum Action<G> {
    Watch(Topic),
    Unwatch(Topic),
    /// Log this, and give its outcome as `Input::Applied`. A waiter has one such command at a time.
    Submit(Command),
    /// Tell the caller that it waits, and start its timer. It comes at most once.
    Waiting,
    Granted(G),
    /// Tell the holder that someone has asked for its lock. It comes at most once.
    Asked,
    CleanUp(Cleanup),
    /// End the call. `Ok` means that it held, and that its hold was released.
    Finished(Result<(), Error>),
}

pub type Actions<G> = Vec<Action<G>>;

/// What is left to do when a call ends. It needs no state, so it can be done from anywhere.
#[derive(Debug, Default)]
pub struct Cleanup {
    pub unwatch: SmallVec<Topic, 3>,
    /// Nobody waits for its outcome. If it is lost with the member, the leader withdraws a wait that the log has.
    /// Any other hold stays until it is released or its session ends.
    pub submit: Option<Command>,
}

/// What a waiter may ask its driver.
pub trait Driver {
    /// The link of a unary call that has not handed its answer over yet. `None` on a stream.
    fn unary_link(&self) -> Option<LinkId>;

    /// Fails if the tree may not grow.
    fn room_in_tree(&self) -> Result<(), Error>;

    fn random(&self) -> u64;
}
