//! What a config's subscriber hears, and how it answers.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use latchd_proto::v1::{AcknowledgeConfigRequest, SubscribeRequest, SubscribeResponse};
use parking_lot::Mutex;

use super::config_file::CacheFile;
use crate::engine::{Engine, Repeat};
use crate::{Result, Revision, Subscription};

/// The most of a reason that the server keeps.
const REASON_BYTES: usize = 1024;

/// What a subscriber hears. Answer each one, in order, with [`acknowledge`](Self::acknowledge) or
/// [`reject`](Self::reject).
#[derive(Clone, Debug)]
pub struct ConfigUpdate {
    /// None while the name has no value.
    pub current: Option<Revision>,
    /// Revisions before this one may have been missed.
    pub gap: bool,
    /// It is from the cache file, since no member could be reached. The present value follows when one can.
    pub stale: bool,
    /// Answers for it, also once its other fields have been taken.
    pub answerer: Answerer,
}

impl ConfigUpdate {
    /// Says that the revision is applied. It returns at once, and the client sees to the delivery.
    pub fn acknowledge(&self) {
        self.answerer.acknowledge();
    }

    /// Says that the revision will not be applied, and why. The cache file gets its earlier value back.
    pub fn reject(&self, reason: &str) {
        self.answerer.reject(reason);
    }

    /// Rejects the revision, but will try it again. So those who wait for it go on waiting.
    pub fn reject_for_now(&self, reason: &str) {
        self.answerer.reject_for_now(reason);
    }
}

/// Answers for one [`ConfigUpdate`]. It does not keep the client or the subscription alive.
#[derive(Clone)]
pub struct Answerer {
    subscriber: Weak<Subscriber>,
    /// The revision's. None if the update has no value, or is stale.
    zxid: Option<u64>,
}

impl Answerer {
    /// As [`ConfigUpdate::acknowledge`].
    pub fn acknowledge(&self) {
        self.answer(None, false);
    }

    /// As [`ConfigUpdate::reject`].
    pub fn reject(&self, reason: &str) {
        self.answer(Some(reason), false);
    }

    /// As [`ConfigUpdate::reject_for_now`].
    pub fn reject_for_now(&self, reason: &str) {
        self.answer(Some(reason), true);
    }

    fn answer(&self, rejection: Option<&str>, will_retry: bool) {
        let Some((subscriber, zxid)) = self.subscriber.upgrade().zip(self.zxid) else { return };
        let state = &mut *subscriber.state.lock();
        // It may have been kept before a restart, or before this answer.
        state.before_latest.take_if(|before| rejection.is_some() && before.zxid == zxid);
        if let Some(file) = &mut state.file
            && state.latest.as_ref().is_some_and(|latest| latest.zxid == zxid)
        {
            let good = if rejection.is_some() { &state.before_latest } else { &state.latest };
            file.keep(good.as_ref(), &subscriber.engine);
        }
        let rejection = rejection.map(|why| why[..why.floor_char_boundary(REASON_BYTES)].to_owned());
        let (name, key) = (subscriber.name.clone(), subscriber.key.clone());
        state.last_answer = Some(AcknowledgeConfigRequest { name, key, zxid, rejection, will_retry });
        subscriber.send_last_answer(state);
    }
}

impl fmt::Debug for Answerer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Answerer").field(&self.zxid).finish()
    }
}

struct Subscriber {
    engine: Arc<Engine>,
    name: String,
    key: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_answer: Option<AcknowledgeConfigRequest>,
    file: Option<CacheFile>,
    /// With a file: the latest revision that was heard, and what the file had before it.
    latest: Option<Revision>,
    before_latest: Option<Revision>,
}

impl Subscriber {
    /// If it gets lost, the subscription is resumed too, and the server then asks for it again.
    fn send_last_answer(&self, state: &State) {
        if let Some(answer) = &state.last_answer {
            drop(self.engine.call(answer, Repeat::Anywhere, drop));
        }
    }

    fn hear(self: &Arc<Self>, response: SubscribeResponse) -> Option<ConfigUpdate> {
        let SubscribeResponse { current, gap, acknowledge_again } = response;
        let state = &mut *self.state.lock();
        if acknowledge_again {
            self.send_last_answer(state);
            return None;
        }
        if let Some(file) = &mut state.file {
            state.latest = current.clone();
            state.before_latest = file.kept.clone();
            file.keep(current.as_ref(), &self.engine);
        }
        let zxid = current.as_ref().map(|current| current.zxid);
        let answerer = Answerer { subscriber: Arc::downgrade(self), zxid };
        Some(ConfigUpdate { current, gap, stale: false, answerer })
    }
}

pub(super) async fn subscribe(
    engine: &Arc<Engine>,
    request: SubscribeRequest,
    cache_file: Option<&Path>,
) -> Result<Subscription<ConfigUpdate>> {
    let file = cache_file.map(|path| CacheFile::open(path, &request.name)).transpose()?;
    let cached = file.as_ref().and_then(|file| file.kept.clone());
    let subscriber = Arc::new(Subscriber {
        engine: engine.clone(),
        name: request.name.clone(),
        key: request.key.clone(),
        state: Mutex::new(State { file, ..State::default() }),
    });
    let hear = move |response| subscriber.hear(response);
    if cached.is_none() {
        return engine.subscribe(request, hear).await;
    }
    let mut updates = engine.begin_subscription(request, hear);
    let patience = if engine.server().is_some() { engine.settings().connect_timeout } else { Duration::ZERO };
    let first = match tokio::time::timeout(patience, updates.next()).await {
        Ok(first) => first?,
        Err(_) => {
            let answerer = Answerer { subscriber: Weak::new(), zxid: None };
            ConfigUpdate { current: cached, gap: false, stale: true, answerer }
        }
    };
    Ok(updates.starting_with(first))
}
