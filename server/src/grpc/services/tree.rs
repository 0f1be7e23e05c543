use latchd_core::{
    Committed, Create, Data, Effect, Error, Guard, Lifetime, Path, Step, Target, TransactionSize, Version,
};
use latchd_proto::v1::operation::Operation;
use latchd_proto::v1::{self, *};
use latchd_recipes::Plan;

use super::{tree_copy, tree_delete};
use crate::grpc::call::Call;
use crate::grpc::convert::{self, fenced};
use crate::grpc::paging::{self, PAGE_ITEMS};
use crate::grpc::payload::{Value, WithField};
use crate::grpc::reading::Reading;
use crate::grpc::routes::Routes;
use crate::share::LARGE;

pub(super) fn add(routes: &mut Routes) {
    routes.read_as_asked(GetRequest::consistency, |reading, request| {
        let path = Path::parse(&request.path)?;
        let node = reading.tree.read(&path)?;
        const DATA: u32 = 1;
        let stat = Some(convert::stat(node.stat()));
        let details = request.with_details.then(|| tree_copy::details(&path, node));
        Ok(WithField::new(GetResponse { data: None, stat, details }, DATA, Value::of(&node.data)))
    });
    routes.read_as_asked(ExistsRequest::consistency, |reading, request| {
        Ok(ExistsResponse {
            stat: reading.tree.find(&Path::parse(&request.path)?)?.map(|node| convert::stat(node.stat())),
        })
    });
    routes.read_as_asked(GetAclRequest::consistency, |reading, request| {
        let (entries, stat) = reading.tree.acl(&Path::parse(&request.path)?)?;
        Ok(GetAclResponse {
            acl: entries.iter().map(convert::acl_entry).collect(),
            stat: Some(convert::stat(stat)),
        })
    });
    routes.read_as_asked(ListRequest::consistency, list);
    routes.read(|reading, SyncRequest {}| Ok(SyncResponse { zxid: reading.state.zxid().0 }));

    routes.write(|call, request: CreateRequest| {
        Ok((create(call, request)?, |done: &Committed| {
            let OperationResult { path, stat } = result(done.effects.last());
            CreateResponse { path, stat }
        }))
    });
    routes.write(|_, request: SetRequest| {
        Ok((set(request)?, |done: &Committed| SetResponse { stat: Some(convert::stat(done.last_stat())) }))
    });
    routes.write(|call, request: SetAclRequest| {
        Ok((set_acl(call, request)?, |done: &Committed| SetAclResponse {
            stat: Some(convert::stat(done.last_stat())),
        }))
    });
    routes.write(|call, request: TransactRequest| {
        let mut plan = request.fences.into_iter().map(convert::fence).collect::<Result<Plan, _>>()?;
        // An operation may take several steps, and its result is that of the last.
        let mut last_steps = Vec::new();
        let mut size = TransactionSize::default();
        for operation in request.operations {
            let steps = steps(call, operation.operation)?;
            steps.iter().try_for_each(|step| size.add(step))?;
            plan.extend(steps);
            last_steps.push(plan.len() - 1);
        }
        Ok((plan, move |done: &Committed| TransactResponse {
            results: last_steps.into_iter().map(|step| result(done.effects.get(step))).collect(),
            zxid: done.zxid.0,
        }))
    });
}

fn list(reading: Reading<'_>, request: ListRequest) -> Result<ListResponse, Error> {
    let path = Path::parse(&request.path)?;
    let node = reading.tree.read(&path)?;
    let most = Some(request.limit as usize).filter(|limit| *limit > 0).unwrap_or(PAGE_ITEMS).min(PAGE_ITEMS);
    reading.afford(|| {
        if request.recursive { node.descendant_count().min(LARGE) } else { node.child_count() / 4 }.min(most)
    })?;
    let (names, next) = if request.recursive {
        let descendants = reading.tree.walk(&path, &request.after)?;
        paging::page_of_names(
            descendants.filter_map(|(below, _)| below.below(&path).map(str::to_owned)),
            most,
        )
    } else {
        let children = node.children_from(std::ops::Bound::Excluded(&request.after));
        paging::page_of_names(children.map(|(name, _)| name.to_string()), most)
    };
    Ok(ListResponse { names, next, stat: Some(convert::stat(node.stat())) })
}

fn steps(call: &Call<'_>, operation: Option<Operation>) -> Result<Plan, Error> {
    match operation
        .ok_or_else(|| Error::BadArgument("an operation is empty, or of an unknown kind".into()))?
    {
        Operation::Create(request) => create(call, request),
        Operation::ImportNode(request) => tree_copy::import(call, request),
        Operation::Set(request) => set(request),
        Operation::Delete(DeleteRequest { in_parts: true, .. }) => {
            Err(Error::BadArgument("a transaction is all or nothing, so it cannot delete in parts".into()))
        }
        Operation::Delete(request) => tree_delete::plan(request),
        Operation::SetAcl(request) => set_acl(call, request),
        Operation::Check(Check { path, version }) => {
            Ok([Step::Check { path: Path::parse(&path)?, version: version.map(Version) }].into())
        }
        Operation::CheckAbsent(CheckAbsent { path }) => {
            Ok([Step::CheckAbsent { path: Path::parse(&path)? }].into())
        }
    }
}

fn create(call: &Call<'_>, request: CreateRequest) -> Result<Plan, Error> {
    let refuse = |why: &str| Err(Error::BadArgument(why.into()));
    let lifetime = match (v1::Lifetime::try_from(request.lifetime), request.ttl_ms) {
        (Ok(v1::Lifetime::Ttl), ttl_ms) => Lifetime::Ttl(ttl_ms),
        (_, 1..) => return refuse("ttl_ms needs the lifetime TTL"),
        (Ok(v1::Lifetime::Persistent), 0) => Lifetime::Persistent,
        (Ok(v1::Lifetime::Ephemeral), 0) => Lifetime::Ephemeral(call.session()?.session),
        (Ok(v1::Lifetime::Container), 0) => Lifetime::Container,
        (Err(_), 0) => return refuse("the lifetime is of an unknown kind"),
    };
    let target = if request.sequential {
        Target::sequential(&request.path)?
    } else {
        Target::Exact(Path::parse(&request.path)?)
    };
    let data = Data::new(request.data.as_deref())?;
    let acl = convert::acl_or_open(&request.acl, call.caller())?;
    let parent = request.parents.then(|| target.parent()).flatten();
    let ensure = parent.map(|path| Step::Ensure { path, lifetime: Lifetime::Persistent, acl: acl.clone() });
    let guard = match &target {
        _ if !request.guarded => None,
        Target::Exact(path) => Some(Step::SetDetails {
            path: path.clone(),
            next_sequence: 0,
            revision: None,
            guard: Some(Guard::Recipe),
        }),
        Target::Sequential { .. } => return refuse("a sequential node cannot be guarded"),
    };
    let create = Step::Create(Create { target, data, acl, lifetime });
    fenced(request.fence, ensure.into_iter().chain([create]).chain(guard).collect())
}

fn set(request: SetRequest) -> Result<Plan, Error> {
    let path = Path::parse(&request.path)?;
    let data = Data::new(request.data.as_deref())?;
    fenced(request.fence, [Step::SetData { path, data, version: request.version.map(Version) }].into())
}

fn set_acl(call: &Call<'_>, request: SetAclRequest) -> Result<Plan, Error> {
    let path = Path::parse(&request.path)?;
    let acl = convert::acl(&request.acl, call.caller())?;
    fenced(request.fence, [Step::SetAcl { path, acl, version: request.version.map(Version) }].into())
}

fn result(effect: Option<&Effect>) -> OperationResult {
    let path = if let Some(Effect::Created { path, .. }) = effect { path.to_string() } else { String::new() };
    OperationResult { path, stat: effect.and_then(Effect::stat).map(convert::stat) }
}
