//! A watch gives every change in order, or a whole fresh state, and does so before a read shows it.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use latchd_client::{Changes, Client, Subscription};
use tokio::sync::Mutex;
use tokio::task::unconstrained;

use super::registers::{self, REGISTERS};
use super::{persist, rounds};
use crate::history;
use crate::world::{check, one_of, tally};

struct Watching {
    subscription: Subscription<Changes>,
    zxid: u64,
}

pub async fn work(client: Client) {
    registers::prepare(&client).await;
    let subscription = persist(|| client.watch("/r").recursive().start()).await;
    let watching = Mutex::new(Watching { subscription, zxid: 0 });
    rounds(|| async {
        registers::burst(&client).await?;
        let read = registers::read(&client, one_of(&REGISTERS)).await?.stat.mzxid;
        let seen = watching.lock().await.catch_up();
        check!("events before reads", seen >= read, "a read shows {read:#x}, and the watch is at {seen:#x}");
        Ok(())
    })
    .await;
}

impl Watching {
    /// Takes what has come already, and gives how far that goes.
    fn catch_up(&mut self) -> u64 {
        while let Some(changes) = unconstrained(self.subscription.next()).now_or_never() {
            check!("watches have no gap", changes.is_ok(), "the watch ended: {changes:?}");
            let Ok(changes) = changes else { break };
            self.compare(&changes);
            self.zxid = changes.zxid;
        }
        self.zxid
    }

    fn compare(&self, Changes { reset, events, zxid }: &Changes) {
        check!(
            "watches have no gap",
            *zxid >= self.zxid,
            "the watch went back from {:#x} to {zxid:#x}",
            self.zxid
        );
        let told = events.iter().map(|event| (event.path.clone(), event.data.clone().unwrap_or_default()));
        let since = if *reset { 0 } else { self.zxid };
        let happened: Vec<_> = history::read(|history| {
            let changes = history.changes.iter().filter(|(at, _)| (since + 1..=*zxid).contains(&at.0));
            let changes = changes.map(|(_, event)| (event.path.to_string(), event.data.bytes().to_vec()));
            changes.filter(|(path, _)| path == "/r" || path.starts_with("/r/")).collect()
        });
        let is_right = match reset {
            true => BTreeMap::from_iter(told) == BTreeMap::from_iter(happened.clone()),
            false => told.eq(happened.clone()),
        };
        check!("watches have no gap", is_right, "the watch gave {events:?} for {happened:?}");
        if *reset && self.zxid != 0 {
            tally("watch started afresh");
        }
    }
}
