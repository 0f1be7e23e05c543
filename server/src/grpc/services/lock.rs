use latchd_core::{Data, Error, HoldId, Path};
use latchd_proto::v1::*;
use latchd_recipes::line::{Claim, Owner, Turn};
use latchd_recipes::lock::Lock;
use latchd_recipes::multi_lock::MultiLock;
use latchd_recipes::read_write::{Access, ReadWriteLock};
use latchd_recipes::semaphore::Semaphore;

use crate::grpc::call::Call;
use crate::grpc::convert;
use crate::grpc::routes::Routes;
use crate::grpc::wait::Claiming;

pub(super) fn add(routes: &mut Routes) {
    routes.hold("Lock/Hold", "lock", |call, request: AcquireRequest| {
        let claim = Claim {
            delay_ms: request.delay_ms,
            ..claim(call, &request.owner, &request.label, &request.acl)?
        };
        Ok(Claiming {
            recipe: Lock { path: Path::parse(&request.path)?, claim },
            wait_ms: request.wait_ms,
            reply: grant,
        })
    });
    routes.hold("ReadWriteLock/Hold", "read_write_lock", |call, request: AcquireReadWriteRequest| {
        let claim = Claim {
            delay_ms: request.delay_ms,
            ..claim(call, &request.owner, &request.label, &request.acl)?
        };
        let access = if request.shared { Access::Read } else { Access::Write };
        Ok(Claiming {
            recipe: ReadWriteLock { path: Path::parse(&request.path)?, access, claim },
            wait_ms: request.wait_ms,
            reply: grant,
        })
    });
    routes.hold("Semaphore/Hold", "semaphore", |call, request: AcquirePermitsRequest| {
        let claim = claim(call, "", &request.label, &request.acl)?;
        let recipe =
            Semaphore::new(Path::parse(&request.path)?, request.size, request.permits.max(1), claim)?;
        Ok(Claiming { recipe, wait_ms: request.wait_ms, reply: grant })
    });
    routes.hold("MultiLock/Hold", "multi_lock", |call, request: AcquireAllRequest| {
        let claim = Claim {
            delay_ms: request.delay_ms,
            ..claim(call, &request.owner, &request.label, &request.acl)?
        };
        let paths = request.paths.iter().map(|path| Path::parse(path)).collect::<Result<_, _>>()?;
        Ok(Claiming { recipe: MultiLock::new(paths, claim)?, wait_ms: request.wait_ms, reply: grant_all })
    });
}

pub(super) fn claim(call: &Call<'_>, owner: &str, label: &str, acl: &[AclEntry]) -> Result<Claim, Error> {
    let owner = if owner.is_empty() {
        Owner::fresh(rand::random())
    } else {
        Owner::named(call.session()?.session, owner)
    };
    Ok(Claim {
        owner,
        label: Data::new(Some(label.as_bytes()))?,
        acl: convert::acl_or_open(acl, call.caller())?,
        delay_ms: 0,
    })
}

pub(super) fn grant(turn: Turn, hold: HoldId) -> Grant {
    Grant { hold: hold.0, token: turn.token.0, node: turn.node.as_str().to_owned() }
}

fn grant_all(turns: Vec<Turn>, hold: HoldId) -> MultiGrant {
    let fence = |turn: &Turn| Fence {
        path: turn.node.parent().unwrap_or(Path::ROOT).to_string(),
        token: turn.token.0,
    };
    MultiGrant { hold: hold.0, locks: turns.iter().map(fence).collect() }
}
