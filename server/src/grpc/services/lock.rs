use std::sync::atomic::Ordering;

use latchd_core::{Data, Error, HoldId, Path};
use latchd_proto::v1::*;
use latchd_recipes::claim::{ClaimOptions, GrantedClaim, Owner};
use latchd_recipes::lock::Lock;
use latchd_recipes::multi_lock::MultiLock;
use latchd_recipes::read_write::{Access, Downgrade, ReadWriteLock};
use latchd_recipes::semaphore::Semaphore;

use crate::grpc::call::Call;
use crate::grpc::convert;
use crate::grpc::route::Shape;
use crate::grpc::routes::Routes;
use crate::grpc::wait::Acquire;

pub(super) fn add(routes: &mut Routes) {
    routes.leasable_hold("Lock/Hold", "lock", |call, request: AcquireRequest| {
        let claim = ClaimOptions {
            delay_ms: request.delay_ms,
            ..claim(call, &request.owner, &request.label, &request.acl)?
        };
        Ok(Acquire {
            recipe: Lock { path: Path::parse(&request.path)?, claim },
            wait_ms: request.wait_ms,
            reply: grant,
        })
    });
    routes.leasable_hold(
        "ReadWriteLock/Hold",
        "read_write_lock",
        |call, request: AcquireReadWriteRequest| {
            let claim = ClaimOptions {
                delay_ms: request.delay_ms,
                ..claim(call, &request.owner, &request.label, &request.acl)?
            };
            let access = if request.shared { Access::Read } else { Access::Write };
            Ok(Acquire {
                recipe: ReadWriteLock { path: Path::parse(&request.path)?, access, claim },
                wait_ms: request.wait_ms,
                reply: grant,
            })
        },
    );
    routes.add_hold(Shape::Unary, "read_write_lock", |_, DowngradeRequest { hold }| {
        Ok(Acquire { recipe: Downgrade(HoldId(hold)), wait_ms: None, reply: grant })
    });
    routes.leasable_hold("Semaphore/Hold", "semaphore", |call, request: AcquirePermitsRequest| {
        let claim = claim(call, "", &request.label, &request.acl)?;
        let recipe =
            Semaphore::new(Path::parse(&request.path)?, request.size, request.permits.max(1), claim)?;
        Ok(Acquire { recipe, wait_ms: request.wait_ms, reply: grant })
    });
    routes.leasable_hold("MultiLock/Hold", "multi_lock", |call, request: AcquireAllRequest| {
        let claim = ClaimOptions {
            delay_ms: request.delay_ms,
            ..claim(call, &request.owner, &request.label, &request.acl)?
        };
        let paths = request.paths.iter().map(|path| Path::parse(path)).collect::<Result<_, _>>()?;
        Ok(Acquire { recipe: MultiLock::new(paths, claim)?, wait_ms: request.wait_ms, reply: grant_all })
    });
}

pub(super) fn claim(
    call: &Call<'_>,
    owner: &str,
    label: &str,
    acl: &[AclEntry],
) -> Result<ClaimOptions, Error> {
    let owner = if owner.is_empty() {
        Owner::fresh(rand::random())
    } else if call.channel.is_leased.load(Ordering::Relaxed) {
        return Err(Error::BadArgument(
            "a lease cannot be re-entered: give a `label`, and no `owner`".into(),
        ));
    } else {
        Owner::named(call.session()?.session, owner)
    };
    Ok(ClaimOptions {
        owner,
        label: Data::new(Some(label.as_bytes()))?,
        acl: convert::acl_or_open(acl, call.caller())?,
        delay_ms: 0,
    })
}

pub(super) fn grant(granted: GrantedClaim, hold: HoldId) -> Grant {
    Grant {
        hold: hold.0,
        token: granted.token.0,
        node: granted.node.as_str().to_owned(),
        ..Default::default()
    }
}

fn grant_all(granted: Vec<GrantedClaim>, hold: HoldId) -> MultiGrant {
    let fence = |granted: &GrantedClaim| Fence {
        path: granted.node.parent().unwrap_or(Path::ROOT).to_string(),
        token: granted.token.0,
    };
    MultiGrant { hold: hold.0, locks: granted.iter().map(fence).collect(), ..Default::default() }
}
