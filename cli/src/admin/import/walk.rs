//! Reads ZooKeeper's persistent nodes, each parent before its children.
//!
//! It goes depth first, so it keeps only the names beside its way down, and never more than one value.

use std::collections::VecDeque;

use anyhow::{Context, Result, bail, ensure};
use latchd_client::proto::ImportedNode;
use latchd_client::{AclEntry, Permission, Stat};
use latchd_server::jute::{Malformed, Reader};

use super::wire::{Code, Op, Wire};
use crate::io::exported::hides_digests;

/// How many nodes are asked for at once. ZooKeeper holds their values until they are read.
const WINDOW: u32 = 64;
/// It names the source's members.
const CONFIG: &str = "/zookeeper/config";
/// In the order of ZooKeeper's bits.
const PERMISSIONS: [Permission; 5] =
    [Permission::Read, Permission::Write, Permission::Create, Permission::Delete, Permission::Admin];

enum Task {
    Read(String),
    List { path: String, children: u32 },
}

pub struct Walk<'a> {
    wire: &'a mut Wire,
    unasked: Vec<Task>,
    asked: VecDeque<Task>,
    /// How many it has passed over.
    pub ephemerals: u64,
}

impl<'a> Walk<'a> {
    /// It sees every write that was acknowledged before.
    pub async fn start(wire: &'a mut Wire) -> Result<Self> {
        wire.ask(Op::Sync, "/");
        let mut walk = Self { wire, unasked: vec![Task::Read("/".into())], asked: [].into(), ephemerals: 0 };
        walk.reply().await.context("cannot read from ZooKeeper")?;
        Ok(walk)
    }

    pub async fn next(&mut self) -> Result<Option<ImportedNode>> {
        loop {
            if self.asked.is_empty() {
                self.ask_more();
            }
            match self.asked.pop_front() {
                None => return Ok(None),
                Some(Task::List { path, .. }) => {
                    self.list(&path).await.with_context(|| format!("cannot list {path}"))?;
                }
                Some(Task::Read(path)) => {
                    if let Some(node) =
                        self.read(&path).await.with_context(|| format!("cannot read {path}"))?
                    {
                        return Ok(Some(node));
                    }
                }
            }
        }
    }

    fn ask_more(&mut self) {
        let mut nodes = 0;
        while nodes < WINDOW
            && let Some(task) = self.unasked.pop()
        {
            match &task {
                Task::Read(path) => {
                    self.wire.ask(Op::GetData, path);
                    self.wire.ask(Op::GetAcl, path);
                    nodes += 1;
                }
                Task::List { path, children } => {
                    self.wire.ask(Op::GetChildren, path);
                    nodes = children.saturating_add(nodes);
                }
            }
            self.asked.push_back(task);
        }
    }

    /// `None` for a node that has gone since it was listed.
    async fn reply(&mut self) -> Result<Option<Vec<u8>>> {
        match self.wire.receive().await? {
            Ok(body) => Ok(Some(body)),
            Err(Code::NO_NODE) => Ok(None),
            Err(Code::NO_AUTH) => bail!("its ACL forbids it: give ZooKeeper's super user as --from-auth"),
            Err(Code(code)) => bail!("ZooKeeper answered with error {code}"),
        }
    }

    async fn list(&mut self, path: &str) -> Result<()> {
        let Some(body) = self.reply().await? else { return Ok(()) };
        let children = Reader(&body).list(Reader::text)?.into_iter();
        let paths = children.map(|name| format!("{}/{name}", path.trim_end_matches('/')));
        self.unasked.extend(paths.filter(|path| path != CONFIG).map(Task::Read));
        Ok(())
    }

    async fn read(&mut self, path: &str) -> Result<Option<ImportedNode>> {
        let (Some(value), Some(acl)) = (self.reply().await?, self.reply().await?) else { return Ok(None) };
        let mut value = Reader(&value);
        let data = value.buffer()?.map(Vec::from);
        let stat = read_stat(&mut value)?;
        if stat.ephemeral_owner != 0 {
            self.ephemerals += 1;
            return Ok(None);
        }
        let acl = Reader(&acl).list(read_acl_entry)?;
        ensure!(
            !hides_digests(&acl),
            "without ADMIN, the digests in its ACL are hidden: give ZooKeeper's super user as --from-auth"
        );
        if stat.num_children > 0 {
            self.unasked.push(Task::List { path: path.to_owned(), children: stat.num_children });
        }
        Ok(Some(ImportedNode { path: path.to_owned(), data, acl, stat: Some(stat) }))
    }
}

fn read_stat(reply: &mut Reader<'_>) -> Result<Stat, Malformed> {
    Ok(Stat {
        czxid: reply.long()?.cast_unsigned(),
        mzxid: reply.long()?.cast_unsigned(),
        ctime_ms: reply.long()?,
        mtime_ms: reply.long()?,
        version: reply.int()?,
        cversion: reply.int()?,
        aversion: reply.int()?,
        ephemeral_owner: reply.long()?.cast_unsigned(),
        data_length: reply.int()?.cast_unsigned(),
        num_children: reply.int()?.cast_unsigned(),
        pzxid: reply.long()?.cast_unsigned(),
    })
}

fn read_acl_entry(reply: &mut Reader<'_>) -> Result<AclEntry, Malformed> {
    let bits = reply.int()?;
    let given = PERMISSIONS.into_iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1);
    let permissions = given.map(|(_, permission)| permission.into()).collect();
    Ok(AclEntry { scheme: reply.text()?.to_owned(), id: reply.text()?.to_owned(), permissions })
}
