//! The lock and the leader latch: one holder at a time, rising tokens, and fences that hold.

use std::cell::RefCell;
use std::collections::BTreeMap;

use latchd_client::{Claim, Client, ErrorKind, Guard, Result, Ticket};

use super::holds::{Holding, holders};
use super::{ensure, rounds, unique};
use crate::history;
use crate::world::{check, millis, one_in, sleep};

thread_local! {
    static LAST_TOKENS: RefCell<BTreeMap<String, u64>> = RefCell::default();
}

pub async fn lock(client: Client) {
    ensure(&client, "/fenced/lock").await;
    let round = || async {
        let (mut lock, is_owned) = (client.lock("/lock"), one_in(4));
        if is_owned {
            lock = lock.owner(unique());
        }
        if one_in(4) {
            lock = lock.wait(millis(0..300));
        }
        let Some(guard) = granted(lock.request()).await? else { return Ok(()) };
        exclusive("/lock", guard.token());
        let holding = Holding::new(&client, &["/lock"], guard);
        if is_owned && let Some(again) = lock.try_acquire().await? {
            // In a new session the same name is another owner.
            let is_same = again.token() == holding.guard.token() || holding.guard.valid_for().is_zero();
            check!("an owner re-enters", is_same, "{again:?} is not {:?}", holding.guard);
            again.release().await?;
        }
        use_fenced(&client, "/fenced/lock", holding).await
    };
    tokio::join!(rounds(round), rounds(round));
}

pub async fn latch(client: Client) {
    ensure(&client, "/fenced/latch").await;
    rounds(|| async {
        let (latch, id) = (client.latch("/latch"), unique());
        let Some(guard) = granted(latch.stand(&id)).await? else { return Ok(()) };
        exclusive("/latch", guard.token());
        let holding = Holding::new(&client, &["/latch"], guard);
        let named = latch.leader().await?.map(|leader| leader.label);
        let is_named = named.as_ref() == Some(&id) || holding.guard.valid_for().is_zero();
        check!("the leader is named", is_named, "{id} leads, and the latch names {named:?}");
        use_fenced(&client, "/fenced/latch", holding).await
    })
    .await;
}

/// Waits for the grant, or sometimes loses interest first.
pub async fn granted<T>(ticket: Ticket<T>) -> Result<Option<Guard<T>>> {
    tokio::select! {
        granted = ticket.granted() => match granted {
            Err(error) if error.kind() == ErrorKind::NotAcquired => Ok(None),
            granted => granted.map(Some),
        },
        () = sleep(millis(0..200)), if one_in(5) => Ok(None),
    }
}

pub fn last_token(path: &str) -> Option<u64> {
    LAST_TOKENS.with_borrow(|tokens| tokens.get(path).copied())
}

/// Checks a grant that is to exclude all others.
pub fn exclusive(path: &str, token: u64) {
    let others = holders(path);
    check!("mutual exclusion", others.is_empty(), "{path} is granted while {others:?} hold it");
    let last = LAST_TOKENS.with_borrow_mut(|tokens| tokens.insert(path.into(), token));
    check!("tokens rise", last < Some(token), "{path} has token {token:#x} after {last:x?}");
}

/// Writes without asking whether the hold still stands, as a holder that was paused would.
async fn use_fenced(client: &Client, resource: &str, holding: Holding<Claim>) -> Result<()> {
    holding.work().await;
    let token = holding.guard.token().to_be_bytes();
    match client.set(resource, token).fence(holding.guard.fence()).await {
        Ok(stat) => history::read(|history| {
            let released = history.of(holding.guard.node()).nth(1).map(|(zxid, _)| zxid.0);
            check!(
                "fences hold",
                released.is_none_or(|zxid| zxid > stat.mzxid),
                "a write outlived its claim"
            );
        }),
        Err(error) if error.kind() == ErrorKind::Fenced => {
            crate::world::tally("write fenced off");
            check!("fences hold", holding.guard.valid_for().is_zero(), "the holder's write was refused");
        }
        Err(error) => return Err(error),
    }
    holding.let_go().await
}
