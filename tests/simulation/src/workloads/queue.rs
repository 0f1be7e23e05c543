//! One consumer has an item at a time, none gets it once it is acknowledged, and none is lost before.

use std::cell::RefCell;
use std::collections::BTreeSet;

use latchd_client::Client;
use latchd_core::{Caller, Path};

use super::holds::{Holding, holders};
use super::locks::granted;
use super::{rounds, unique};
use crate::history;
use crate::world::{check, millis, one_in};

#[derive(Default)]
struct Items {
    put: BTreeSet<String>,
    maybe_acknowledged: BTreeSet<String>,
    acknowledged: BTreeSet<String>,
}

thread_local! {
    static ITEMS: RefCell<Items> = RefCell::default();
}

/// Each take follows a put, so there is an item for every consumer.
pub async fn work(client: Client) {
    let queue = client.queue("/queue");
    let round = || async {
        let (item, delay) = (unique(), if one_in(4) { millis(1..400) } else { Default::default() });
        queue.put(item.clone()).priority(one_in(4).into()).delay(delay).await?;
        ITEMS.with_borrow_mut(|items| items.put.insert(item));
        let Some(delivery) = granted(queue.request()).await? else { return Ok(()) };
        let item = String::from_utf8_lossy(&delivery.data).into_owned();
        let is_free =
            holders(&item).is_empty() && !ITEMS.with_borrow(|items| items.acknowledged.contains(&item));
        check!("one consumer an item", is_free, "{item} is given out again");
        let holding = Holding::new(&client, &[&item], delivery);
        holding.work().await;
        if one_in(5) {
            return holding.let_go().await;
        }
        ITEMS.with_borrow_mut(|items| items.maybe_acknowledged.insert(item.clone()));
        holding.into_guard().acknowledge().await?;
        ITEMS.with_borrow_mut(|items| items.acknowledged.insert(item));
        Ok(())
    };
    tokio::join!(rounds(round), rounds(round));
}

pub fn audit() {
    let kept: Vec<_> = history::read(|history| {
        let server = Caller::SERVER;
        let nodes = history.state.view(&server).walk(&Path::ROOT, "").expect("there is a root");
        nodes.map(|(_, node)| String::from_utf8_lossy(node.data.bytes()).into_owned()).collect()
    });
    ITEMS.with_borrow(|items| {
        for item in &items.put {
            let copies = kept.iter().filter(|kept| *kept == item).count();
            let is_right = match copies {
                0 => items.maybe_acknowledged.contains(item),
                _ => copies == 1 && !items.acknowledged.contains(item),
            };
            check!("items are kept until acknowledged", is_right, "the queue has {item} {copies} times");
        }
    });
}
