//! Reads and writes of plain nodes. Each value is unique, so the history shows what became of each write.
//!
//! A write's place in the history is its linearization point: that lies between its call and its
//! answer, and a read may return nothing older than the history had when the read was called.

use std::cell::RefCell;

use futures_util::future::join_all;
use latchd_client::{Client, ErrorKind, Node, Outcome, Result, Stat};

use super::{ensure, rounds, unique};
use crate::history;
use crate::world::{check, one_in, one_of, tally};

pub const REGISTERS: [&str; 2] = ["/r/a", "/r/b"];

struct Write {
    path: &'static str,
    value: String,
    result: Result<Stat>,
}

thread_local! {
    /// Writes that one client sent together, in the order sent.
    static BURSTS: RefCell<Vec<Vec<Write>>> = RefCell::default();
}

pub async fn work(client: Client) {
    prepare(&client).await;
    let reading = rounds(|| async { read(&client, one_of(&REGISTERS)).await.map(drop) });
    let writing =
        rounds(|| async { if one_in(3) { compare_and_set(&client).await } else { burst(&client).await } });
    tokio::join!(reading, writing);
}

pub async fn prepare(client: &Client) {
    join_all(REGISTERS.map(|path| ensure(client, path))).await;
}

fn newest(path: &str) -> Option<(u64, i32)> {
    history::read(|history| history.of(path).next_back().map(|(zxid, event)| (zxid.0, event.stat.version.0)))
}

pub async fn read(client: &Client, path: &str) -> Result<Node> {
    let floor = newest(path).map_or(0, |(zxid, _)| zxid);
    let node = client.get(path).await.inspect_err(|error| {
        check!("durability", error.kind() != ErrorKind::NoNode, "{path} is gone");
    })?;
    let zxid = node.stat.mzxid;
    check!("linearizable reads", zxid >= floor, "{path} is read at {zxid:#x} after the write at {floor:#x}");
    let was_written = history::read(|history| {
        history.of(path).rev().any(|(at, event)| at.0 == zxid && event.data.bytes() == node.bytes())
    });
    check!("linearizable reads", was_written, "{path} never was {node:?}");
    Ok(node)
}

pub async fn burst(client: &Client) -> Result<()> {
    let sent = (0..one_of(&[1, 1, 2, 5])).map(|_| {
        let (path, value) = (one_of(&REGISTERS), unique());
        let pending = client.set(path, value.clone()).send();
        async move { Write { path, value, result: pending.await } }
    });
    record(join_all(Vec::from_iter(sent)).await)
}

async fn compare_and_set(client: &Client) -> Result<()> {
    let (path, value) = (one_of(&REGISTERS), unique());
    let expected = read(client, path).await?.stat.version;
    let result = client.set(path, value.clone()).version(expected).await;
    let is_right = match &result {
        Ok(stat) => stat.version == expected + 1,
        Err(error) => {
            error.kind() != ErrorKind::BadVersion || newest(path).is_some_and(|(_, now)| now > expected)
        }
    };
    check!("linearizable writes", is_right, "a write to version {expected} of {path} gave {result:?}");
    record(vec![Write { path, value, result }])
}

fn record(burst: Vec<Write>) -> Result<()> {
    audit_burst(&burst);
    let failure = burst.iter().find_map(|write| write.result.clone().err());
    if failure.as_ref().is_some_and(|error| error.outcome() == Outcome::Unknown) {
        tally("write with an unknown outcome");
    }
    BURSTS.with_borrow_mut(|bursts| bursts.push(burst));
    failure.map_or(Ok(()), Err)
}

/// Looks at all writes again, since a copy of one may have been applied after its answer.
pub fn audit() {
    BURSTS.with_borrow(|bursts| bursts.iter().for_each(|burst| audit_burst(burst)));
}

fn audit_burst(burst: &[Write]) {
    let mut before = 0;
    for Write { path, value, result } in burst {
        let applied: Vec<_> = history::read(|history| {
            let copies = history.of(path).filter(|(_, event)| event.data.bytes() == value.as_bytes());
            copies.map(|(zxid, _)| zxid.0).collect()
        });
        check!("exactly once", applied.len() <= 1, "{value} was written at {applied:x?}");
        match result {
            Ok(stat) => {
                check!("linearizable writes", applied == [stat.mzxid], "{value} is not at {:#x}", stat.mzxid)
            }
            Err(error) if error.outcome() == Outcome::Unknown => {}
            Err(error) => {
                check!("errors tell the truth", applied.is_empty(), "{value} was written despite {error:?}")
            }
        }
        if let Some(&zxid) = applied.first() {
            check!(
                "order of a stream",
                std::mem::replace(&mut before, zxid) < zxid,
                "{value} overtook an earlier write"
            );
        }
    }
}
