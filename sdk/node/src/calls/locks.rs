//! Locks of every kind, and the leader latch.

use std::rc::Rc;

use latchd_client::{Client, Guard, Lock, LockKind, Reentrant};
use napi::Result;

use super::hold::Hold;
use super::{Task, subscription, task, ticket, unknown};
use crate::args::{Args, with_options};

pub fn call(client: Rc<Client>, method: &str, args: &mut Args) -> Result<Task> {
    if method == "multi" {
        let paths: Vec<String> = args.required("paths")?;
        return acquire(reentrant(client.multi_lock(paths), args)?, args, Hold::Multi);
    }
    let path = args.string("path")?;
    Ok(match method {
        "plain" => acquire(reentrant(client.lock(path), args)?, args, Hold::Lock)?,
        "read" => acquire(reentrant(client.read_lock(path), args)?, args, Hold::Lock)?,
        "write" => acquire(reentrant(client.write_lock(path), args)?, args, Hold::Write)?,
        "mutex" => acquire(client.mutex(path), args, Hold::Lock)?,
        "semaphore" => {
            let semaphore = client.semaphore(path, args.required("size")?);
            acquire(with_options!(args, semaphore, "permits" => permits(_)), args, Hold::Lock)?
        }
        "nextTurn" => {
            let id = args.string("id")?;
            task(async move { client.next_turn(&path, &id).await.map(Hold::Lock) })
        }
        "list" => task(async move { client.locks(&path).await }),
        "inspect" => task(async move { client.lock(path).inspect().await }),
        "askToRelease" => task(async move { client.lock(path).ask_to_release().await }),
        "forceRelease" => task(async move { client.lock(path).force_release().await }),
        _ => return Err(unknown(method)),
    })
}

fn reentrant<K: Reentrant>(lock: Lock<K>, args: &mut Args) -> Result<Lock<K>> {
    Ok(with_options!(args, lock, "owner" => owner(String), "delay" => delay(_)))
}

fn acquire<K: LockKind>(lock: Lock<K>, args: &mut Args, hold: fn(Guard<K::Held>) -> Hold) -> Result<Task> {
    let lock = with_options!(args, lock, "label" => label(String), "acl" => acl(_));
    if args.or_default("onlyTry")? {
        return Ok(task(async move { Ok(lock.try_acquire().await?.map(hold)) }));
    }
    let lock = with_options!(args, lock, "wait" => wait(_));
    ticket::wait(args, move || lock.request(), hold)
}

pub fn on_latch(client: Rc<Client>, method: &str, args: &mut Args) -> Result<Task> {
    let latch = with_options!(args, client.latch(args.string("path")?), "acl" => acl(_));
    Ok(match method {
        "campaign" => {
            let id = args.string("id")?;
            let latch = with_options!(args, latch, "wait" => wait(_), "delay" => delay(_));
            ticket::wait(args, move || latch.stand(id), Hold::Lock)?
        }
        "handOver" => {
            let to = args.string("to")?;
            task(async move { latch.hand_over(to).await })
        }
        "leader" => task(async move { latch.leader().await }),
        "participants" => task(async move { latch.participants().await }),
        "observe" => task(async move { latch.observe().await.map(subscription::handle) }),
        _ => return Err(unknown(method)),
    })
}
