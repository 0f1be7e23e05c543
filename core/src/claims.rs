//! The steps that put claims in line, check them, and ask them to go.

use std::fmt;

use crate::execute::Execution;
use crate::line::split_sequence;
use crate::{
    ClusterVersion, Create, Data, Effect, Error, EventKind, Fate, FencingToken, Join, Lifetime, Mode, Name,
    Node, Path, Permissions, SessionId, Target, guard,
};

/// Claims of different disciplines would not exclude each other, so a path has one at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discipline {
    Mutex,
    ReadWrite,
    Semaphore,
}

impl Discipline {
    /// Where a semaphore has its permits and its waiters.
    pub const LEASES: &str = "leases";
    pub const APPLICANTS: &str = "locks";

    fn of_own_line(mode: Mode) -> Self {
        if matches!(mode, Mode::Read | Mode::Write) { Self::ReadWrite } else { Self::Mutex }
    }

    /// `None` while the node has no claims.
    pub fn at(node: &Node) -> Option<Self> {
        let first_mode = |node: &Node| node.line().first_name().map(|name| Mode::of(name));
        let below = |name| node.child(name).and_then(first_mode);
        first_mode(node).map(Self::of_own_line).or_else(|| {
            let in_use =
                below(Self::LEASES) == Some(Mode::Lease) || below(Self::APPLICANTS) == Some(Mode::Applicant);
            in_use.then_some(Self::Semaphore)
        })
    }

    fn check(self, path: &Path, node: &Node) -> Result<(), Error> {
        match Self::at(node) {
            Some(present) if present != self => Err(Error::WrongKind { path: path.clone(), present }),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Discipline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mutex => "a plain lock",
            Self::ReadWrite => "a read-write lock",
            Self::Semaphore => "a semaphore",
        })
    }
}

fn own_claim<'a>(line: &'a Node, session: SessionId, prefix: &str) -> Option<(&'a Name, &'a Node)> {
    line.children_with(prefix).find(|(_, claim)| claim.owner() == Some(session))
}

impl Execution<'_> {
    pub fn join(&mut self, Join { parent, prefix, data, acl, fate }: Join) -> Result<Effect, Error> {
        let (session, mode) = (self.holder()?, Mode::of(&prefix));
        self.ensure(&parent, Lifetime::Container, &acl)?;
        let line = self.view().read(&parent)?;
        Discipline::of_own_line(mode).check(&parent, line)?;
        self.check_all_in_line(&parent, line)?;
        if let Some((name, claim)) = own_claim(line, session, &prefix) {
            let (path, stat) = (parent.child(name), claim.stat());
            return Ok(self.share(Effect::Created { path, stat }));
        }
        let own_as = |other: Mode| {
            let owner = prefix.strip_suffix(mode.marker())?;
            let (name, claim) = own_claim(line, session, &[owner, other.marker()].concat())?;
            Some((split_sequence(name)?.1, claim.token()))
        };
        let (target, token) = match mode {
            Mode::Write if own_as(Mode::Read).is_some() => return Err(Error::Upgrade(parent)),
            // Beside its own writer, a reader stays ahead of the writers that wait for that one.
            Mode::Read if let Some((digits, token)) = own_as(Mode::Write) => {
                (Target::Exact(parent.join(&[&prefix, digits].concat())?), Some(token))
            }
            _ => {
                if let Fate::Lingers(delay_ms) = fate {
                    self.stand_in_for_old_holder(&parent, &prefix, delay_ms, &acl)?;
                }
                (Target::Sequential { parent, prefix }, None)
            }
        };
        let guard = self.guard_for(&acl, guard::OWNERS);
        let create = Create { target, data, acl, lifetime: Lifetime::Ephemeral(session) };
        let created = self.create(create, |claim| {
            claim.set_fate(fate);
            claim.set_guard(guard);
            if token.is_some() {
                claim.annex_mut().marks.token = token;
            }
        })?;
        if let (Fate::Lingers(delay_ms), true) = (fate, self.is_at_least(ClusterVersion::V2)) {
            self.tree.restore.longest_delay_ms = self.tree.restore.longest_delay_ms.max(delay_ms);
        }
        Ok(self.share(created))
    }

    pub fn check_discipline(&self, path: &Path, wanted: Discipline) -> Result<(), Error> {
        let Some(node) = self.view().find(path)? else { return Ok(()) };
        wanted.check(path, node)?;
        self.check_all_in_line(path, node)
    }

    /// A lock's path stands for its exclusive holder, and a claim's own path for that claim.
    pub fn check_holds(&self, path: Path, token: FencingToken) -> Result<(), Error> {
        let holder = self.view().find(&path)?.and_then(|node| match node.owner() {
            Some(_) => {
                let (lock, name) = path.split()?;
                self.tree.get(lock)?.line().admits(name).then_some(node)
            }
            None => {
                node.line().first().filter(|(name, _)| Mode::of(name) != Mode::Read).map(|(_, claim)| claim)
            }
        });
        match holder {
            Some(claim) if claim.token() == token && claim.owner().is_some() => Ok(()),
            _ => Err(Error::Fenced { path, token: token.0 }),
        }
    }

    pub fn ask(&mut self, path: &Path, note: Data) -> Result<(), Error> {
        if self.tree.get(path.as_str()).is_none() {
            return Ok(());
        }
        let owner = self.view().access(path, Permissions::WRITE)?.owner();
        if !note.is_null() && owner.is_some_and(|owner| !self.tree.is_in_a_hold(owner, path)) {
            return self.set_data(path, note, None, |_| ()).map(drop);
        }
        self.prepare_change();
        self.tree.update(path, EventKind::Marked, self.events, |claim| claim.annex_mut().marks.asked = true);
        Ok(())
    }

    pub fn agree(&mut self, path: Path, terms: u32, idle: bool) -> Result<(), Error> {
        let present = self.view().access(&path, Permissions::CREATE)?.marks().terms;
        if present != terms {
            if present != 0 && !idle {
                return Err(Error::Disagreement { path, present, asked: terms });
            }
            self.prepare_change();
            self.tree.get_mut(path.as_str()).annex_mut().marks.terms = terms;
        }
        self.guard_if_protected(&path);
        Ok(())
    }
}

impl Node {
    /// How long the claim at `name` stays when its session expires now.
    pub(crate) fn delay_of(&self, name: &str) -> Option<u64> {
        let Fate::Lingers(delay_ms) = self.child(name)?.marks().fate else { return None };
        self.line().admits(name).then_some(delay_ms)
    }
}
