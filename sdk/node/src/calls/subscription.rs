//! Streams of updates.

use std::rc::Rc;

use futures_util::stream::LocalBoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};
use latchd_client::Result;
use tokio::sync::Mutex;

use super::{Task, task};
use crate::value::{Value, object};

/// The mutex is fair, so calls that overlap get updates in the order made.
type Updates = Mutex<LocalBoxStream<'static, Result<Value>>>;

pub fn handle<T: Into<Value> + 'static>(updates: impl Stream<Item = Result<T>> + 'static) -> Value {
    Value::Handle(Rc::<Updates>::new(Mutex::new(updates.map_ok(Into::into).fuse().boxed_local())))
}

pub fn next(updates: Rc<Updates>) -> Task {
    task(async move {
        // Only `poll` takes an update, since it hands that over before the call can be cancelled.
        tokio::task::yield_now().await;
        let update = updates.lock().await.next().await.transpose()?;
        Ok(object! { done: update.is_none(), value: update })
    })
}
