//! Who is in a group, and nodes that stay for as long as a program runs.

use std::future;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use latchd_client::{Error, HoldState, Result};
use pyo3::prelude::*;

use crate::arguments::{Acl, Data};
use crate::call::{Caller, Handle, Mode};
use crate::client::Client;
use crate::hold::{Hold, Holding};
use crate::resource::{Open, Resource};
use crate::values::{Object, to_python};

/// A group, whose members each have an id and a status.
#[pyclass(frozen, generic, module = "latchd")]
pub struct Group(Handle<latchd_client::Group>);

/// A place in a group, which is taken again after each expired session.
#[pyclass(frozen, generic, extends = Hold, module = "latchd")]
pub struct Membership;

/// An ephemeral node that is made again whenever it is gone.
#[pyclass(frozen, generic, extends = Resource, module = "latchd")]
pub struct KeptNode(Open<latchd_client::KeptNode>);

to_python!(for latchd_client::Membership, |place, py, caller| Hold::object(py, caller, Membership, place));
to_python!(for latchd_client::KeptNode, |node, py, caller| Resource::object(py, caller, node, KeptNode));

impl Holding for latchd_client::Membership {
    fn state(&self) -> HoldState {
        self.state()
    }

    fn lost(&self) -> BoxFuture<'_, Error> {
        self.lost().boxed()
    }

    fn release(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        self.leave().boxed()
    }
}

impl KeptNode {
    fn release_on(&self, caller: &Caller, raised: Option<&Bound<'_, PyAny>>) -> PyResult<Object> {
        let slot = self.0.slot.clone();
        caller.end_block(raised, Ok(()), async move {
            let Some(node) = slot.take() else { return Ok(()) };
            Ok(node.release().await?)
        })
    }
}

/// As a hold does, it stays when the program forgets it.
impl Drop for KeptNode {
    fn drop(&mut self) {
        let slot = self.0.slot.clone();
        self.0.caller.keep(async move {
            slot.lend(|_| future::pending::<()>()).await;
        });
    }
}

#[pymethods]
impl Client {
    #[pyo3(signature = (path, *, acl=None))]
    fn group(&self, path: String, acl: Option<Acl>) -> Group {
        Group(self.0.map(|client| with!(client.group(path), acl)))
    }

    #[pyo3(signature = (path, data=Data(Vec::new())))]
    fn keep_node(&self, path: String, data: Data) -> PyResult<Object> {
        self.0.run(|client| async move { client.keep_node(&path, data.0).await })
    }
}

#[pymethods]
impl Group {
    #[pyo3(signature = (id, status=Data(Vec::new())))]
    fn join(&self, id: String, status: Data) -> PyResult<Object> {
        self.0.run(|group| async move { group.join(id, status.0).await })
    }

    fn update(&self, id: String, status: Data) -> PyResult<Object> {
        self.0.run(|group| async move { group.update(id, status.0).await })
    }

    fn members(&self) -> PyResult<Object> {
        self.0.run(|group| async move { group.members().await })
    }

    fn watch(&self) -> PyResult<Object> {
        self.0.run(|group| async move { group.watch().await })
    }
}

#[pymethods]
impl Membership {
    fn update(this: &Bound<'_, Self>, status: Data) -> PyResult<Object> {
        this.as_super().get().use_with(|place: &latchd_client::Membership| place.update(status.0).boxed())
    }

    fn leave(this: &Bound<'_, Self>) -> PyResult<Object> {
        this.as_super().get().release()
    }
}

#[pymethods]
impl KeptNode {
    fn set(&self, data: Data) -> PyResult<Object> {
        self.0.run(None, |node| async move { node.set(data.0).await })
    }

    fn release(&self) -> PyResult<Object> {
        self.release_on(&self.0.caller, None)
    }

    #[pyo3(signature = (_class, raised, _traceback, /))]
    fn __exit__(
        &self,
        _class: Object,
        raised: Option<&Bound<'_, PyAny>>,
        _traceback: Object,
    ) -> PyResult<Object> {
        self.release_on(&self.0.caller.in_mode(Mode::Blocking), raised)
    }

    #[pyo3(signature = (_class, raised, _traceback, /))]
    fn __aexit__(
        &self,
        _class: Object,
        raised: Option<&Bound<'_, PyAny>>,
        _traceback: Object,
    ) -> PyResult<Object> {
        self.release_on(&self.0.caller, raised)
    }
}
