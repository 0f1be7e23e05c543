use std::time::Duration;

use latchd_core::{Data, Error, Path, View};
use latchd_proto::v1::{AclEntry, AcquireRequest, Grant, InspectLockRequest, InspectLockResponse};
use latchd_recipes::line::{self, Claim, Owner};
use latchd_recipes::{Plan, Verdict, lock};
use latchd_replica::Topic;
use prost::Message;

use crate::grpc::call::Call;
use crate::grpc::convert::{self, PAGE_ITEMS};
use crate::grpc::routes::Routes;
use crate::grpc::wait::{Claiming, Progress};

pub(super) fn add(routes: &mut Routes) {
    routes.hold("Lock/Hold", "lock", |call, request: AcquireRequest| {
        let claim = claim(call, &request.owner, &request.label, &request.acl)?;
        Ok(in_line(lock::plan(Path::parse(&request.path)?, claim), request.wait_ms, lock::evaluate))
    });
    routes.read(|reading, request: InspectLockRequest| {
        let path = Path::parse(&request.path)?;
        let (count, claimants) = line::claimants(reading.tree, &path)?;
        let mut claimants = claimants.map(convert::claimant);
        let holders = claimants.next().into_iter().collect();
        let (waiters, _) = convert::page(claimants, PAGE_ITEMS, Message::encoded_len);
        Ok(InspectLockResponse { holders, waiters, waiter_count: count.saturating_sub(1) as u32 })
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
    })
}

/// A hold whose last step takes a place in a line.
pub(super) fn in_line(
    plan: Plan,
    wait_ms: Option<u64>,
    evaluate: fn(View<'_>, &Path) -> Result<Verdict, Error>,
) -> Claiming<Grant> {
    Claiming {
        plan,
        patience: wait_ms.map(Duration::from_millis),
        evaluate: Box::new(move |tree, committed, hold| {
            let (node, stat) = committed.created().next_back().ok_or(Error::NotAcquired)?;
            Ok(match evaluate(tree, node)? {
                Verdict::Granted => {
                    Progress::Granted(Grant { hold: hold.0, token: stat.czxid.0, node: node.to_string() })
                }
                Verdict::WaitFor(path) => Progress::WaitFor(Topic::Node(path)),
            })
        }),
    }
}
