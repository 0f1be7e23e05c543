//! The lock by a Hold call, which is resumed on another member when it breaks or falls silent.

use std::sync::Arc;
use std::time::Duration;

use latchd_proto::v1::lock_hold_request::Action;
use latchd_proto::v1::lock_hold_response::Event;
use latchd_proto::v1::{
    AcquireRequest, Failure, HeartbeatRequest, LockHoldRequest, LockHoldResponse, Outcome, Release,
    SessionRequest,
};
use tokio::time::timeout;

use super::any_member;
use super::holds::time_at_work;
use super::stub::{Deadline, LOCK, new_session};
use crate::typed::{Call, Head};
use crate::world::process::local_clock;
use crate::world::{check, millis, one_in, sleep, tally};

/// What outlasts one call.
struct Holding {
    acquire: AcquireRequest,
    session: SessionRequest,
    session_id: u64,
    deadline: Option<Deadline>,
    /// The token, and when the work is done.
    granted: Option<(u64, Duration)>,
    held: Option<Arc<Deadline>>,
}

pub async fn lock() -> Result<(), Failure> {
    let wait_ms = one_in(3).then(|| millis(0..500).as_millis() as u64);
    let acquire = AcquireRequest { path: LOCK.into(), wait_ms, ..Default::default() };
    let mut holding =
        Holding { acquire, session: new_session(), session_id: 0, deadline: None, granted: None, held: None };
    loop {
        match holding.call().await {
            Err(failure) if failure.reason == "NOT_ACQUIRED" => {
                check!(
                    "a resume keeps the hold",
                    holding.granted.is_none() || !holding.is_sure(),
                    "{failure:?}"
                );
                return Ok(());
            }
            Err(failure)
                if holding.is_sure()
                    && (failure.reason.is_empty() || failure.outcome() != Outcome::Rejected) =>
            {
                tally("Hold call resumed");
                sleep(millis(1..30)).await;
            }
            ended => return ended,
        }
    }
}

impl Holding {
    fn is_sure(&self) -> bool {
        self.deadline.as_ref().is_some_and(|deadline| !deadline.left().is_zero())
    }

    async fn call(&mut self) -> Result<(), Failure> {
        let period = Duration::from_millis(self.session.timeout_ms.into()) / 4;
        let first = LockHoldRequest {
            action: Some(Action::Acquire(self.acquire.clone())),
            session: Some(self.session.clone()),
        };
        let (head, mut sent) = (Head { method: "Lock/Hold".into(), ..Default::default() }, local_clock());
        let call = timeout(period, Call::start(any_member(), head, &first))
            .await
            .map_err(|_| Failure::default())??;
        let (mut heartbeat, mut is_answered) = (0, false);
        loop {
            let next_heartbeat = sent + period;
            let done = self.granted.map_or(Duration::MAX, |(_, done)| done);
            if local_clock() >= done {
                return self.release(&call, period).await;
            } else if local_clock() >= next_heartbeat {
                // Now and then it moves for no reason, as when a proxy closes the connection.
                if !is_answered || !self.is_sure() || one_in(8) {
                    return Err(Failure::default());
                }
                (heartbeat, sent, is_answered) = (heartbeat + 1, local_clock(), false);
                let action = Some(Action::Heartbeat(HeartbeatRequest { id: heartbeat }));
                call.send(&LockHoldRequest { action, session: None });
                continue;
            }
            let pause = next_heartbeat.min(done).saturating_sub(local_clock());
            let Ok(response) = timeout(pause, call.next::<LockHoldResponse>()).await else { continue };
            let validity = match response?.and_then(|response| response.event).ok_or_else(Failure::default)? {
                Event::Session(session) => {
                    (self.session.resume_key, self.session_id) = (session.key, session.id);
                    session.validity
                }
                Event::Validity(validity) => Some(validity).filter(|validity| validity.id == heartbeat),
                Event::Granted(grant) => {
                    if let Some((token, _)) = self.granted {
                        check!(
                            "a resume keeps the hold",
                            grant.token == token,
                            "{grant:?} had token {token}"
                        );
                    } else {
                        self.held = self.deadline.as_ref().and_then(|it| it.accept(self.session_id, &grant));
                        self.granted = Some((grant.token, local_clock() + time_at_work() * 2));
                    }
                    None
                }
                Event::Waiting(_) | Event::Asked(_) => None,
            };
            if let Some(validity) = validity {
                self.deadline.get_or_insert_with(|| Deadline::new(sent, &validity)).renew(sent, &validity);
                is_answered = true;
            }
        }
    }

    /// If the release is lost, the session expires.
    async fn release(&mut self, call: &Call, patience: Duration) -> Result<(), Failure> {
        self.held = None;
        call.send(&LockHoldRequest { action: Some(Action::Release(Release {})), session: None });
        drop(
            timeout(patience, async { while let Ok(Some(_)) = call.next::<LockHoldResponse>().await {} })
                .await,
        );
        Ok(())
    }
}
