//! A session, and the results that make its retries take effect once.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Effect, Error, Outcome, Password, RequestId, SessionId, limits};

/// A result that keeps a node's data counts as more steps.
const BYTES_PER_STEP: usize = 1024;

pub(crate) type Sessions = imbl::OrdMap<SessionId, triomphe::Arc<Session>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session {
    pub password: Password,
    pub timeout: Duration,
    /// The epoch of the one attachment that may act for it.
    pub epoch: u64,
    /// Where that attachment came from.
    pub address: Option<IpAddr>,
    /// Silence that leaders have logged, which counts towards the timeout under the next leader.
    pub silence: Duration,
    pub(crate) results: Results,
}

impl Session {
    /// The highest id that has a result.
    pub fn newest_request(&self) -> RequestId {
        self.results.kept.back().map_or(RequestId(0), |(id, _)| *id)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Results {
    /// No id below this is ever applied.
    floor: RequestId,
    /// In order of id.
    kept: VecDeque<(RequestId, Outcome)>,
    steps: usize,
}

fn steps(outcome: &Outcome) -> usize {
    let weight = |effect: &Effect| match effect {
        Effect::Borrowed { data, .. } => 1 + data.bytes().len() / BYTES_PER_STEP,
        _ => 1,
    };
    outcome.as_ref().map_or(1, |committed| committed.effects.iter().map(weight).sum())
}

impl Results {
    /// The answer to a request that must not be applied again.
    pub fn recall(&self, id: RequestId) -> Option<Outcome> {
        if id < self.floor {
            return Some(Err(Error::Forgotten.into()));
        }
        self.position(id).ok().map(|index| self.kept[index].1.clone())
    }

    /// The first result of an id stands.
    pub fn record(&mut self, id: RequestId, outcome: Outcome) {
        if let (Err(index), true) = (self.position(id), id >= self.floor) {
            self.steps += steps(&outcome);
            self.kept.insert(index, (id, outcome));
        }
        while self.kept.len() > limits::RESULTS_PER_SESSION || self.steps > limits::RESULT_STEPS_PER_SESSION {
            self.forget_below(RequestId(self.kept[0].0.0 + 1));
        }
    }

    pub fn forget_below(&mut self, floor: RequestId) {
        self.floor = self.floor.max(floor);
        while let Some((_, outcome)) = self.kept.pop_front_if(|(id, _)| *id < floor) {
            self.steps -= steps(&outcome);
        }
    }

    fn position(&self, id: RequestId) -> Result<usize, usize> {
        match self.kept.back() {
            Some((last, _)) if id <= *last => self.kept.binary_search_by_key(&id, |(id, _)| *id),
            _ => Err(self.kept.len()),
        }
    }
}
