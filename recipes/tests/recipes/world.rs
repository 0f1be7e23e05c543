//! A state machine, sessions, and the requests that they have made.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use latchd_core::*;
use latchd_recipes::claim::{ClaimOptions, Owner};
use latchd_recipes::{Plan, Recipe, Verdict};
use rand::rngs::StdRng;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};

pub const SESSIONS: usize = 4;
pub const STEPS: usize = 120;
const SEEDS: u64 = 25;

type Evaluate<G> = Box<dyn Fn(TreeView<'_>, &Hold) -> Result<Verdict<G>, Error>>;

pub struct Request<G> {
    pub session: usize,
    pub verdict: Option<Verdict<G>>,
    by: Attachment,
    evaluate: Evaluate<G>,
    rejoin: Option<Plan>,
}

pub struct World<G> {
    pub state: State,
    pub time: i64,
    /// Those that still hold or wait, by request id.
    pub live: BTreeMap<u64, Request<G>>,
    pub random: StdRng,
    sessions: Vec<Attachment>,
    sent: Vec<Command>,
    last_id: u64,
}

pub fn path(text: &str) -> Path {
    Path::parse(text).unwrap()
}

pub fn data(text: impl ToString) -> Data {
    Data::new(Some(text.to_string().as_bytes())).unwrap()
}

pub fn claim(owner: u128) -> ClaimOptions {
    ClaimOptions { owner: Owner::fresh(owner), label: Data::NULL, acl: Acl::OPEN, delay_ms: 0 }
}

/// Runs a property once for each seed.
pub fn for_seeds<G: PartialEq + Debug + 'static>(property: impl Fn(&mut World<G>)) {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        property(&mut World::new(seed));
    }
}

impl<G: PartialEq + Debug + 'static> World<G> {
    pub fn new(seed: u64) -> Self {
        let (state, live, sessions, sent) = Default::default();
        let mut world =
            Self { state, time: 0, live, random: StdRng::seed_from_u64(seed), sessions, sent, last_id: 0 };
        world.sessions = (0..SESSIONS).map(|_| world.open_session()).collect();
        world
    }

    pub fn view(&self) -> TreeView<'_> {
        static SERVER: Caller = Caller::SERVER;
        self.state.view(&SERVER)
    }

    pub fn next_id(&self) -> u64 {
        self.last_id + 1
    }

    pub fn any_session(&mut self) -> usize {
        self.random.random_range(0..SESSIONS)
    }

    pub fn any_request(&mut self) -> Option<u64> {
        self.live.keys().copied().choose(&mut self.random)
    }

    pub fn write(&mut self, session: usize, steps: Plan) -> Result<Committed, Error> {
        self.last_id += 1;
        let write = Command::Write(write(self.sessions[session], Some(RequestId(self.last_id)), steps));
        let write = write.as_of(self.state.version())?;
        self.sent.push(write.clone());
        let outcome = self.apply(write);
        self.settle();
        outcome
    }

    pub fn request<R: Recipe>(
        &mut self,
        session: usize,
        recipe: R,
        convert: fn(R::Grant) -> G,
    ) -> Result<u64, Error> {
        let plan = recipe.plan();
        let id = self.write(session, plan.clone())?.hold.unwrap().0;
        let rejoin = recipe.rejoins().then_some(plan);
        let evaluate = Box::new(move |view: TreeView<'_>, hold: &Hold| {
            assert!(recipe.made(hold), "{hold:?}");
            Ok(recipe.evaluate(view, hold)?.map(convert))
        });
        self.live
            .insert(id, Request { session, verdict: None, by: self.sessions[session], evaluate, rejoin });
        self.settle();
        Ok(id)
    }

    pub fn release(&mut self, session: usize, id: u64, taken: TakenItems) -> Result<(), Error> {
        self.last_id += 1;
        let (by, request) = (self.sessions[session], Some(RequestId(self.last_id)));
        let release = Command::Release { by, request, answered_below: RequestId(0), hold: HoldId(id), taken };
        self.sent.push(release.clone());
        let outcome = self.apply(release);
        self.settle();
        outcome.map(drop)
    }

    /// Gives the requests that went with it. The slot gets a new session.
    pub fn expire(&mut self, session: usize) -> Vec<u64> {
        let ended =
            self.live.iter().filter(|(_, request)| request.session == session).map(|(id, _)| *id).collect();
        self.apply(Command::ExpireSession(self.sessions[session].session)).unwrap();
        self.sessions[session] = self.open_session();
        self.settle();
        ended
    }

    /// Lets time pass, and does what a leader then would.
    pub fn pass(&mut self, milliseconds: i64) {
        self.time += milliseconds;
        let due = self.state.overdue(self.time).chain(self.state.empty_containers());
        for reap in due
            .map(|(path, last_change)| Command::Reap { path: path.clone(), last_change })
            .collect::<Vec<_>>()
        {
            drop(self.apply(reap));
        }
        self.settle();
    }

    /// A cancel or a release, an expiry, a late copy of an earlier request, or a restart from a snapshot.
    /// It gives the requests that it ended.
    pub fn disturb(&mut self) -> Vec<u64> {
        match (self.random.random_range(0..10), self.any_request()) {
            (0..6, Some(id)) => {
                self.release(self.live[&id].session, id, TakenItems::Return).unwrap();
                return vec![id];
            }
            (6, _) => {
                let session = self.any_session();
                return self.expire(session);
            }
            (7, _) => self.restart(),
            _ => {
                let before = self.state.zxid();
                self.sent.iter().choose(&mut self.random).cloned().map(|copy| self.apply(copy));
                assert_eq!(self.state.zxid(), before, "a retry took effect again");
            }
        }
        self.pass(0);
        Vec::new()
    }

    pub fn grant(&self, id: u64) -> Option<&G> {
        let Some(Verdict::Granted(grant)) = &self.live.get(&id)?.verdict else { return None };
        Some(grant)
    }

    pub fn granted(&self) -> Vec<u64> {
        self.live.keys().copied().filter(|id| self.grant(*id).is_some()).collect()
    }

    /// Ends every session, and checks that only what a new tree has is left.
    pub fn assert_nothing_is_left(&mut self) {
        (0..SESSIONS).for_each(|session| drop(self.expire(session)));
        (0..4).for_each(|_| self.pass(1_000_000));
        let new = State::default();
        assert_eq!(
            (self.state.node_count(), self.state.tree_bytes() - self.state.session_bytes()),
            (new.node_count(), new.tree_bytes())
        );
    }

    pub fn restart(&mut self) {
        let mut loader = Loader::default();
        let copy = |record: StoredRecord| {
            loader.push(postcard::from_bytes(&postcard::to_stdvec(&record).unwrap()).unwrap())
        };
        self.state.write_records(copy).unwrap();
        self.state = loader.finish();
    }

    fn apply(&mut self, command: Command) -> Result<Committed, Error> {
        Ok(self.state.apply(command, self.time, &mut Changes::default())?)
    }

    fn open_session(&mut self) -> Attachment {
        let open = Command::OpenSession {
            password: Password([0; 16]),
            timeout: Duration::from_secs(1),
            address: None,
        };
        Attachment { session: SessionId(self.apply(open).unwrap().zxid.0), epoch: 0 }
    }

    /// Looks at each request until nothing moves. Each exchange is sent twice, as two copies of a call would.
    fn settle(&mut self) {
        while let Some(exchange) =
            self.live.keys().copied().collect::<Vec<_>>().into_iter().find_map(|id| self.look(id))
        {
            self.apply(exchange.clone()).unwrap();
            self.apply(exchange).unwrap();
        }
    }

    fn look(&mut self, id: u64) -> Option<Command> {
        let request = &self.live[&id];
        let was_granted = matches!(request.verdict, Some(Verdict::Granted(_)));
        let hold = self.state.hold(request.by.session, HoldId(id)).ok();
        let verdict = match (hold.map(|hold| self.state.check_intact(hold).map(|()| hold)), &request.rejoin) {
            (Some(Ok(hold)), _) => (request.evaluate)(self.view(), hold).unwrap(),
            (Some(Err(_)), Some(plan)) if !was_granted => Verdict::Exchange(plan.to_vec()),
            _ => return self.live.remove(&id).and(None),
        };
        if was_granted {
            assert_eq!(
                request.verdict.as_ref(),
                Some(&verdict),
                "a call that resumes must get the same grant"
            );
        }
        if let Verdict::Exchange(steps) = verdict {
            return Some(Command::Exchange {
                write: write(request.by, None, steps.into()),
                hold: HoldId(id),
                since: hold?.zxid,
            });
        }
        self.live.get_mut(&id)?.verdict = Some(verdict);
        None
    }
}

pub fn write(by: Attachment, request: Option<RequestId>, steps: Plan) -> Write {
    Write { caller: Caller::default().into(), by: Some(by), request, answered_below: RequestId(0), steps }
}
