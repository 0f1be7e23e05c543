//! The state, and what can be read from it.

use std::ops::Bound;

use crate::tree::{Hold, Results, Session, Sessions, SharedHold, Tree, TreeView, Wait};
use crate::types::{Attachment, Caller, ClusterVersion, Error, HoldId, Path, SessionId, Zxid};

/// A clone takes constant time.
#[derive(Clone, Default)]
pub struct State {
    pub(crate) zxid: Zxid,
    pub(crate) tree: Tree,
    pub(crate) sessions: Sessions,
    /// The sum over all sessions' results.
    pub(crate) result_bytes: usize,
    pub(crate) staged: Option<Staged>,
    /// A new leader has not had an epoch of its own yet.
    pub(crate) epoch_is_due: bool,
}

/// A tree that is being imported, and is not shown yet.
#[derive(Clone)]
pub(crate) struct Staged {
    pub session: SessionId,
    pub tree: Tree,
}

impl State {
    /// The last write applied.
    pub fn zxid(&self) -> Zxid {
        self.zxid
    }

    pub fn view<'a>(&'a self, caller: &'a Caller) -> TreeView<'a> {
        TreeView { tree: &self.tree, caller, sessions: &self.sessions, verdicts: None }
    }

    pub fn node_count(&self) -> u64 {
        self.tree.nodes
    }

    /// About how much memory it takes: nodes, indexes, sessions, holds and results.
    pub fn tree_bytes(&self) -> u64 {
        let staged = self.staged.as_ref().map_or(0, |staged| staged.tree.memory.bytes());
        (self.tree.memory.bytes() + staged) as u64 + self.session_bytes() + self.result_bytes()
    }

    /// About how many bytes have been deleted or replaced since this state was loaded. An earlier copy keeps
    /// at most the difference in memory.
    pub fn discarded_bytes(&self) -> u64 {
        self.tree.memory.discarded()
    }

    /// Each has entries in two maps, and a clock on the leader.
    pub fn session_bytes(&self) -> u64 {
        self.sessions.len() as u64 * 400
    }

    pub fn result_bytes(&self) -> u64 {
        self.result_bytes as u64
    }

    pub fn session(&self, id: SessionId) -> Option<&Session> {
        self.sessions.get(&id).map(|session| &**session)
    }

    pub fn sessions(&self) -> impl ExactSizeIterator<Item = (SessionId, &Session)> {
        self.sessions.iter().map(|(id, session)| (*id, &**session))
    }

    /// A new session has a higher id than all before it.
    pub fn sessions_after(&self, id: SessionId) -> impl Iterator<Item = (SessionId, &Session)> {
        self.sessions.range((Bound::Excluded(id), Bound::Unbounded)).map(|(id, session)| (*id, &**session))
    }

    pub(crate) fn change_results(&mut self, id: SessionId, change: impl FnOnce(&mut Results)) {
        let Some(Session { results, .. }) = self.sessions.get_mut(&id).map(triomphe::Arc::make_mut) else {
            return;
        };
        self.result_bytes -= results.bytes;
        change(results);
        self.result_bytes += results.bytes;
    }

    pub(crate) fn session_mut(&mut self, id: SessionId) -> Option<&mut Session> {
        self.sessions.get_mut(&id).map(triomphe::Arc::make_mut)
    }

    /// The session, if this attachment may still act for it.
    pub fn attached(&self, by: Attachment) -> Result<&Session, Error> {
        let session = self.session(by.session).ok_or(Error::SessionExpired)?;
        if session.epoch == by.epoch { Ok(session) } else { Err(Error::SessionMoved) }
    }

    pub fn ephemerals(&self, session: SessionId) -> impl Iterator<Item = &Path> {
        self.tree.resources.get(&session).into_iter().flat_map(|resources| resources.ephemerals.keys())
    }

    pub fn ephemeral_count(&self, session: SessionId) -> usize {
        self.tree.resources.get(&session).map_or(0, |resources| resources.ephemerals.len())
    }

    /// How many ephemeral nodes and holds go when the session ends.
    pub fn resource_count(&self, session: SessionId) -> usize {
        self.tree
            .resources
            .get(&session)
            .map_or(0, |resources| resources.ephemerals.len() + resources.holds.len())
    }

    pub fn hold(&self, session: SessionId, id: HoldId) -> Result<&SharedHold, Error> {
        self.tree.hold(session, id).ok_or(Error::NotHolder)
    }

    /// Fails if one of the hold's nodes is gone.
    pub fn check_intact(&self, hold: &Hold) -> Result<(), Error> {
        self.tree.lost_part(hold).map_or(Ok(()), |path| Err(Error::Lost(path.clone())))
    }

    /// `None` if the hold is a stream's, or if a caller may have been told of its grant.
    pub fn wait(&self, session: SessionId, id: HoldId) -> Option<Wait> {
        self.tree.resources.get(&session)?.waits.get(&id).copied()
    }

    pub fn waits(&self) -> impl Iterator<Item = (SessionId, HoldId, Wait)> {
        let resources = self.tree.resources.iter().filter(|(_, resources)| !resources.waits.is_empty());
        resources
            .flat_map(|(session, resources)| resources.waits.iter().map(|(id, wait)| (*session, *id, *wait)))
    }

    pub fn version(&self) -> ClusterVersion {
        self.tree.version
    }

    /// Later writes come after this zxid.
    pub fn skip_to(&mut self, zxid: Zxid) {
        self.zxid = self.zxid.max(zxid);
    }
}
