//! A request for a hold that has its place in the wait queue.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use latchd_client::{Guard, Result};
use pyo3::prelude::*;

use crate::call::Value;
use crate::error::Fault;
use crate::resource::{Open, Resource, closed};
use crate::slot::Slot;
use crate::values::{Object, ToPython, to_python};

/// A ticket of the Rust client, whatever its grant.
pub trait Request: Send + Sync {
    fn is_waiting(&self) -> bool;
    fn ready(&self) -> BoxFuture<'_, ()>;
    fn granted(self: Box<Self>) -> BoxFuture<'static, Result<Value>>;
}

impl<T: Send + Sync + 'static> Request for latchd_client::Ticket<T>
where
    Guard<T>: ToPython,
{
    fn is_waiting(&self) -> bool {
        self.is_waiting()
    }

    fn ready(&self) -> BoxFuture<'_, ()> {
        self.ready().boxed()
    }

    fn granted(self: Box<Self>) -> BoxFuture<'static, Result<Value>> {
        (*self).granted().map_ok(|guard| Box::new(guard) as Value).boxed()
    }
}

/// Waits until the request has its place.
pub async fn in_line<T>(ticket: latchd_client::Ticket<T>) -> Result<Box<dyn Request>>
where
    latchd_client::Ticket<T>: Request + 'static,
{
    Ok(Box::new(ticket.in_line().await?))
}

/// A request for a hold that has its place. Closing it withdraws it.
#[pyclass(frozen, generic, extends = Resource, module = "latchd")]
pub struct Ticket(Open<Box<dyn Request>>);

to_python!(for Box<dyn Request>, |request, py, caller| Resource::object(py, caller, request, Ticket));

/// A wait that is interrupted leaves no claim.
struct WithdrawOnDrop(Arc<Slot<Box<dyn Request>>>);

impl Drop for WithdrawOnDrop {
    fn drop(&mut self) {
        self.0.take();
    }
}

#[pymethods]
impl Ticket {
    #[getter]
    fn is_waiting(&self) -> bool {
        self.0.slot.read(|request| request.is_waiting()).unwrap_or(false)
    }

    fn granted(&self) -> PyResult<Object> {
        self.0.caller.check_process()?;
        let slot = WithdrawOnDrop(self.0.slot.clone());
        self.0.caller.run(async move {
            slot.0.lend(|request| async move { request.ready().await }).await;
            let request = slot.0.take().ok_or_else(closed)?;
            request.granted().await.map_err(Fault::Call)
        })
    }
}
