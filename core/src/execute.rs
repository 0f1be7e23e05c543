//! Runs the steps of a transaction: the rules of the tree, in ZooKeeper's order of precedence.

use smallvec::SmallVec;

use crate::holds::Held;
use crate::quota::{self, Usage};
use crate::session::Sessions;
use crate::tree::Tree;
use crate::{
    Acl, Caller, ClusterVersion, Condition, Create, Data, Effect, Error, Event, EventKind, Failed, Fate,
    Guard, Lifetime, Node, Path, Permissions, SessionId, Stat, Step, Target, Version, View, Zxid, guard,
    limits,
};

pub(crate) struct Execution<'a> {
    pub tree: &'a mut Tree,
    pub sessions: &'a Sessions,
    pub events: &'a mut Vec<Event>,
    pub caller: &'a Caller,
    pub session: Option<SessionId>,
    pub zxid: Zxid,
    pub time: i64,
    /// What the steps have added to the request's hold.
    pub held: SmallVec<Held, 1>,
    pub rollback: Rollback,
    pub spent: Spent,
}

/// What the steps have used of a transaction's limits.
#[derive(Default)]
pub(crate) struct Spent {
    pub quota_nodes: usize,
    descendants: usize,
}

/// A step checks all it needs before it changes anything, so the last one needs no copy to go back
/// to. That keeps the common writes free of copying.
#[derive(Default)]
pub(crate) struct Rollback {
    may_still_fail: bool,
    saved: Option<Tree>,
}

impl Execution<'_> {
    pub fn run(&mut self, steps: impl ExactSizeIterator<Item = Step>) -> Result<SmallVec<Effect, 1>, Failed> {
        let (count, events_before) = (steps.len(), self.events.len());
        let mut effects = SmallVec::with_capacity(count);
        for (index, step) in steps.enumerate() {
            self.rollback.may_still_fail = index + 1 < count;
            let changes = if step.grows() { self.events.len() - events_before } else { 0 };
            let room = Error::check_room("changes in a transaction", changes, limits::TRANSACTION_CHANGES);
            match room.and_then(|()| self.step(step)) {
                Ok(effect) => effects.push(effect),
                Err(error) => {
                    if let Some(saved) = self.rollback.saved.take() {
                        *self.tree = saved;
                    }
                    self.events.truncate(events_before);
                    return Err(Failed { step: index, error });
                }
            }
        }
        self.rollback.saved = None;
        self.show_values_under_last_acl(events_before);
        Ok(effects)
    }

    /// A transaction that writes a value and then protects it must not show it to the node's earlier readers.
    fn show_values_under_last_acl(&mut self, first: usize) {
        let events = &mut self.events[first..];
        if events.iter().any(|event| event.kind == EventKind::AclChanged) {
            for event in events {
                // An earlier value must not become more public either.
                if let Some(node) = self.tree.get(event.path.as_str())
                    && matches!(event.kind, EventKind::Created | EventKind::DataChanged)
                    && (event.acl.is_open() || node.data == event.data)
                {
                    event.acl = node.acl.clone();
                }
            }
        }
    }

    fn step(&mut self, step: Step) -> Result<Effect, Error> {
        match step {
            Step::Check { path, version } => check_version(&path, self.view().read(&path)?.version, version)?,
            Step::CheckAbsent { path } if self.view().find(&path)?.is_some() => {
                return Err(Error::NodeExists(path));
            }
            Step::CheckBlank { path }
                if self.view().find(&path)?.is_some_and(|node| !node.data.is_null()) =>
            {
                return Err(Error::BadVersion { path, expected: 0 });
            }
            Step::CheckAbsent { .. } | Step::CheckBlank { .. } => {}
            Step::CheckAccess { path, needed } => {
                self.tree
                    .get(path.as_str())
                    .map_or(Ok(()), |node| node.acl.require(self.caller, needed, &path))?;
            }
            Step::CheckHolds { path, token } => self.check_holds(path, token)?,
            Step::CheckDiscipline { path, wanted } => self.check_discipline(&path, wanted)?,
            Step::Fail(error) => return Err(error),
            Step::If { all, then, otherwise } => {
                return self.branch(if Condition::all_hold(&all, self.view())? { then } else { otherwise });
            }

            Step::Create(create) => {
                self.check_family(&create)?;
                return self.create(create, |_| ());
            }
            Step::CreateFated(create, fate) => return self.create_fated(create, fate),
            Step::Keep { path, acl } => self.keep(path, acl)?,
            Step::Protect { path, acl } => self.protect(&path, acl),
            Step::EnsureFolder { path, acl } => self.ensure_folder(&path, &acl)?,
            Step::SetDetails { path, next_sequence, revision, guard } => {
                return self.set_details(path, next_sequence, revision, guard);
            }
            Step::Ensure { path, lifetime, acl } => self.ensure(&path, lifetime, &acl)?,
            Step::SetData { path, data, version } => return self.set_data(&path, data, version, |_| ()),
            Step::SetAcl { path, acl, version } => return self.set_acl(&path, acl, version),
            Step::Delete { path, version } => self.delete(&path, version)?,
            Step::DeleteTree { path, version } => self.delete_tree(&path, version)?,
            Step::Discard { path } if self.tree.get(path.as_str()).is_some() => self.delete(&path, None)?,
            Step::Discard { .. } => {}

            Step::SetFields { path, fields } => return self.set_fields(&path, &fields),
            Step::Count { path, arithmetic, acl } => return self.count(path, arithmetic, acl),

            Step::Revise { path, data, acl } => return self.revise(path, data, acl),
            Step::Revert { path, to } => return self.revert(path, to),
            Step::Propose { path, data, audience } => return self.propose(path, data, audience),
            Step::Promote { path } => return self.promote(path),
            Step::Erase { path } => self.erase(&path)?,

            Step::Hold(create) => return self.hold(create),
            Step::Join(join) => return self.join(join),
            Step::Ask { path, note } => self.ask(&path, note)?,
            Step::Agree { path, terms, idle } => {
                self.agree(path, terms, Condition::all_hold(&idle, self.view())?)?
            }
            Step::Take { parent, prefix, aside } => return self.take(&parent, &prefix, aside.as_deref()),
            Step::Borrow { parent, wanted, unfit } => return self.borrow(&parent, &wanted, &unfit),
            Step::Weigh { path, weight } => self.adjust_seat(&path, |seat| seat.weight = weight.max(1))?,
            Step::Report { path, load } => self.adjust_seat(&path, |seat| seat.reported = load)?,
        }
        Ok(Effect::None)
    }

    fn branch(&mut self, steps: Vec<Step>) -> Result<Effect, Error> {
        if steps.len() > 1 {
            self.expect_many_changes();
        }
        steps.into_iter().try_fold(Effect::None, |_, step| self.step(step))
    }

    pub fn is_at_least(&self, version: ClusterVersion) -> bool {
        self.tree.version >= version
    }

    pub fn view(&self) -> View<'_> {
        View { tree: self.tree, caller: self.caller, sessions: self.sessions }
    }

    /// Comes before every change to the tree.
    pub fn prepare_change(&mut self) {
        if self.rollback.may_still_fail && self.rollback.saved.is_none() {
            self.rollback.saved = Some(self.tree.clone());
        }
    }

    /// For a step that makes several changes, and may fail between them.
    pub fn expect_many_changes(&mut self) {
        self.rollback.may_still_fail = true;
    }

    pub fn create(&mut self, create: Create, adjust: impl FnOnce(&mut Node)) -> Result<Effect, Error> {
        let Create { target, data, acl, lifetime } = create;
        self.check_lifetime(lifetime)?;
        let parent_path = target.parent().ok_or(Error::NodeExists(Path::ROOT))?;
        let parent = self.view().access(&parent_path, Permissions::CREATE)?;
        let path = match target {
            Target::Exact(path) => path,
            Target::Sequential { prefix, .. } => {
                let sequence = parent.next_sequence();
                if sequence > limits::LAST_SEQUENCE {
                    return Err(Error::Limit(format!("{parent_path} has used up its sequence numbers")));
                }
                parent_path.join(&format!("{prefix}{sequence:010}"))?
            }
        };
        if parent.child(path.name()).is_some() {
            return Err(Error::NodeExists(path));
        }
        if !parent.may_have_children() {
            return Err(Error::NoChildrenForEphemerals(parent_path));
        }
        self.tree.check_quota(&path, &acl, Usage::of_one(&data))?;
        let mut node = Node::new(data, acl, lifetime, self.zxid, self.time);
        if let Some(subject) = quota::subject_of(&path) {
            self.spend_quota_node()?;
            self.require_whole_subtree(subject)?;
            node.set_quota_author(self.quota_author());
        }
        adjust(&mut node);
        self.prepare_change();
        Ok(Effect::Created { stat: self.tree.insert(&path, node, self.events), path })
    }

    fn create_fated(&mut self, create: Create, fate: Fate) -> Result<Effect, Error> {
        // Any member of a double barrier may have to remove its `ready` node.
        let guard = if fate == Fate::Escort { Permissions::NONE } else { guard::CONSUMERS };
        let guard = self.guard_for(&create.acl, guard);
        self.create(create, |node| {
            node.set_fate(fate);
            node.set_guard(guard);
        })
    }

    fn set_details(
        &mut self,
        path: Path,
        next_sequence: u64,
        revision: Option<Version>,
        guard: Option<Guard>,
    ) -> Result<Effect, Error> {
        // Whoever makes a node may describe it, whatever ACL they give it.
        let is_new = self.tree.has(&path, self.zxid);
        if !is_new {
            self.view().access(&path, Permissions::ADMIN)?;
        }
        if next_sequence > limits::LAST_SEQUENCE {
            return Err(Error::Limit(format!("{next_sequence} is past the last sequence number")));
        }
        self.prepare_change();
        let node = self.tree.get_mut(path.as_str());
        if next_sequence > node.next_sequence() {
            node.annex_mut().created = next_sequence;
        }
        if let Some(revision) = revision.filter(|_| is_new) {
            node.version = revision;
            node.annex_mut().history.get_or_insert_default();
        }
        match guard {
            Some(Guard::Folder) => node.set_guard(guard::FOLDER),
            Some(Guard::Recipe) if node.marks().guard == Permissions::NONE => node.set_guard(guard::OWNERS),
            _ => {}
        }
        Ok(if is_new { Effect::Created { stat: node.stat(), path } } else { Effect::None })
    }

    fn check_lifetime(&self, lifetime: Lifetime) -> Result<(), Error> {
        match lifetime {
            Lifetime::Ephemeral(owner) if Some(owner) != self.session => Err(Error::NoSession),
            Lifetime::Ephemeral(owner) => {
                let owned = self.tree.estates.get(&owner).map_or(0, |estate| estate.ephemerals.len());
                Error::check_room("ephemeral nodes in a session", owned, limits::EPHEMERALS_PER_SESSION)
            }
            Lifetime::Ttl(ms) if !(1..=limits::TTL_MS).contains(&ms) => {
                Err(Error::BadArgument(format!("a TTL or a delay is from 1 to {} ms", limits::TTL_MS)))
            }
            _ => Ok(()),
        }
    }

    pub fn ensure(&mut self, path: &Path, lifetime: Lifetime, acl: &Acl) -> Result<(), Error> {
        let missing: Vec<_> = path.upwards().take_while(|path| self.tree.get(path).is_none()).collect();
        // Only recipes ask for containers.
        let is_for_recipe = lifetime == Lifetime::Container;
        if is_for_recipe && missing.is_empty() {
            self.guard_if_protected(path);
        }
        for path in missing.into_iter().rev() {
            self.expect_many_changes();
            let (path, acl) = (Path::parse(path)?, acl.clone());
            if is_for_recipe {
                self.create_guarded(path, Data::NULL, acl, lifetime)?;
            } else {
                self.create(Create { target: Target::Exact(path), data: Data::NULL, acl, lifetime }, |_| ())?;
            }
        }
        Ok(())
    }

    pub fn set_data(
        &mut self,
        path: &Path,
        data: Data,
        version: Option<Version>,
        adjust: impl FnOnce(&mut Node),
    ) -> Result<Effect, Error> {
        self.view().access(path, Permissions::WRITE)?;
        self.write_data(path, data, version, adjust)
    }

    /// `set_data`, for a caller whose permission has been checked.
    pub fn write_data(
        &mut self,
        path: &Path,
        data: Data,
        version: Option<Version>,
        adjust: impl FnOnce(&mut Node),
    ) -> Result<Effect, Error> {
        let node = self.tree.get(path.as_str()).ok_or_else(|| Error::NoNode(path.clone()))?;
        self.tree.check_quota(path, &node.acl, Usage::of_replacing(&node.data, &data))?;
        check_version(path, node.version, version)?;
        let gives_parent_a_value = node.is_implicit_parent() && !data.is_null();
        let author = self.authorize_quota_change(path)?;
        self.prepare_change();
        if gives_parent_a_value && self.is_at_least(ClusterVersion::V2) {
            self.tree.make_persistent(path);
        }
        let (zxid, time) = (self.zxid, self.time);
        Ok(Effect::Changed(self.tree.update(path, EventKind::DataChanged, self.events, |node| {
            let earlier = node.history().and_then(|_| node.revision());
            if let Some(earlier) = earlier {
                node.annex_mut().history.get_or_insert_default().push(earlier);
            }
            if let Some(annex) = &mut node.annex {
                annex.trial = None;
            }
            node.set_quota_author(author);
            adjust(node);
            node.data = data;
            (node.version, node.mzxid, node.mtime) = (node.version.next(), zxid, time);
        })))
    }

    pub fn set_acl(&mut self, path: &Path, acl: Acl, version: Option<Version>) -> Result<Effect, Error> {
        let node = self.view().access(path, Permissions::ADMIN)?;
        check_version(path, node.aversion, version)?;
        let protects_parent = node.is_implicit_parent() && !acl.is_open();
        self.require_quota_subject(path)?;
        self.prepare_change();
        if protects_parent && self.is_at_least(ClusterVersion::V2) {
            self.tree.make_persistent(path);
        }
        Ok(Effect::Changed(self.write_acl(path, acl)))
    }

    /// The change that `set_acl` makes, for a caller that has checked and prepared it.
    pub fn write_acl(&mut self, path: &Path, acl: Acl) -> Stat {
        self.pass_acl_to_folders(path, &acl);
        self.tree.update(path, EventKind::AclChanged, self.events, |node| {
            (node.acl, node.aversion) = (acl, node.aversion.next());
        })
    }

    fn deletable(&self, path: &Path, version: Option<Version>) -> Result<&Node, Error> {
        let parent = path.parent().filter(|_| ![Path::ZOOKEEPER, Path::CONFIG, Path::QUOTAS].contains(path));
        let parent = parent.ok_or_else(|| Error::BadArgument(format!("{path} cannot be deleted")))?;
        let no_node = || Error::NoNode(path.clone());
        let parent_node = self.tree.get(parent.as_str()).ok_or_else(no_node)?;
        parent_node.acl.require(self.caller, Permissions::DELETE, &parent)?;
        let node = parent_node.child(path.name()).ok_or_else(no_node)?;
        self.check_guard(path, node)?;
        self.require_quota_subject(path)?;
        check_version(path, node.version, version)?;
        Ok(node)
    }

    pub fn delete(&mut self, path: &Path, version: Option<Version>) -> Result<(), Error> {
        if self.deletable(path, version)?.child_count() > 0 {
            return Err(Error::NotEmpty(path.clone()));
        }
        self.prepare_change();
        self.note_release_of_stand_in(path);
        self.tree.remove(path, self.zxid, self.events);
        Ok(())
    }

    /// It needs what a client would need to do the same node by node: READ and DELETE on each parent.
    fn delete_tree(&mut self, path: &Path, version: Option<Version>) -> Result<(), Error> {
        let mut doomed = vec![path.clone()];
        if self.deletable(path, version)?.child_count() > 0 {
            let room = limits::TRANSACTION_DESCENDANTS - self.spent.descendants;
            doomed.extend(self.view().walk(path, "")?.map(|(path, _)| path).take(room + 1));
            self.spent.descendants += doomed.len() - 1;
            if self.spent.descendants > limits::TRANSACTION_DESCENDANTS {
                return Err(Error::Limit(format!(
                    "one write deletes at most {} descendants: delete {path} in parts",
                    limits::TRANSACTION_DESCENDANTS
                )));
            }
            self.expect_many_changes();
        }
        doomed.iter().rev().try_for_each(|path| match self.delete(path, None) {
            Err(Error::NotEmpty(path)) => Err(Error::NoAuth { path, needed: Permissions::READ }),
            // An escort has gone by itself.
            Err(Error::NoNode(_)) => Ok(()),
            other => other,
        })
    }
}

fn check_version(path: &Path, actual: Version, expected: Option<Version>) -> Result<(), Error> {
    match expected {
        Some(expected) if expected != actual => {
            Err(Error::BadVersion { path: path.clone(), expected: expected.0 })
        }
        _ => Ok(()),
    }
}
