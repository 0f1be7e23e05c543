//! A request for a hold that has its place in the wait queue.

use std::cell::RefCell;
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use latchd_client::{Guard, Ticket};
use napi::{Error, Result};

use super::hold::Hold;
use super::{Task, answer, task, unknown};
use crate::args::Args;
use crate::value::Value;

/// A ticket, whatever its grant.
pub trait Request {
    fn is_waiting(&self) -> bool;
    fn ready(&self) -> LocalBoxFuture<'_, ()>;
    fn granted(self: Box<Self>) -> Task;
}

impl<T: 'static> Request for (Ticket<T>, fn(Guard<T>) -> Hold) {
    fn is_waiting(&self) -> bool {
        self.0.is_waiting()
    }

    fn ready(&self) -> LocalBoxFuture<'_, ()> {
        self.0.ready().boxed_local()
    }

    fn granted(self: Box<Self>) -> Task {
        let (ticket, hold) = *self;
        task(ticket.granted().map_ok(hold))
    }
}

/// Empty once it is used. A call of `ready` shares the request while it waits.
type Slot = RefCell<Option<Rc<Box<dyn Request>>>>;

/// Waits for the grant. With the argument `onlyQueue`, it gives a ticket once the request has its place.
pub fn wait<T: 'static>(
    args: &mut Args,
    ask: impl FnOnce() -> Ticket<T> + 'static,
    hold: fn(Guard<T>) -> Hold,
) -> Result<Task> {
    if !args.or_default::<bool>("onlyQueue")? {
        return Ok(task(async move { ask().granted().await.map(hold) }));
    }
    Ok(task(async move {
        let request: Box<dyn Request> = Box::new((ask().in_line().await?, hold));
        Ok(Value::Handle(Rc::<Slot>::new(RefCell::new(Some(Rc::new(request))))))
    }))
}

pub fn call(slot: Rc<Slot>, method: &str) -> Result<Task> {
    let used = || Error::from_reason("the ticket was used");
    let shared = || slot.borrow().clone().ok_or_else(used);
    Ok(match method {
        "isWaiting" => answer(shared()?.is_waiting()),
        "ready" => {
            let request = shared()?;
            task(async move {
                request.ready().await;
                Ok(true)
            })
        }
        "granted" => slot.take().and_then(Rc::into_inner).ok_or_else(used)?.granted(),
        _ => return Err(unknown(method)),
    })
}
