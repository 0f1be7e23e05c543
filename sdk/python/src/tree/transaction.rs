//! Several writes that apply together or not at all.

use latchd_client::proto::operation::Operation;
use latchd_client::proto::{Check, CheckAbsent};
use pyo3::prelude::*;

use super::nodes::NewNode;
use crate::arguments::{Acl, Data, Fence, Seconds};
use crate::call::Handle;
use crate::client::Client;
use crate::values::Object;

/// Writes that apply together or not at all, once they are committed.
#[pyclass(generic, module = "latchd")]
pub struct Transaction {
    handle: Handle<latchd_client::Client>,
    steps: Vec<Operation>,
    fences: Vec<latchd_client::Fence>,
}

type This<'py> = PyRefMut<'py, Transaction>;

fn then(mut this: This<'_>, step: impl FnOnce(&latchd_client::Client) -> Operation) -> This<'_> {
    let step = step(&this.handle.recipe);
    this.steps.push(step);
    this
}

#[pymethods]
impl Client {
    fn transaction(&self) -> Transaction {
        Transaction { handle: self.0.clone(), steps: Vec::new(), fences: Vec::new() }
    }
}

#[pymethods]
impl Transaction {
    #[pyo3(signature = (
        path, data=Some(Data(Vec::new())), *, ephemeral=false, sequential=false, parents=false,
        container=false, ttl=None, guarded=false, acl=None
    ))]
    fn create(
        this: This<'_>,
        path: String,
        data: Option<Data>,
        ephemeral: bool,
        sequential: bool,
        parents: bool,
        container: bool,
        ttl: Option<Seconds>,
        guarded: bool,
        acl: Option<Acl>,
    ) -> PyResult<This<'_>> {
        let node =
            NewNode { path, data, ephemeral, sequential, parents, container, ttl, guarded, acl }.checked()?;
        Ok(then(this, |client| node.create(client).into()))
    }

    #[pyo3(signature = (path, data, *, version=None))]
    fn set(this: This<'_>, path: String, data: Data, version: Option<i32>) -> This<'_> {
        then(this, |client| with!(client.set(path, data.0), version).into())
    }

    #[pyo3(signature = (path, *, version=None, recursive=false))]
    fn delete(this: This<'_>, path: String, version: Option<i32>, recursive: bool) -> This<'_> {
        then(this, |client| with!(client.delete(path), version; recursive).into())
    }

    #[pyo3(signature = (path, acl, *, version=None))]
    fn set_acl(this: This<'_>, path: String, acl: Acl, version: Option<i32>) -> This<'_> {
        then(this, |client| with!(client.set_acl(path, acl.0), version).into())
    }

    fn check_exists(this: This<'_>, path: String) -> This<'_> {
        then(this, |_| Operation::Check(Check { path, version: None }))
    }

    fn check_version(this: This<'_>, path: String, version: i32) -> This<'_> {
        then(this, |_| Operation::Check(Check { path, version: Some(version) }))
    }

    fn check_absent(this: This<'_>, path: String) -> This<'_> {
        then(this, |_| Operation::CheckAbsent(CheckAbsent { path }))
    }

    fn check_held(mut this: This<'_>, fence: Fence) -> This<'_> {
        this.fences.push(fence.0);
        this
    }

    fn commit(&self) -> PyResult<Object> {
        let steps = self.steps.clone();
        let fences = self.fences.clone();
        self.handle.run(|client| async move {
            let transaction = steps.into_iter().fold(client.transaction(), latchd_client::Transaction::then);
            Ok(fences.into_iter().fold(transaction, latchd_client::Transaction::check_held).await?.results)
        })
    }
}
