//! Nobody passes a barrier that has stayed up. A round of a double barrier starts with enough members,
//! and nobody is through before all have left.

use std::collections::BTreeSet;

use latchd_client::Client;
use latchd_core::{EventKind, Zxid};

use super::holds::Holding;
use super::locks::granted;
use super::{persist, rounds};
use crate::history::{self, History};
use crate::world::{check, millis, sleep};

const SIZE: u32 = 2;

pub async fn single(client: Client) {
    let barrier = client.barrier("/barrier");
    rounds(|| async {
        barrier.set().await?;
        let before = history::read(|history| history.of("/barrier").count());
        let waiting = barrier.arrive().await;
        let passing = async {
            waiting?.passed().await?;
            let was_down = history::read(|history| {
                history.of("/barrier").skip(before - 1).any(|(_, event)| event.kind == EventKind::Deleted)
            });
            check!("a barrier holds", was_down, "it was passed while it was up");
            Ok(())
        };
        let removing = async {
            sleep(millis(0..300)).await;
            persist(|| barrier.remove()).await;
        };
        tokio::join!(passing, removing).0
    })
    .await;
}

pub async fn double(client: Client) {
    let barrier = client.double_barrier("/double", SIZE).wait(millis(200..900));
    rounds(|| async {
        let Some(guard) = granted(barrier.request()).await? else { return Ok(()) };
        let starters = history::read(|history| {
            let opened = history.of("/double/ready").rfind(|(_, event)| event.kind == EventKind::Created);
            opened.map_or(0, |(zxid, _)| members(history, *zxid).len())
        });
        check!("a round starts together", starters >= SIZE as usize, "it started with {starters} members");
        let holding = Holding::new(&client, &["a place in a round"], guard);
        holding.work().await;
        let present = || history::read(|history| members(history, history.state.zxid()));
        let (fellows, is_in) = (present(), !holding.guard.valid_for().is_zero());
        holding.into_guard().leave().await?;
        check!(
            "a round ends together",
            !is_in || fellows.is_disjoint(&present()),
            "{:?} are still in",
            present()
        );
        Ok(())
    })
    .await;
}

fn members(history: &History, at: Zxid) -> BTreeSet<String> {
    let mut members = BTreeSet::new();
    for (_, event) in history.changes.iter().take_while(|(zxid, _)| *zxid <= at) {
        match (event.path.as_str().strip_prefix("/double/"), event.kind) {
            (None | Some("ready"), _) => {}
            (Some(name), EventKind::Deleted) => drop(members.remove(name)),
            (Some(name), _) => drop(members.insert(name.to_owned())),
        }
    }
    members
}
