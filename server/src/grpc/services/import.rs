//! `Cluster.Import`. The call has a session of its own, whose end drops whatever was not finished.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use latchd_core::{
    Attachment, Caller, Command, Data, Error, Import, Imported, Password, Path, SessionId, Stat, Version,
    Zxid,
};
use latchd_proto::v1::import_request::Part;
use latchd_proto::v1::{Failure, ImportRequest, ImportResponse, ImportedNode, Outcome};
use latchd_replica::Link;
use tonic::Code;

use crate::audit::Act;
use crate::grpc::convert;
use crate::grpc::failure::{IntoFailure, failure, shutting_down};
use crate::grpc::routes::Routes;
use crate::grpc::transport::{Incoming, or_refuse, respond_once};
use crate::{AccessError, Context};

const SESSION_TIMEOUT: Duration = Duration::from_secs(30);
const TOUCH_EVERY: Duration = Duration::from_secs(1);

pub(super) fn add(routes: &mut Routes) {
    routes.serve("Cluster/Import", async |context, request| or_refuse(serve(context, request).await));
}

async fn serve(context: Arc<Context>, request: Request) -> Result<Response, Failure> {
    let incoming = Incoming::accept(context.clone(), request)?;
    let act = Act::new("grpc", &incoming.caller, format_args!("Import"));
    act.allow(context.access.require_admin(&incoming.caller)).map_err(AccessError::into_failure)?;
    let result = import(&context, incoming).await;
    result.inspect(|_| act.succeed()).inspect_err(|failure| act.fail(&failure.message)).map(respond_once)
}

async fn import(context: &Context, incoming: Incoming) -> Result<ImportResponse, Failure> {
    let link = incoming.link()?;
    let address = incoming.caller.address;
    let open = Command::OpenSession { password: Password(rand::random()), timeout: SESSION_TIMEOUT, address };
    let opened = link.write(open).await.map_err(|failed| failed.error.into_failure())?;
    let session = Session { link, by: Attachment { session: SessionId(opened.zxid.0), epoch: 0 } };
    tokio::select! {
        result = session.receive(incoming) => result,
        never = session.keep_alive() => match never {},
        () = context.stopping.cancelled() => Err(shutting_down(Outcome::Unknown)),
    }
}

struct Session {
    link: Link,
    by: Attachment,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.link.submit(Command::CloseSession(self.by), |_, _| {});
    }
}

impl Session {
    async fn keep_alive(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(TOUCH_EVERY).await;
            self.link.touch(self.by.session);
        }
    }

    async fn receive(&self, mut incoming: Incoming) -> Result<ImportResponse, Failure> {
        self.write(Import::Begin).await?;
        let mut znodes = 0;
        let mut verified = None;
        loop {
            match incoming.next::<ImportRequest>().await?.and_then(|request| request.part) {
                Some(Part::Copy(batch)) => {
                    znodes += batch.nodes.len() as u64;
                    self.write(Import::Add(parse_all(batch.nodes)?)).await?;
                }
                Some(Part::Verify(batch)) => {
                    *verified.get_or_insert(0) += batch.nodes.len() as u64;
                    parse_all(batch.nodes)?.iter().try_for_each(|node| self.verify(node))?;
                }
                Some(Part::FinishAboveZxid(source)) => {
                    if let Some(verified) = verified.filter(|verified| *verified != znodes) {
                        return Err(differs(format!("{znodes} znodes were copied, and it has {verified}")));
                    }
                    let Zxid(zxid) = self.write(Import::Finish(Zxid(source))).await?;
                    return Ok(ImportResponse { znodes, zxid });
                }
                None => return Err(Error::BadArgument("the import was not finished".into()).into_failure()),
            }
        }
    }

    async fn write(&self, import: Import) -> Result<Zxid, Failure> {
        let needs_empty = !matches!(import, Import::Add(_));
        match self.link.write(Command::Import(self.by, import)).await.map_err(Error::from) {
            Ok(committed) => Ok(committed.zxid),
            Err(Error::NodeExists(path)) if needs_empty => {
                let why = format!("an import needs an empty cluster, and this one has {path}");
                Err(failure(Code::FailedPrecondition, "REFUSED", Outcome::Rejected, why))
            }
            Err(error) => Err(error.into_failure()),
        }
    }

    fn verify(&self, node: &Imported) -> Result<(), Failure> {
        let is_same = self.link.read(|view| view.state().has_staged(self.by.session, node));
        if is_same.map_err(Error::into_failure)? {
            return Ok(());
        }
        Err(differs(format!("{} is new or has changed", node.path)))
    }
}

fn differs(how: String) -> Failure {
    let why = format!("the source differs from the copy: {how}. Stop its clients, and import again");
    failure(Code::FailedPrecondition, "REFUSED", Outcome::Rejected, why)
}

fn parse_all(nodes: Vec<ImportedNode>) -> Result<Vec<Imported>, Failure> {
    let named = |node: &ImportedNode| {
        parse(node).map_err(|error| {
            let failure = error.into_failure();
            Failure { message: format!("cannot import {:.200}: {}", node.path, failure.message), ..failure }
        })
    };
    nodes.iter().map(named).collect()
}

fn parse(node: &ImportedNode) -> Result<Imported, Error> {
    let stat = node.stat.unwrap_or_default();
    Ok(Imported {
        path: Path::parse(&node.path)?,
        data: Data::new(node.data.as_deref())?,
        acl: convert::acl(&node.acl, &Caller::SERVER)?,
        stat: Stat {
            czxid: Zxid(stat.czxid),
            mzxid: Zxid(stat.mzxid),
            pzxid: Zxid(stat.pzxid),
            ctime: stat.ctime_ms,
            mtime: stat.mtime_ms,
            version: Version(stat.version),
            cversion: Version(stat.cversion),
            aversion: Version(stat.aversion),
            ephemeral_owner: 0,
            data_length: stat.data_length,
            num_children: stat.num_children,
        },
    })
}
