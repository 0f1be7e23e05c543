//! Reading and writing znodes.

use std::time::Duration;

use latchd_proto::v1::{
    CreateRequest, DeleteRequest, ExistsRequest, GetAclRequest, GetRequest, Lifetime, ListRequest,
    SetAclRequest, SetRequest, SyncRequest,
};

use crate::{Acl, Client, Op, Result, Stat};

/// A znode as it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// None is ZooKeeper's null, which differs from empty.
    pub data: Option<Vec<u8>>,
    /// Its metadata.
    pub stat: Stat,
}

impl Node {
    /// The data, with null as empty.
    pub fn bytes(&self) -> &[u8] {
        self.data.as_deref().unwrap_or_default()
    }
}

/// A znode that was just made.
#[derive(Clone, Debug, PartialEq)]
pub struct Created {
    /// Its path, with the suffix if it is sequential.
    pub path: String,
    /// Its metadata.
    pub stat: Stat,
}

/// One page of a node's children.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    /// In order, and relative to the node.
    pub names: Vec<String>,
    /// What to give to [`after`](Op::after) for the next page. None on the last.
    pub next: Option<String>,
    /// The node's own metadata.
    pub stat: Stat,
}

/// The tree.
impl Client {
    /// Creates a node: a persistent one, unless an option says otherwise.
    pub fn create(
        &self,
        path: impl Into<String>,
        data: impl Into<Vec<u8>>,
    ) -> Op<'_, CreateRequest, Created> {
        let path = path.into();
        let data = Some(data.into());
        let request = CreateRequest { path, data, acl: self.default_acl(), ..Default::default() };
        self.write(request, |made| Created { path: made.path, stat: made.stat.unwrap_or_default() })
    }

    /// Reads a node's data and metadata.
    pub fn get(&self, path: impl Into<String>) -> Op<'_, GetRequest, Node> {
        let request = GetRequest { path: path.into(), ..Default::default() };
        self.read(request, |node| Node { data: node.data, stat: node.stat.unwrap_or_default() })
    }

    /// Reads a node's metadata, or None if there is no such node.
    pub fn exists(&self, path: impl Into<String>) -> Op<'_, ExistsRequest, Option<Stat>> {
        self.read(ExistsRequest { path: path.into(), ..Default::default() }, |found| found.stat)
    }

    /// Replaces a node's data.
    pub fn set(&self, path: impl Into<String>, data: impl Into<Vec<u8>>) -> Op<'_, SetRequest, Stat> {
        let request = SetRequest { path: path.into(), data: Some(data.into()), ..Default::default() };
        self.write(request, |done| done.stat.unwrap_or_default())
    }

    /// Deletes a node.
    pub fn delete(&self, path: impl Into<String>) -> Op<'_, DeleteRequest, ()> {
        self.write(DeleteRequest { path: path.into(), ..Default::default() }, drop)
    }

    /// Deletes a node and everything below. If that is too much for one write it goes
    /// in parts, so others can see it half done, and an error can leave it so.
    pub async fn delete_in_parts(&self, path: &str) -> Result<()> {
        self.delete(path).recursive().with(|request| request.in_parts = true).await
    }

    /// Reads one page of a node's children.
    pub fn list(&self, path: impl Into<String>) -> Op<'_, ListRequest, Listing> {
        self.read(ListRequest { path: path.into(), ..Default::default() }, |page| Listing {
            names: page.names,
            next: Some(page.next).filter(|next| !next.is_empty()),
            stat: page.stat.unwrap_or_default(),
        })
    }

    /// The names of all of a node's children, in order, however many pages they take.
    pub async fn children(&self, path: &str) -> Result<Vec<String>> {
        let request = |after| ListRequest { path: path.to_owned(), after, ..Default::default() };
        self.all_pages(request, |page| (page.names, page.next)).await
    }

    /// Reads a node's ACL and metadata.
    pub fn get_acl(&self, path: impl Into<String>) -> Op<'_, GetAclRequest, (Acl, Stat)> {
        let request = GetAclRequest { path: path.into(), ..Default::default() };
        self.read(request, |node| (node.acl.into(), node.stat.unwrap_or_default()))
    }

    /// Replaces a node's ACL.
    pub fn set_acl(&self, path: impl Into<String>, acl: Acl) -> Op<'_, SetAclRequest, Stat> {
        let request = SetAclRequest { path: path.into(), acl: acl.into(), ..Default::default() };
        self.write(request, |done| done.stat.unwrap_or_default())
    }

    /// Waits until the member has every write acknowledged so far, and gives its zxid.
    pub fn sync(&self) -> Op<'_, SyncRequest, u64> {
        self.read(SyncRequest {}, |done| done.zxid)
    }
}

/// The options of [`Client::create`].
impl Op<'_, CreateRequest, Created> {
    /// The node goes when the session ends.
    pub fn ephemeral(self) -> Self {
        self.with(|request| request.set_lifetime(Lifetime::Ephemeral))
    }

    /// The node goes soon after its last child does.
    pub fn container(self) -> Self {
        self.with(|request| request.set_lifetime(Lifetime::Container))
    }

    /// The node goes once it has no children and has not been changed for this long.
    pub fn ttl(self, ttl: Duration) -> Self {
        self.with(|request| {
            request.set_lifetime(Lifetime::Ttl);
            request.ttl_ms = crate::engine::milliseconds(ttl);
        })
    }

    /// Appends ten digits to the name, counted by the parent.
    pub fn sequential(self) -> Self {
        self.with(|request| request.sequential = true)
    }

    /// Also creates missing parents.
    pub fn parents(self) -> Self {
        self.with(|request| request.parents = true)
    }

    /// Deleting the node then needs WRITE or DELETE on the node itself, as for a recipe's node.
    pub fn guarded(self) -> Self {
        self.with(|request| request.guarded = true)
    }

    /// Gives the node ZooKeeper's null in place of its data.
    pub fn null_data(self) -> Self {
        self.with(|request| request.data = None)
    }

    /// Gives the node this ACL, rather than the client's default.
    pub fn acl(self, acl: Acl) -> Self {
        self.with(|request| request.acl = acl.into())
    }
}

/// The options of [`Client::set`].
impl Op<'_, SetRequest, Stat> {
    /// Writes only if the node has this version.
    pub fn version(self, version: i32) -> Self {
        self.with(|request| request.version = Some(version))
    }
}

/// The options of [`Client::set_acl`].
impl Op<'_, SetAclRequest, Stat> {
    /// Writes only if the node has this `aversion`.
    pub fn version(self, aversion: i32) -> Self {
        self.with(|request| request.version = Some(aversion))
    }
}

/// The options of [`Client::delete`].
impl Op<'_, DeleteRequest, ()> {
    /// Deletes only if the node has this version.
    pub fn version(self, version: i32) -> Self {
        self.with(|request| request.version = Some(version))
    }

    /// Also deletes everything below, all or nothing. For more than 100,000 nodes, use
    /// [`delete_in_parts`](Client::delete_in_parts).
    pub fn recursive(self) -> Self {
        self.with(|request| request.recursive = true)
    }
}

/// The options of [`Client::list`].
impl Op<'_, ListRequest, Listing> {
    /// Lists all descendants, each parent before its children.
    pub fn recursive(self) -> Self {
        self.with(|request| request.recursive = true)
    }

    /// The most names in the page, up to 10,000.
    pub fn limit(self, limit: u32) -> Self {
        self.with(|request| request.limit = limit)
    }

    /// Goes on from the [`next`](Listing::next) of the page before.
    pub fn after(self, next: impl Into<String>) -> Self {
        self.with(|request| request.after = next.into())
    }
}
