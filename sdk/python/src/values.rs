//! The Rust client's results, as Python objects.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use latchd_client::proto::{CounterChange, ItemCounts, OperationResult};
use latchd_client::{
    Acl, Audience, Changes, Claimant, ConfigUpdate, Created, Event, Fence, GroupMember, Instance, Item,
    Listing, LockState, Node, Revision, Rollout, Roster, Schema, Stat, Subscriber,
};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyRange};

use crate::call::{Caller, Value};
use crate::error::Fault;

pub type Object = Py<PyAny>;

/// A result. It becomes a Python object only on the caller's thread, which has the GIL.
pub trait ToPython: Boxed + Send + 'static {
    fn into_python(self, py: Python<'_>, caller: &Caller) -> PyResult<Object>
    where
        Self: Sized;
}

/// The same for a result whose type has been erased.
pub trait Boxed {
    fn boxed_to_python(self: Box<Self>, py: Python<'_>, caller: &Caller) -> PyResult<Object>;
}

impl<T: ToPython> Boxed for T {
    fn boxed_to_python(self: Box<Self>, py: Python<'_>, caller: &Caller) -> PyResult<Object> {
        (*self).into_python(py, caller)
    }
}

/// Implements [`ToPython`] by an expression over the value, the interpreter and the caller.
macro_rules! to_python {
    ($([$($bounds:tt)*])? for $type:ty, |$value:pat_param, $py:pat_param, $caller:pat_param| $body:expr) => {
        impl$(<$($bounds)*>)? $crate::values::ToPython for $type {
            fn into_python(self, $py: Python<'_>, $caller: &$crate::call::Caller) -> PyResult<Object> {
                let $value = self;
                $body
            }
        }
    };
}

pub(crate) use to_python;

macro_rules! plain_values {
    ($($type:ty),+) => { $(to_python!(for $type, |value, py, _| value.into_py_any(py));)+ };
}

plain_values!(bool, i32, u32, i64, u64, String, Vec<u8>);

to_python!(for (), |(), py, _| Ok(py.None()));
to_python!(for Value, |value, py, caller| value.boxed_to_python(py, caller));
to_python!(for Duration, |time, py, _| time.as_secs_f64().into_py_any(py));
to_python!(for Acl, |acl, py, _| acl.to_string().into_py_any(py));
to_python!(for Fault, |fault, py, _| Ok(PyErr::from(fault).into_value(py).into_any()));
to_python!(for RangeInclusive<i64>, |ids, py, _| {
    py.get_type::<PyRange>().call1((ids.start(), i128::from(*ids.end()) + 1)).map(Bound::unbind)
});
to_python!([T: ToPython] for Option<T>, |option, py, caller| {
    option.map_or_else(|| Ok(py.None()), |value| value.into_python(py, caller))
});
to_python!([T: ToPython] for latchd_client::Result<T>, |result, py, caller| match result {
    Ok(value) => value.into_python(py, caller),
    Err(error) => Fault::Call(error).into_python(py, caller),
});
to_python!([A: ToPython, B: ToPython] for (A, B), |(first, second), py, caller| {
    (first.into_python(py, caller)?, second.into_python(py, caller)?).into_py_any(py)
});
to_python!([T: ToPython] for Vec<T>, |items, py, caller| {
    let items = items.into_iter().map(|item| item.into_python(py, caller));
    items.collect::<PyResult<Vec<_>>>()?.into_py_any(py)
});
to_python!([K: ToPython, V: ToPython] for BTreeMap<K, V>, |map, py, caller| {
    let dict = PyDict::new(py);
    for (key, value) in map {
        dict.set_item(key.into_python(py, caller)?, value.into_python(py, caller)?)?;
    }
    Ok(dict.into_any().unbind())
});

/// A member of an enum in `latchd._values`: the enum's name, and its own.
pub struct Member(pub &'static str, pub &'static str);

to_python!(for Member, |Member(class, name), py, _| {
    static VALUES: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let values = VALUES.get_or_try_init(py, || py.import("latchd._values").map(Bound::unbind))?;
    values.getattr(py, class)?.getattr(py, name)
});

/// Each becomes the dataclass of the same name in `latchd._values`, from these fields in order.
macro_rules! dataclasses {
    ($($class:ident $(<$item:ty>)? |$value:ident| ($($field:expr),+);)+) => {$(
        to_python!(for $class $(<$item>)?, |$value, py, caller| {
            static CLASS: PyOnceLock<Object> = PyOnceLock::new();
            let class = CLASS.import(py, "latchd._values", stringify!($class))?;
            Ok(class.call1(($($field.into_python(py, caller)?,)+))?.unbind())
        });
    )+};
}

dataclasses! {
    Stat |it| (
        it.czxid, it.mzxid, it.pzxid, it.ctime_ms, it.mtime_ms, it.version, it.cversion, it.aversion,
        it.ephemeral_owner, it.data_length, it.num_children
    );
    Node |it| (it.bytes().to_vec(), it.stat, it.data.is_none());
    Created |it| (it.path, it.stat);
    Listing |it| (it.names, it.next, it.stat);
    OperationResult |it| (it.path, it.stat);
    Event |it| (Member("EventKind", it.kind().as_str_name()), it.path, it.data, it.stat);
    Changes |it| (it.reset, it.events, it.zxid);
    Fence |it| (it.path, it.token);
    Claimant |it| (
        it.node, it.session, it.token, it.since_ms, it.label, it.address, it.shared, it.asked, it.expired
    );
    LockState |it| (
        Member("LockKind", it.kind().as_str_name()), it.path, it.holders, it.waiters, it.holder_count,
        it.waiter_count, it.size
    );
    Item |it| (it.data, it.put_ms, it.returns);
    ItemCounts |it| (it.ready, it.delayed, it.taken, it.consumers_waiting);
    CounterChange |it| (it.before, it.after);
    GroupMember |it| (it.id, it.status, it.since_ms);
    Instance |it| (
        it.address, it.id, it.metadata, it.weight, it.draining, it.load, it.persistent, it.unhealthy
    );
    Roster<GroupMember> |it| (Arc::unwrap_or_clone(it.all), it.joined, it.changed, it.gone);
    Roster<Instance> |it| (Arc::unwrap_or_clone(it.all), it.joined, it.changed, it.gone);
    Revision |it| (it.revision, it.value, it.zxid, it.published_ms, it.gray, it.author, it.message);
    ConfigUpdate |it| (it.current, it.gap, it.stale, it.answerer);
    Audience |it| (it.labels, it.percent);
    Schema |it| (it.format, it.json_schema);
    Subscriber |it| (
        it.id, it.labels, it.address, it.revision, it.gray, it.applied, it.rejection, it.last_applied,
        it.member, it.disconnected
    );
    Rollout |it| (it.complete, it.applied, it.remaining, it.subscribers, it.unanswered);
}
