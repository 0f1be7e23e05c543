//! The native module of the Python SDK, `latchd._native`, which binds `latchd-client`.
//!
//! Each method builds one future, and its [`call::Caller`] runs that for the blocking API or for asyncio.
//! The runtime must never need the GIL, so no future holds a Python object. The stub `_native.pyi` has the
//! types and the documentation of every method.

#[macro_use]
mod arguments;
mod call;
mod client;
mod doorbell;
mod error;
mod hold;
mod recipes;
mod resource;
mod runtime;
mod slot;
mod subscription;
mod ticket;
mod tree;
mod values;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        call::{Call, Reply},
        client::{Client, connect},
        doorbell::Doorbell,
        hold::Hold,
        recipes::barrier::{Barrier, DoubleBarrier, Round, Waiting},
        recipes::check::CheckRuns,
        recipes::config::{Answerer, Config},
        recipes::counter::Counter,
        recipes::group::{Group, KeptNode, Membership},
        recipes::latch::Latch,
        recipes::lock::{Held, MultiHeld, WriteHeld},
        recipes::queue::{Delivery, Queue},
        recipes::service::{Pick, Registration, Service, ServiceCache},
        resource::Resource,
        runtime::logs::Logs,
        subscription::Subscription,
        ticket::Ticket,
        tree::cache::TreeCache,
        tree::nodes::user_acl,
        tree::transaction::Transaction,
        tree::watch::WatchOnce,
    };
}
