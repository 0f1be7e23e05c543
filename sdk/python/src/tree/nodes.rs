//! Reading and writing znodes.

use latchd_client::proto::CreateRequest;
use latchd_client::{Created, Op};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arguments::{Acl, Data, Fence, Seconds};
use crate::client::Client;
use crate::values::Object;

/// The arguments of a create, by itself or in a transaction.
pub struct NewNode {
    pub path: String,
    pub data: Option<Data>,
    pub ephemeral: bool,
    pub sequential: bool,
    pub parents: bool,
    pub container: bool,
    pub ttl: Option<Seconds>,
    pub guarded: bool,
    pub acl: Option<Acl>,
}

impl NewNode {
    pub fn checked(self) -> PyResult<Self> {
        if u8::from(self.ephemeral) + u8::from(self.container) + u8::from(self.ttl.is_some()) > 1 {
            return Err(PyValueError::new_err("give only one of ephemeral, container and ttl"));
        }
        Ok(self)
    }

    pub fn create(self, client: &latchd_client::Client) -> Op<'_, CreateRequest, Created> {
        let Self { path, data, ephemeral, sequential, parents, container, ttl, guarded, acl } = self;
        let null_data = data.is_none();
        let create = client.create(path, data.map(|data| data.0).unwrap_or_default());
        with!(create, ttl, acl; ephemeral, sequential, parents, container, guarded, null_data)
    }
}

#[pyfunction]
#[pyo3(signature = (user, password, permissions="cdrwa"))]
pub fn user_acl(user: &str, password: &str, permissions: &str) -> PyResult<String> {
    let permissions = latchd_client::Acl::permissions(permissions)
        .ok_or_else(|| PyValueError::new_err("permissions are letters of cdrwa"))?;
    Ok(latchd_client::Acl::default().allow_user(user, password, &permissions).to_string())
}

#[pymethods]
impl Client {
    #[pyo3(signature = (
        path, data=Some(Data(Vec::new())), *, ephemeral=false, sequential=false, parents=false,
        container=false, ttl=None, guarded=false, acl=None, fence=None
    ))]
    fn create(
        &self,
        path: String,
        data: Option<Data>,
        ephemeral: bool,
        sequential: bool,
        parents: bool,
        container: bool,
        ttl: Option<Seconds>,
        guarded: bool,
        acl: Option<Acl>,
        fence: Option<Fence>,
    ) -> PyResult<Object> {
        let node =
            NewNode { path, data, ephemeral, sequential, parents, container, ttl, guarded, acl }.checked()?;
        self.0.run(|client| async move { with!(node.create(&client), fence).await })
    }

    #[pyo3(signature = (path, *, local=false))]
    fn get(&self, path: String, local: bool) -> PyResult<Object> {
        self.0.run(|client| async move { with!(client.get(path); local).await })
    }

    #[pyo3(signature = (path, *, local=false))]
    fn exists(&self, path: String, local: bool) -> PyResult<Object> {
        self.0.run(|client| async move { with!(client.exists(path); local).await })
    }

    #[pyo3(signature = (path, data, *, version=None, fence=None))]
    fn set(&self, path: String, data: Data, version: Option<i32>, fence: Option<Fence>) -> PyResult<Object> {
        self.0.run(|client| async move { with!(client.set(path, data.0), version, fence).await })
    }

    #[pyo3(signature = (path, *, version=None, recursive=false, fence=None))]
    fn delete(
        &self,
        path: String,
        version: Option<i32>,
        recursive: bool,
        fence: Option<Fence>,
    ) -> PyResult<Object> {
        self.0.run(|client| async move { with!(client.delete(path), version, fence; recursive).await })
    }

    fn delete_in_parts(&self, path: String) -> PyResult<Object> {
        self.0.run(|client| async move { client.delete_in_parts(&path).await })
    }

    #[pyo3(signature = (path, *, recursive=false, limit=None, after=None, local=false))]
    fn list(
        &self,
        path: String,
        recursive: bool,
        limit: Option<u32>,
        after: Option<String>,
        local: bool,
    ) -> PyResult<Object> {
        self.0.run(|client| async move { with!(client.list(path), limit, after; recursive, local).await })
    }

    fn children(&self, path: String) -> PyResult<Object> {
        self.0.run(|client| async move { client.children(&path).await })
    }

    #[pyo3(signature = (path, *, local=false))]
    fn get_acl(&self, path: String, local: bool) -> PyResult<Object> {
        self.0.run(|client| async move { with!(client.get_acl(path); local).await })
    }

    #[pyo3(signature = (path, acl, *, version=None, fence=None))]
    fn set_acl(
        &self,
        path: String,
        acl: Acl,
        version: Option<i32>,
        fence: Option<Fence>,
    ) -> PyResult<Object> {
        self.0.run(|client| async move { with!(client.set_acl(path, acl.0), version, fence).await })
    }

    fn sync(&self) -> PyResult<Object> {
        self.0.run(|client| async move { client.sync().await })
    }
}
