//! Barriers, queues, counters and groups.

use std::convert::identity;
use std::rc::Rc;

use futures_util::{FutureExt, StreamExt, stream};
use latchd_client::Client;
use napi::Result;

use super::hold::Hold;
use super::{Task, send, subscription, task, ticket, unknown};
use crate::args::{Args, with_options};

pub fn on_barrier(client: Rc<Client>, method: &str, args: &mut Args) -> Result<Task> {
    let path = args.string("path")?;
    if method == "enter" {
        let barrier = client.double_barrier(path, args.required("size")?);
        let barrier = with_options!(args, barrier, "acl" => acl(_), "wait" => wait(_));
        return ticket::wait(args, move || barrier.request(), Hold::Round);
    }
    let barrier = with_options!(args, client.barrier(path), "acl" => acl(_));
    Ok(match method {
        "set" => task(async move { barrier.set().await }),
        "remove" => task(async move { barrier.remove().await }),
        "wait" => task(async move { barrier.wait().await }),
        "arrive" => task(async move {
            // Every read gives the one result, so `passed` can be called again.
            let passed = barrier.arrive().await?.passed().shared();
            Ok(subscription::handle(stream::repeat(passed).then(identity)))
        }),
        _ => return Err(unknown(method)),
    })
}

pub fn on_queue(client: Rc<Client>, method: &str, args: &mut Args) -> Result<Task> {
    let queue = with_options!(args, client.queue(args.string("path")?), "acl" => acl(_));
    Ok(match method {
        "put" => send!(args, queue.put(args.bytes("data")?),
                "priority" => priority(_), "delay" => delay(_), "bound" => bound(_), "fence" => fence(_))?,
        "take" => {
            let queue = with_options!(args, queue, "wait" => wait(_));
            ticket::wait(args, move || queue.request(), Hold::Item)?
        }
        "pop" => send!(args, queue.pop())?,
        "counts" => task(async move { queue.counts().await }),
        _ => return Err(unknown(method)),
    })
}

pub fn on_counter(client: Rc<Client>, method: &str, args: &mut Args) -> Result<Task> {
    let path = args.string("path")?;
    if method == "reserveIds" {
        return send!(args, client.reserve_ids(path, args.required("count")?));
    }
    let counter = with_options!(args, client.counter(path), "acl" => acl(_));
    match method {
        "get" => send!(args, counter.get(), "local" => local()),
        "add" => send!(args, counter.add(args.required("delta")?), "fence" => fence(_)),
        "set" => send!(args, counter.set(args.required("value")?), "fence" => fence(_)),
        "compareAndSet" => {
            let set = counter.compare_and_set(args.required("expected")?, args.required("value")?);
            send!(args, set, "fence" => fence(_))
        }
        "watch" => Ok(task(async move { counter.watch().await.map(subscription::handle) })),
        _ => Err(unknown(method)),
    }
}

pub fn on_group(client: Rc<Client>, method: &str, args: &mut Args) -> Result<Task> {
    let group = with_options!(args, client.group(args.string("path")?), "acl" => acl(_));
    Ok(match method {
        "join" => {
            let (id, status) = (args.string("id")?, args.bytes("status")?);
            task(async move { group.join(id, status).await.map(Hold::Membership) })
        }
        "update" => {
            let (id, status) = (args.string("id")?, args.bytes("status")?);
            task(async move { group.update(id, status).await })
        }
        "members" => task(async move { group.members().await }),
        "watch" => task(async move { group.watch().await.map(subscription::handle) }),
        _ => return Err(unknown(method)),
    })
}
