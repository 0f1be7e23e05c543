//! A counter counts each addition once, and no id is given out twice.

use std::cell::RefCell;
use std::collections::BTreeSet;

use latchd_client::{Client, Outcome};

use super::rounds;
use crate::world::{check, one_of};

#[derive(Default)]
struct Told {
    sums: BTreeSet<i64>,
    /// Additions that may have been applied.
    additions: i64,
    ids: BTreeSet<i64>,
}

thread_local! {
    static TOLD: RefCell<Told> = RefCell::default();
}

pub async fn counter(client: Client) {
    let (counter, highest) =
        (client.counter("/counter"), || TOLD.with_borrow(|told| told.sums.last().copied()));
    rounds(|| async {
        let floor = highest();
        TOLD.with_borrow_mut(|told| told.additions += 1);
        let sum = counter.add(1).await.inspect_err(|error| {
            TOLD.with_borrow_mut(|told| told.additions -= i64::from(error.outcome() != Outcome::Unknown));
        })?;
        let is_new = TOLD.with_borrow_mut(|told| told.sums.insert(sum));
        check!("the counter counts", is_new && floor < Some(sum), "an addition gave {sum} after {floor:?}");
        let (floor, value) = (highest(), counter.get().await?);
        let additions = TOLD.with_borrow(|told| told.additions);
        check!(
            "the counter counts",
            floor <= Some(value) && value <= additions,
            "{additions} additions made {value}"
        );
        Ok(())
    })
    .await;
}

pub async fn ids(client: Client) {
    rounds(|| async {
        let (floor, count) = (TOLD.with_borrow(|told| told.ids.last().copied()), one_of(&[1, 3]));
        let block = client.reserve_ids("/ids", count).await?;
        let fresh = TOLD.with_borrow_mut(|told| block.clone().filter(|id| told.ids.insert(*id)).count());
        check!(
            "ids are unique",
            fresh == count as usize && floor < Some(*block.start()),
            "{block:?} after {floor:?}"
        );
        Ok(())
    })
    .await;
}
