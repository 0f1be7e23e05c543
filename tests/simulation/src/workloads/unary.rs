//! The lock by unary calls. A request with an id is sent to one member after another, and earlier copies may
//! stay open, as behind a proxy that retries.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use latchd_core::SessionId;
use latchd_proto::Method;
use latchd_proto::v1::{
    AcquireRequest, CloseRequest, Failure, Grant, HeartbeatRequest, Outcome, SessionInfo,
};
use tokio::time::timeout;

use super::any_member;
use super::holds::time_at_work;
use super::stub::{Deadline, LOCK, new_session};
use crate::typed::{Call, Head};
use crate::world::process::local_clock;
use crate::world::{Machine, millis, one_in, sleep, tally};
use crate::{faults, history};

const REQUEST_ID: u64 = 1;
const STALL: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_millis(300);

async fn call<M: Method>(
    member: Machine,
    session: Option<&str>,
    request_id: Option<u64>,
    request: M,
) -> Result<M::Response, Failure> {
    let head = Head { method: M::NAME.into(), session: session.map(Into::into), request_id };
    Call::start(member, head, &request).await?.next().await?.ok_or_else(Failure::default)
}

/// For a call that is answered at once or not at all.
async fn quick_call<M: Method>(session: Option<&str>, request: M) -> Result<M::Response, Failure> {
    timeout(PATIENCE, call(any_member(), session, None, request))
        .await
        .unwrap_or_else(|_| Err(Failure::default()))
}

/// One turn, in a session of its own.
pub async fn lock() -> Result<(), Failure> {
    let sent = local_clock();
    let session = quick_call(None, new_session()).await?;
    let deadline = Deadline::new(sent, &session.validity.clone().unwrap_or_default());
    tokio::select! {
        biased;
        () = keep_alive(&session, &deadline) => return Err(Failure::default()),
        () = take_turn(&session, &deadline) => {}
    }
    // A session that cannot be closed expires.
    drop(quick_call(Some(&session.key), CloseRequest {}).await);
    Ok(())
}

/// Returns when the session is lost.
async fn keep_alive(session: &SessionInfo, deadline: &Deadline) {
    let mut pause = deadline.left() / 3;
    loop {
        sleep(pause).await;
        let sent = local_clock();
        let answer = quick_call(Some(&session.key), HeartbeatRequest::default()).await;
        answer.iter().for_each(|validity| deadline.renew(sent, validity));
        if deadline.left().is_zero() {
            return;
        }
        pause = if answer.is_ok() { deadline.left() / 3 } else { millis(1..30) };
    }
}

async fn take_turn(session: &SessionInfo, deadline: &Deadline) {
    let request = AcquireRequest {
        path: LOCK.into(),
        wait_ms: (!one_in(3)).then(|| millis(0..1000).as_millis() as u64),
        ..Default::default()
    };
    let stalls = one_in(3);
    let asking = async {
        if stalls {
            outrun_stalled_copy(&session.key, request).await
        } else if one_in(4) {
            // A member that loses power says nothing, so the call needs a deadline.
            let answer =
                timeout(Duration::from_secs(3), call(any_member(), Some(&session.key), None, request)).await;
            answer.unwrap_or_else(|_| Err(Failure::default()))
        } else {
            insist(&session.key, request).await
        }
    };
    let answer = tokio::select! {
        answer = asking => answer.ok(),
        () = sleep(millis(0..500)), if one_in(6) => None,
    };
    match answer {
        Some(grant) => {
            let _held = deadline.accept(session.id, &grant);
            sleep(time_at_work() + if stalls { STALL } else { Duration::ZERO }).await;
        }
        None => outlive_own_wait(SessionId(session.id)).await,
    }
}

/// The first copy stays open on a member that stalls until its time is up, while others are sent.
async fn outrun_stalled_copy(key: &str, request: AcquireRequest) -> Result<Grant, Failure> {
    let (member, first) =
        (any_member(), AcquireRequest { wait_ms: Some(STALL.as_millis() as u64), ..request.clone() });
    faults::stall_with_call(member, STALL);
    let copy_key = key.to_owned();
    tokio::spawn(timeout(
        STALL * 3,
        async move { call(member, Some(&copy_key), Some(REQUEST_ID), first).await },
    ));
    sleep(millis(50..100)).await;
    insist(key, request).await
}

/// Sends copies until one has a definite answer.
async fn insist(key: &str, request: AcquireRequest) -> Result<Grant, Failure> {
    let mut copies = FuturesUnordered::new();
    loop {
        if one_in(2) || copies.len() > 2 {
            copies.clear();
        }
        copies.push(call(any_member(), Some(key), Some(REQUEST_ID), request.clone()));
        tokio::select! {
            Some(answer) = copies.next() => match answer {
                Err(failure) if failure.reason.is_empty() || failure.outcome() != Outcome::Rejected => {
                    sleep(millis(1..50)).await;
                }
                definite => return definite,
            },
            () = sleep(millis(100..600)) => tally("unary call sent again"),
        }
    }
}

/// The session lives on, and nobody releases: a wait whose call is gone must be withdrawn all the same.
async fn outlive_own_wait(session: SessionId) {
    while history::read(|history| history.state.waits().any(|(owner, ..)| owner == session)) {
        sleep(millis(50..100)).await;
    }
}
