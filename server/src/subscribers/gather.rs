//! Asks every member about a config's subscribers, and answers the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use latchd_core::{Caller, State};
use latchd_proto::v1::{Rollout, Subscriber, SubscribersResponse};
use latchd_recipes::config;
use latchd_replica::Replica;
use prost::Message;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::messages::{Acknowledgement, Answer, Kind, Question, Row, Target};
use super::roll::{DETAIL_BYTES, LEAST_GRACE, Roll};
use crate::Context;
use crate::share::{LARGE, Share};

/// For one member's answer.
const PATIENCE: Duration = Duration::from_secs(2);
/// Each round holds an answer from every member.
const ROUNDS_AT_ONCE: usize = 16;
/// A wait asks again after an eighth of the time that it has taken, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const MOST_NAMED: usize = 1000;
const CLEAN_UP_EVERY: Duration = Duration::from_secs(5);

/// By member. One that did not answer has `None`.
type Answers = BTreeMap<u64, Option<Answer>>;

pub(crate) struct Subscribers {
    pub roll: Roll,
    replica: Replica,
    rounds: Semaphore,
}

impl Subscribers {
    /// It answers the other members until the server stops.
    pub fn start(context: &Context) -> Arc<Self> {
        let replica = context.replica.clone();
        let this = Arc::new(Self { roll: Roll::default(), replica, rounds: Semaphore::new(ROUNDS_AT_ONCE) });
        let (serving, share) = (this.clone(), context.processors.share());
        tokio::spawn(context.stopping.clone().run_until_cancelled_owned(async move {
            tokio::join!(biased; serving.follow_quorum(), serving.answer_all(share));
        }));
        this
    }

    /// A restart or a loss of the quorum cuts all subscribers off, and those may take a moment to be back.
    async fn follow_quorum(&self) {
        let is_in_use = |state: &State| {
            state.sessions().len() > 0 || state.view(&Caller::SERVER).read(&config::root()).is_ok()
        };
        let mut has_served = self.replica.read(|view| is_in_use(view.state()));
        loop {
            let link = self.replica.linked().await;
            if has_served {
                self.roll.be_unsure_for(LEAST_GRACE);
            }
            has_served = true;
            link.broken().await;
        }
    }

    async fn answer_all(self: &Arc<Self>, share: Share) {
        let mut questions = self.replica.questions();
        loop {
            let this = self.clone();
            match timeout(CLEAN_UP_EVERY, questions.recv()).await {
                Ok(None) => return,
                Ok(Some(question)) if question.answer.is_closed() => {}
                Ok(Some(question)) => {
                    if let Some(answer) = share.in_background(LARGE, move || this.answer(question.body)).await
                    {
                        drop(question.answer.send(answer.encode_to_vec().into()));
                    }
                }
                Err(_) if self.roll.has_departed() => {
                    share.in_background(LARGE, move || this.roll.forget_departed()).await;
                }
                Err(_) => {}
            }
        }
    }

    fn answer(&self, question: Bytes) -> Option<Answer> {
        let Question { name, kind } = Question::decode(question).ok()?;
        let path = config::path(&name).ok()?;
        self.roll.forget_departed();
        Some(match kind? {
            Kind::List(after) => self.roll.list(&path, after),
            // With no quorum, it cannot tell whether its subscribers have found another member.
            Kind::Progress(_) if self.replica.link().is_err() => return None,
            Kind::Progress(target) => self.roll.progress(&path, target),
            Kind::Acknowledge(answer) => {
                let done = self.roll.acknowledge(&path, &answer).then_some(answer.number);
                Answer { done: done.into_iter().collect(), ..Answer::default() }
            }
        })
    }

    /// `merge` runs on a background thread.
    async fn ask_all<T: Send + 'static>(
        &self,
        share: &Share,
        name: &str,
        kind: Kind,
        merge: fn(Answers) -> T,
    ) -> T {
        let _turn = self.rounds.acquire().await;
        let question = Question { name: name.to_owned(), kind: Some(kind) };
        let answers = self.replica.ask_all(question.encode_to_vec().into(), PATIENCE).await;
        let weight = answers.values().flatten().map(|answer| answer.len() / 64).sum();
        let decode = |(id, answer): (u64, Option<Bytes>)| (id, answer.and_then(|it| Answer::decode(it).ok()));
        share.in_background(weight, move || merge(answers.into_iter().map(decode).collect())).await
    }

    /// False if no member that answers has the subscriber.
    pub async fn acknowledge_anywhere(&self, share: &Share, name: &str, answer: Acknowledgement) -> bool {
        let is_taken = |answers: Answers| answers.values().flatten().any(|answer| !answer.done.is_empty());
        self.ask_all(share, name, Kind::Acknowledge(answer), is_taken).await
    }

    pub async fn list(&self, share: &Share, name: &str, after: u64) -> SubscribersResponse {
        self.ask_all(share, name, Kind::List(after), page).await
    }

    pub async fn wait(&self, share: &Share, name: &str, mut target: Target, wait: Duration) -> Rollout {
        let start = Instant::now();
        loop {
            let is_last = start.elapsed() >= wait;
            target.with_details |= is_last;
            let (rollout, is_final) =
                self.ask_all(share, name, Kind::Progress(target.clone()), rollout).await;
            if rollout.complete || is_last || (is_final && target.with_details) {
                return rollout;
            }
            target.with_details = is_final;
            let pause = (start.elapsed() / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            sleep(pause.min(wait.saturating_sub(start.elapsed()))).await;
        }
    }
}

/// Each subscriber once. Of one that has moved, the row that is connected counts.
fn merge_rows(answers: Answers) -> BTreeMap<u64, Row> {
    let mut rows = BTreeMap::<u64, Row>::new();
    for (member, answer) in answers {
        for mut row in answer.into_iter().flat_map(|answer| answer.rows) {
            row.details.iter_mut().for_each(|details| details.member = member);
            if rows.get(&row.number).is_none_or(|other| !other.is_connected) {
                rows.insert(row.number, row);
            }
        }
    }
    rows
}

/// Takes rows until they have about `DETAIL_BYTES`.
fn fill(rows: &mut impl Iterator<Item = Row>) -> Vec<(u64, Subscriber)> {
    let (mut taken, mut bytes) = (Vec::new(), 0);
    while bytes < DETAIL_BYTES
        && let Some(row) = rows.next()
    {
        bytes += row.encoded_len();
        taken.extend(row.details.map(|details| (row.number, *details)));
    }
    taken
}

fn page(answers: Answers) -> SubscribersResponse {
    let (answered, unanswered) = answers.keys().partition(|id| answers[id].is_some());
    // Past the end of one member's page, the list would lack that member's subscribers.
    let cut_short = answers.values().flatten().filter(|answer| answer.has_more);
    let end = cut_short.filter_map(|answer| Some(answer.rows.last()?.number)).min();
    let mut rows = merge_rows(answers).into_values().filter(|row| end.is_none_or(|end| row.number <= end));
    let taken = fill(&mut rows);
    let has_more = end.is_some() || rows.next().is_some();
    let next = taken.last().filter(|_| has_more).map_or(0, |(number, _)| *number);
    let subscribers = taken.into_iter().map(|(_, subscriber)| subscriber).collect();
    SubscribersResponse { subscribers, next, answered, unanswered }
}

/// Also says whether waiting longer would change nothing.
fn rollout(answers: Answers) -> (Rollout, bool) {
    let doubtful = answers.iter().filter(|(_, answer)| answer.as_ref().is_none_or(|answer| answer.is_unsure));
    let unanswered: Vec<u64> = doubtful.map(|(id, _)| *id).collect();
    let done: BTreeSet<u64> = answers.values().flatten().flat_map(|answer| &answer.done).copied().collect();
    let mut rest = merge_rows(answers);
    rest.retain(|number, _| !done.contains(number));
    let is_final = unanswered.is_empty() && rest.values().all(|row| row.has_given_up);
    let (complete, remaining) = (unanswered.is_empty() && rest.is_empty(), rest.len() as u32);
    let named = fill(&mut rest.into_values().filter(|row| row.details.is_some()).take(MOST_NAMED));
    let subscribers = named.into_iter().map(|(_, subscriber)| subscriber).collect();
    (Rollout { complete, applied: done.len() as u32, remaining, subscribers, unanswered }, is_final)
}
