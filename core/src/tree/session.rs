//! A session, and the results that make its retries take effect once.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::Duration;

use super::outcome::{Committed, Effect, Outcome};
use crate::types::{ClusterVersion, Error, Password, RequestId, SessionId, limits};

/// A result that keeps a node's data counts as more steps.
const BYTES_PER_STEP: usize = 1024;

pub(crate) type Sessions = imbl::OrdMap<SessionId, triomphe::Arc<Session>>;

#[derive(Clone, Debug)]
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

#[derive(Clone, Debug, Default)]
pub(crate) struct Results {
    /// No id below this is ever applied.
    pub floor: RequestId,
    /// In order of id.
    pub kept: VecDeque<(RequestId, Outcome)>,
    pub steps: usize,
    pub bytes: usize,
}

/// About how much a result takes. Members must agree on it, so it does not follow the types in memory.
fn bytes(outcome: &Outcome) -> usize {
    const RESULT: usize = 192;
    const FURTHER_EFFECT: usize = 128;
    let quoted = |effect: &Effect| match effect {
        Effect::Created { path, .. } => path.as_str().len(),
        Effect::Selected { path, data, .. } => path.as_str().len() + data.bytes().len(),
        _ => 0,
    };
    RESULT
        + match outcome {
            Ok(Committed { effects, .. }) if effects.len() <= 1 => effects.iter().map(quoted).sum::<usize>(),
            Ok(Committed { effects, .. }) => {
                effects.iter().map(|effect| FURTHER_EFFECT + quoted(effect)).sum()
            }
            Err(failed) => failed.error.quoted_len(),
        }
}

fn steps(outcome: &Outcome) -> usize {
    let weight = |effect: &Effect| match effect {
        Effect::Selected { data, .. } => 1 + data.bytes().len() / BYTES_PER_STEP,
        _ => 1,
    };
    outcome.as_ref().map_or(1, |committed| committed.effects.iter().map(weight).sum())
}

impl Results {
    pub fn new(floor: RequestId, kept: VecDeque<(RequestId, Outcome)>) -> Self {
        let sum = |measure: fn(&Outcome) -> usize| kept.iter().map(|(_, outcome)| measure(outcome)).sum();
        Self { floor, steps: sum(steps), bytes: sum(bytes), kept }
    }

    /// The answer to a request that must not be applied again.
    pub fn recall(&self, id: RequestId) -> Option<Outcome> {
        if id < self.floor {
            return Some(Err(Error::Forgotten.into()));
        }
        self.position(id).ok().map(|index| self.kept[index].1.clone())
    }

    /// The first result of an id stands.
    pub fn record(&mut self, id: RequestId, outcome: Outcome, version: ClusterVersion) {
        if let (Err(index), true) = (self.position(id), id >= self.floor) {
            self.steps += steps(&outcome);
            self.bytes += bytes(&outcome);
            if self.kept.len() == self.kept.capacity() {
                // Doubling would leave half of a full table unused.
                self.kept.reserve_exact(1 + self.kept.len() / 4);
            }
            self.kept.insert(index, (id, outcome));
        }
        self.trim(version);
    }

    /// Forgets the oldest, until the rest are within the limits.
    pub fn trim(&mut self, version: ClusterVersion) {
        while self.is_too_much(version) {
            self.forget_below(RequestId(self.kept[0].0.0 + 1));
        }
    }

    /// For when all sessions together keep too much.
    pub fn trim_to_share(&mut self) {
        while self.bytes > limits::RESULT_BYTES_WHEN_SHORT && self.kept.len() > 1 {
            self.forget_below(RequestId(self.kept[0].0.0 + 1));
        }
    }

    pub fn is_too_much(&self, version: ClusterVersion) -> bool {
        self.kept.len() > limits::RESULTS_PER_SESSION
            || self.steps > limits::RESULT_STEPS_PER_SESSION
            || (version >= ClusterVersion::V2 && self.bytes > limits::RESULT_BYTES_PER_SESSION)
    }

    pub fn forget_below(&mut self, floor: RequestId) {
        self.floor = self.floor.max(floor);
        while let Some((_, outcome)) = self.kept.pop_front_if(|(id, _)| *id < floor) {
            self.steps -= steps(&outcome);
            self.bytes -= bytes(&outcome);
        }
        if self.kept.capacity() > 4 * self.kept.len() + 16 {
            self.kept.shrink_to(2 * self.kept.len());
        }
    }

    fn position(&self, id: RequestId) -> Result<usize, usize> {
        match self.kept.back() {
            Some((last, _)) if id <= *last => self.kept.binary_search_by_key(&id, |(id, _)| *id),
            _ => Err(self.kept.len()),
        }
    }
}
