//! Cluster versions. All members apply a command by the same rules, so a new command, or a new meaning of an
//! old one, begins only when the log raises the version.

use super::command::{Command, WaitChange};
use super::state_machine::State;
use super::step::Step;
use crate::recipes::{Arithmetic, BalancerStep, ConfigStep, CounterStep, LockStep, RegistryStep, StatusStep};
use crate::tree::{Lifetime, Node, NodeKind, TakenItems};
use crate::types::{Acl, Caller, ClusterVersion, Data, Error, Path, SessionId};

impl State {
    /// The state of a member that has applied nothing. Members of every version begin from this one.
    pub fn unfounded() -> Self {
        let mut state = Self::default();
        state.tree.version = ClusterVersion::V1;
        state
    }

    /// Begins the rules of a later version, and brings the state in line with them.
    pub fn upgrade(&mut self, to: ClusterVersion) {
        if self.version() < ClusterVersion::V2 && to >= ClusterVersion::V2 {
            self.tree.version = ClusterVersion::V2;
            self.trim_results();
            self.keep_values_on_containers();
            self.note_lock_delays();
        }
    }

    fn trim_results(&mut self) {
        let version = self.version();
        let too_large = self.sessions().filter(|(_, session)| session.results.is_too_much(version));
        for id in too_large.map(|(id, _)| id).collect::<Vec<SessionId>>() {
            self.change_results(id, |results| results.trim(version));
        }
    }

    /// Version 1 left a config or a counter as a container, if its node began as one.
    fn keep_values_on_containers(&mut self) {
        let has_value = |(_, node): &(Path, &Node)| {
            node.lifetime() == Lifetime::Container
                && (node.keeps_history()
                    || (node.version.0 != 0 && node.data.bytes().len() == size_of::<i64>()))
        };
        let server = Caller::SERVER;
        let nodes = self.view(&server).walk(&Path::ROOT, "").into_iter().flatten();
        for path in nodes.filter(has_value).map(|(path, _)| path).collect::<Vec<_>>() {
            self.tree.make_persistent(&path);
        }
    }

    fn note_lock_delays(&mut self) {
        let claims = self.tree.resources.values().flat_map(|resources| resources.ephemerals.keys());
        let delays = claims.filter_map(|path| match self.tree.get(path.as_str())?.kind() {
            NodeKind::LockDelay(delay_ms) => Some(delay_ms),
            _ => None,
        });
        self.tree.restore.longest_delay_ms = delays.max().unwrap_or(0);
    }
}

impl Command {
    /// The command in the best form that every member of a cluster of that version can apply.
    pub fn as_of(mut self, version: ClusterVersion) -> Result<Self, Error> {
        if version >= ClusterVersion::V2 {
            self.write_mut().into_iter().flat_map(|write| &mut write.steps).for_each(Step::decode_instances);
            return Ok(self);
        }
        match &mut self {
            Self::ChangeWait { by, hold, change: WaitChange::Withdraw, .. } => {
                return Ok(Self::unnumbered_release(*by, *hold, TakenItems::Return));
            }
            Self::Acquire { .. } | Self::ChangeWait { .. } => return Err(too_new()),
            Self::Write(write) | Self::Exchange { write, .. } => to_first_version(&mut write.steps)?,
            _ => {}
        }
        Ok(self)
    }
}

fn to_first_version(steps: &mut [Step]) -> Result<(), Error> {
    for step in steps {
        let ensure = |path: &Path, lifetime, acl: &Acl| Step::Ensure {
            path: path.clone(),
            lifetime,
            acl: acl.clone(),
        };
        let set_fields = |path: &Path, json: &[u8]| {
            Ok::<Step, Error>(
                RegistryStep::SetFields { path: path.clone(), fields: Data::new(Some(json))? }.into(),
            )
        };
        match step {
            Step::Keep { path, acl } => *step = ensure(path, Lifetime::Persistent, acl),
            // The recipe's next step would create the node in any case.
            Step::Protect { path, acl } | Step::EnsureFolder { path, acl } => {
                *step = ensure(path, Lifetime::Container, acl);
            }
            Step::Counter(CounterStep::Change { arithmetic, .. })
                if let Arithmetic::Reserve(count) = *arithmetic =>
            {
                *arithmetic = Arithmetic::Add(count.into());
            }
            Step::Status(StatusStep::Drain { path, .. }) => {
                *step = set_fields(path, br#"{"enabled":false}"#)?
            }
            Step::Status(StatusStep::Undrain { path }) => *step = set_fields(path, br#"{"enabled":true}"#)?,
            Step::Status(StatusStep::ForgetDrain { .. }) => {
                *step = Step::If { all: Vec::new(), then: Vec::new(), otherwise: Vec::new() };
            }
            Step::Status(StatusStep::SetHealth { .. }) | Step::Balancer(BalancerStep::PickInZone { .. }) => {
                return Err(too_new());
            }
            Step::If { then, otherwise, .. } => to_first_version(then).and(to_first_version(otherwise))?,
            Step::SetDetails { .. } | Step::CreateOfKind(_, NodeKind::TakenItem) => return Err(too_new()),
            Step::Config(ConfigStep::SetMessage { .. } | ConfigStep::SetSchema { .. }) => {
                return Err(too_new());
            }
            Step::Lock(LockStep::Downgrade { .. }) => return Err(too_new()),
            // A member of version 1 could not decode these errors.
            Step::Fail(Error::BadValue(why)) => *step = Step::Fail(Error::BadArgument(std::mem::take(why))),
            Step::Fail(Error::MixedLocks(_) | Error::Superseded | Error::SchemaRace(_)) => {
                return Err(too_new());
            }
            // These two fail where they would have more to do.
            Step::DeletePart { path, version } => {
                *step = Step::DeleteTree { path: path.clone(), version: *version };
            }
            Step::CreateHeldWhenAbsent(create) => *step = Step::CreateHeld(create.clone()),
            _ => {}
        }
    }
    Ok(())
}

fn too_new() -> Error {
    Error::Limit("this needs cluster version 2: upgrade every member first".into())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::*;

    fn write(state: &mut State, by: Attachment, request: u64, steps: Vec<Step>) -> Result<Committed, Error> {
        let caller = Caller::default().into();
        let request = Some(RequestId(request));
        let write =
            Write { caller, by: Some(by), request, answered_below: RequestId(0), steps: steps.into() };
        Ok(state.apply(Command::Write(write), 0, &mut Changes::default())?)
    }

    #[test]
    fn no_error_of_version_2_is_logged_before_it() {
        let logged = |error| {
            let mut steps = [Step::Fail(error)];
            super::to_first_version(&mut steps).map(|()| steps)
        };
        assert_eq!(logged(Error::BadValue("why".into())), Ok([Step::Fail(Error::BadArgument("why".into()))]));
        for error in [Error::MixedLocks(Path::ROOT), Error::Superseded, Error::SchemaRace(Path::ROOT)] {
            assert_eq!(logged(error), Err(super::too_new()));
        }
    }

    fn first_version() -> (State, Attachment) {
        let mut state = State::unfounded();
        let open =
            Command::OpenSession { password: Password([0; 16]), timeout: Duration::ZERO, address: None };
        let session = SessionId(state.apply(open, 0, &mut Changes::default()).unwrap().zxid.0);
        (state, Attachment { session, epoch: 0 })
    }

    #[test]
    fn results_with_long_paths_are_bounded_in_bytes_from_version_2() {
        let (mut state, by) = first_version();
        let path = Path::parse(&format!("/{}", "p".repeat(4000))).unwrap();
        let target = Target::Exact(path.clone());
        let create =
            Step::Create(Create { target, data: Data::NULL, acl: Acl::OPEN, lifetime: Lifetime::Persistent });
        let steps: Vec<_> =
            [create, Step::Delete { path, version: None }].into_iter().cycle().take(2000).collect();
        let kept = |state: &State| state.session(by.session).unwrap().results.kept.len();
        (1..=20).for_each(|request| drop(write(&mut state, by, request, steps.clone()).unwrap()));
        assert_eq!(kept(&state), 20);
        state.upgrade(ClusterVersion::V2);
        let bounded = kept(&state);
        assert!(bounded > 0 && bounded * 1000 * 4000 <= limits::RESULT_BYTES_PER_SESSION);
        write(&mut state, by, 21, steps.clone()).unwrap();
        assert_eq!((kept(&state), write(&mut state, by, 1, steps)), (bounded, Err(Error::Forgotten)));
    }

    #[test]
    fn a_counter_that_version_1_left_on_a_container_is_kept() {
        let (mut state, by) = first_version();
        let path = Path::parse("/ids").unwrap();
        let parent = Step::Ensure { path: path.clone(), lifetime: Lifetime::Container, acl: Acl::OPEN };
        let count =
            CounterStep::Change { path: path.clone(), arithmetic: Arithmetic::Add(1), acl: Acl::OPEN }.into();
        write(&mut state, by, 1, vec![parent, count]).unwrap();
        assert_eq!(state.tree.get("/ids").unwrap().lifetime(), Lifetime::Container);
        state.upgrade(ClusterVersion::V2);
        assert_eq!(
            (state.tree.get("/ids").unwrap().lifetime(), state.tree.empty_containers.len()),
            (Lifetime::Persistent, 0)
        );
    }
}
