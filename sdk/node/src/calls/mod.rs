//! The calls that JavaScript can make, by names such as `tree.create`.

mod client;
mod config;
mod hold;
mod locks;
mod recipes;
mod service;
mod subscription;
mod ticket;
mod tree;

use std::future::ready;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use napi::{Error, Result};

pub use self::client::connect;
use crate::args::Args;
use crate::value::{Handle, Value};

/// A call. Dropping it cancels the call.
pub type Task = LocalBoxFuture<'static, latchd_client::Result<Value>>;

pub fn on(target: &Handle, name: &str, args: &mut Args) -> Result<Task> {
    let (group, method) = name.split_once('.').ok_or_else(|| unknown(name))?;
    match group {
        "hold" => hold::call(target.get()?, method, args),
        "subscription" => Ok(subscription::next(target.get()?)),
        "ticket" => ticket::call(target.get()?, method),
        "cache" => tree::on_cache(target.get()?, method, args),
        "client" => client::call(target.get()?, method),
        "tree" => tree::call(target.get()?, method, args),
        "locks" => locks::call(target.get()?, method, args),
        "latch" => locks::on_latch(target.get()?, method, args),
        "barrier" => recipes::on_barrier(target.get()?, method, args),
        "queue" => recipes::on_queue(target.get()?, method, args),
        "counter" => recipes::on_counter(target.get()?, method, args),
        "group" => recipes::on_group(target.get()?, method, args),
        "update" => config::answer(target.get()?, method, args),
        "config" => config::call(target.get()?, method, args),
        "service" => service::call(target.get()?, method, args),
        "check" => service::on_check(target.get()?, method, args),
        _ => Err(unknown(name)),
    }
}

fn unknown(name: &str) -> Error {
    Error::from_reason(format!("there is no call named {name}"))
}

fn task<T: Into<Value> + 'static>(work: impl Future<Output = latchd_client::Result<T>> + 'static) -> Task {
    work.map_ok(Into::into).boxed_local()
}

fn answer(value: impl Into<Value>) -> Task {
    task(ready(Ok(value.into())))
}

/// Sends a unary request with the options that are given, unless an unknown one is left.
macro_rules! send {
    ($args:ident, $request:expr $(, $($options:tt)+)?) => {{
        let request = $request;
        $(let request = $crate::args::with_options!($args, request, $($options)+);)?
        $args.finish().map(|()| $crate::calls::task(request.send()))
    }};
}
use send;
