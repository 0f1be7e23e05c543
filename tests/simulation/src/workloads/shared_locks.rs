//! The read-write lock, the semaphore and the multi-lock: who may hold beside whom.

use latchd_client::Client;
use rand::seq::SliceRandom;

use super::holds::{Holding, holders};
use super::locks::{exclusive, granted, last_token};
use super::rounds;
use crate::world::{check, one_in, one_of};

const WRITE: &str = "/shared";
const READ: &str = "/shared, to read";
pub const PERMITS: u32 = 3;
pub const PERMIT: &str = "a permit";

pub async fn read_write(client: Client) {
    let round = || async {
        let reading = if one_in(2) {
            let Some(guard) = granted(client.read_lock(WRITE).request()).await? else { return Ok(()) };
            guard
        } else {
            let Some(guard) = granted(client.write_lock(WRITE).request()).await? else { return Ok(()) };
            let (token, readers) = (guard.token(), holders(READ));
            check!("mutual exclusion", readers.is_empty(), "a writer is let in while {readers:?} read");
            exclusive(WRITE, token);
            let writing = Holding::new(&client, &[WRITE], guard);
            writing.work().await;
            if one_in(2) {
                return writing.let_go().await;
            }
            let guard = writing.into_guard().downgrade().await?;
            let is_unbroken = last_token(WRITE) == Some(token) || guard.valid_for().is_zero();
            check!("a downgrade lets no writer in", is_unbroken && guard.token() == token, "{guard:?}");
            guard
        };
        let writers = holders(WRITE);
        let is_alone = writers.is_empty() || reading.valid_for().is_zero();
        check!("mutual exclusion", is_alone, "a reader is let in while {writers:?} write");
        let reading = Holding::new(&client, &[READ], reading);
        reading.work().await;
        reading.let_go().await
    };
    tokio::join!(rounds(round), rounds(round));
}

pub async fn semaphore(client: Client) {
    let round = || async {
        let permits = one_of(&[1, 1, 2]);
        let ticket = client.semaphore("/semaphore", PERMITS).permits(permits).request();
        let Some(guard) = granted(ticket).await? else { return Ok(()) };
        let holding = Holding::new(&client, &vec![PERMIT; permits as usize], guard);
        check_permits();
        holding.work().await;
        holding.let_go().await
    };
    tokio::join!(rounds(round), rounds(round));
}

pub fn check_permits() {
    let all = holders(PERMIT);
    check!("permits are limited", all.len() <= PERMITS as usize, "{all:?} each have a permit");
}

pub async fn multi_lock(client: Client) {
    rounds(|| async {
        let mut all = ["/multi/a", "/multi/b", "/multi/c"];
        all.shuffle(&mut rand::rng());
        let paths = &all[..one_of(&[1, 2, 2, 3])];
        let Some(guard) = granted(client.multi_lock(paths.to_vec()).request()).await? else { return Ok(()) };
        check!("all locks or none", guard.len() == paths.len(), "{paths:?} gave {guard:?}");
        guard.iter().for_each(|fence| exclusive(&fence.path, fence.token));
        let holding = Holding::new(&client, paths, guard);
        holding.work().await;
        holding.let_go().await
    })
    .await;
}
