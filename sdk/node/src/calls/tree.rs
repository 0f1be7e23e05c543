//! Znodes, transactions, watches and the tree cache.

use std::rc::Rc;
use std::time::Duration;

use futures_util::{Stream, stream};
use latchd_client::proto::{CreateRequest, DeleteRequest, SetAclRequest, SetRequest};
use latchd_client::{Client, Created, Op, Stat, Transaction, TreeCache, WatchOnce};
use napi::Result;
use tokio::sync::broadcast::error::RecvError;

use super::hold::Hold;
use super::{Task, answer, send, subscription, task, unknown};
use crate::args::{Args, Data, invalid, with_options};
use crate::value::{Value, object};

pub fn call(client: Rc<Client>, method: &str, args: &mut Args) -> Result<Task> {
    match method {
        "create" => send!(args, create(&client, args)?),
        "set" => send!(args, set(&client, args)?),
        "delete" => send!(args, delete(&client, args)?),
        "setAcl" => send!(args, set_acl(&client, args)?),
        "transaction" => send!(args, transaction(&client, args)?),
        "sync" => send!(args, client.sync()),
        _ => on_path(client, method, args.string("path")?, args),
    }
}

fn on_path(client: Rc<Client>, method: &str, path: String, args: &mut Args) -> Result<Task> {
    Ok(match method {
        "get" => send!(args, client.get(path), "local" => local())?,
        "exists" => send!(args, client.exists(path), "local" => local())?,
        "getAcl" => send!(args, client.get_acl(path), "local" => local())?,
        "list" => send!(args, client.list(path),
            "recursive" => recursive(), "limit" => limit(_), "after" => after(String), "local" => local())?,
        "children" => task(async move { client.children(&path).await }),
        "deleteInParts" => task(async move { client.delete_in_parts(&path).await }),
        "keepNode" => {
            let data = args.bytes("data")?;
            task(async move { client.keep_node(&path, data).await.map(Hold::Node) })
        }
        "watch" => watch(client, path, args)?,
        "watchOnce" => task(async move { client.watch_once(path).await.map(watched_once) }),
        "watchChildrenOnce" => task(async move { client.watch_children_once(path).await.map(watched_once) }),
        "cache" => task(async move { Ok(Value::Handle(Rc::new(client.tree_cache(path).await?))) }),
        _ => return Err(unknown(method)),
    })
}

fn create<'a>(client: &'a Client, args: &mut Args) -> Result<Op<'a, CreateRequest, Created>> {
    let path = args.string("path")?;
    let mut create = match args.required::<Data>("data")? {
        Some(data) => client.create(path, data),
        None => client.create(path, []).null_data(),
    };
    let ttl: Option<Duration> = args.optional("ttl")?;
    create = match (args.or_default("ephemeral")?, args.or_default("container")?, ttl) {
        (false, false, None) => create,
        (true, false, None) => create.ephemeral(),
        (false, true, None) => create.container(),
        (false, false, Some(ttl)) => create.ttl(ttl),
        _ => return Err(invalid("a node can have only one of \"ephemeral\", \"container\" and \"ttl\"")),
    };
    Ok(with_options!(args, create, "sequential" => sequential(), "parents" => parents(),
        "guarded" => guarded(), "acl" => acl(_), "fence" => fence(_)))
}

fn set<'a>(client: &'a Client, args: &mut Args) -> Result<Op<'a, SetRequest, Stat>> {
    let set = client.set(args.string("path")?, args.bytes("data")?);
    Ok(with_options!(args, set, "version" => version(_), "fence" => fence(_)))
}

fn delete<'a>(client: &'a Client, args: &mut Args) -> Result<Op<'a, DeleteRequest, ()>> {
    let delete = client.delete(args.string("path")?);
    Ok(with_options!(args, delete, "version" => version(_), "recursive" => recursive(), "fence" => fence(_)))
}

fn set_acl<'a>(client: &'a Client, args: &mut Args) -> Result<Op<'a, SetAclRequest, Stat>> {
    let set = client.set_acl(args.string("path")?, args.required("acl")?);
    Ok(with_options!(args, set, "version" => version(_), "fence" => fence(_)))
}

fn transaction<'a>(client: &'a Client, args: &mut Args) -> Result<Transaction<'a>> {
    let mut all = client.transaction();
    for mut step in args.required::<Vec<Args>>("steps")? {
        let step = &mut step;
        all = match step.string("step")?.as_str() {
            "create" => all.then(create(client, step)?),
            "set" => all.then(set(client, step)?),
            "delete" => all.then(delete(client, step)?),
            "setAcl" => all.then(set_acl(client, step)?),
            "checkExists" => all.check_exists(step.string("path")?),
            "checkAbsent" => all.check_absent(step.string("path")?),
            "checkVersion" => all.check_version(step.string("path")?, step.required("version")?),
            "checkHeld" => all.check_held(step.required("fence")?),
            other => return Err(unknown(other)),
        };
        step.finish()?;
    }
    Ok(all)
}

fn watch(client: Rc<Client>, path: String, args: &mut Args) -> Result<Task> {
    let recursive = args.or_default("recursive")?;
    let changes_only = args.or_default("changesOnly")?;
    let after = args.or_default("after")?;
    Ok(task(async move {
        let mut watch = client.watch(path).after(after);
        if recursive {
            watch = watch.recursive();
        }
        if changes_only {
            watch = watch.changes_only();
        }
        watch.start().await.map(subscription::handle)
    }))
}

fn watched_once(mut watch: WatchOnce) -> Value {
    object! {
        node: watch.node.take(),
        children: std::mem::take(&mut watch.children),
        handle: subscription::handle(stream::once(async move { watch.changed().await })),
    }
}

pub fn on_cache(cache: Rc<TreeCache>, method: &str, args: &mut Args) -> Result<Task> {
    Ok(match method {
        "get" => answer(cache.get(&args.string("path")?)),
        "children" => answer(cache.children(&args.string("path")?)),
        "nodes" => {
            let nodes = cache.read(Clone::clone).into_iter();
            answer(Value::list(nodes.map(|(path, node)| Value::List(vec![path.into(), node.into()]))))
        }
        "updates" => answer(subscription::handle(updates(cache))),
        "failed" => task(async move { Ok(cache.failed().await) }),
        _ => return Err(unknown(method)),
    })
}

fn updates(cache: Rc<TreeCache>) -> impl Stream<Item = latchd_client::Result<Value>> {
    stream::try_unfold((cache.updates(), cache), async |(mut updates, cache)| {
        let update = tokio::select! {
            biased;
            update = updates.recv() => match update {
                Ok(events) => object! { events: events.to_vec(), gap: false },
                Err(RecvError::Lagged(_)) => object! { events: Value::List(Vec::new()), gap: true },
                Err(RecvError::Closed) => return Ok(None),
            },
            error = cache.failed() => return Err(error),
        };
        Ok(Some((update, (updates, cache))))
    })
}
