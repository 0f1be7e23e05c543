//! What can be done with a hold once it is granted.

use std::future::pending;
use std::rc::Rc;

use latchd_client::proto::Failure;
use latchd_client::{
    Claim, Delivery, Error, Fence, Guard, HoldState, KeptNode, LockGuard, Membership, Pick, Registration,
    Round, WriteClaim,
};
use napi::Result;
use tokio::sync::{RwLock, RwLockReadGuard};

use super::{Task, task, unknown};
use crate::args::Args;
use crate::value::{Value, object};

pub enum Hold {
    Lock(LockGuard),
    Write(Guard<WriteClaim>),
    Multi(Guard<Vec<Fence>>),
    Round(Guard<Round>),
    Item(Delivery),
    Pick(Pick),
    Registration(Registration),
    Membership(Membership),
    Node(KeptNode),
}

/// Ending a hold takes it out, once the calls that use it are over.
type Slot = RwLock<Option<Hold>>;

/// Matches the holds that are a `Guard`, whatever their grant, and then the others.
macro_rules! match_hold {
    ($hold:expr, $guard:ident => $guarded:expr, $($other:pat => $result:expr),+ $(,)?) => {
        match $hold {
            Hold::Lock($guard) => $guarded,
            Hold::Write($guard) => $guarded,
            Hold::Multi($guard) => $guarded,
            Hold::Round($guard) => $guarded,
            Hold::Item($guard) => $guarded,
            Hold::Pick($guard) => $guarded,
            $($other => $result,)+
        }
    };
}

impl From<Hold> for Value {
    fn from(hold: Hold) -> Self {
        let claim = |claim: &Claim| object! { fence: claim.fence(), node: claim.node() };
        let grant = match &hold {
            Hold::Lock(guard) => claim(guard),
            Hold::Write(guard) => claim(guard),
            Hold::Multi(guard) => Vec::clone(guard).into(),
            Hold::Item(guard) => (**guard).clone().into(),
            Hold::Pick(guard) => (**guard).clone().into(),
            Hold::Registration(registration) => registration.id().into(),
            Hold::Round(_) | Hold::Membership(_) | Hold::Node(_) => Self::Undefined,
        };
        object! { grant, handle: Self::Handle(Rc::<Slot>::new(RwLock::new(Some(hold)))) }
    }
}

pub fn call(slot: Rc<Slot>, method: &str, args: &mut Args) -> Result<Task> {
    // Runs `$call` with the hold borrowed, or with it taken out for good.
    macro_rules! on {
        (&$hold:pat => $call:expr) => {
            task(async move {
                #[allow(irrefutable_let_patterns)]
                let $hold = &*borrow(&slot).await? else { return Err(not_held()) };
                $call
            })
        };
        ($hold:pat => $call:expr) => {
            task(async move {
                let Some($hold) = slot.write().await.take() else { return Err(not_held()) };
                $call
            })
        };
    }
    Ok(match method {
        "state" => on!(&hold => Ok(hold.state())),
        "validFor" => on!(&hold => Ok(match_hold!(hold, guard => Some(guard.valid_for()), _ => None))),
        "lost" => on!(&hold => Ok(hold.lost().await)),
        "asked" => on!(&hold => Ok(hold.asked().await)),
        "suspended" => on!(&hold => Ok(hold.changed(HoldState::Held).await)),
        "resumed" => on!(&hold => Ok(hold.changed(HoldState::Suspended).await)),
        "release" => on!(hold => hold.release().await),
        "downgrade" => on!(Hold::Write(guard) => guard.downgrade().await.map(Hold::Lock)),
        "acknowledge" => on!(Hold::Item(guard) => guard.acknowledge().await),
        "leave" => on!(Hold::Round(guard) => guard.leave().await),
        "drain" => on!(&Hold::Registration(registration) => registration.drain().await),
        "reportLoad" => {
            let load = args.required("load")?;
            on!(&Hold::Registration(registration) => registration.report_load(load).await)
        }
        "updateInstance" => {
            let instance: latchd_client::Instance = args.required("instance")?;
            on!(&Hold::Registration(registration) => registration.update(instance).await)
        }
        "updateStatus" => {
            let status = args.bytes("status")?;
            on!(&Hold::Membership(membership) => membership.update(status).await)
        }
        "setData" => {
            let data = args.bytes("data")?;
            on!(&Hold::Node(node) => node.set(data).await)
        }
        _ => return Err(unknown(method)),
    })
}

async fn borrow(slot: &Slot) -> latchd_client::Result<RwLockReadGuard<'_, Hold>> {
    RwLockReadGuard::try_map(slot.read().await, Option::as_ref).map_err(|_| not_held())
}

fn not_held() -> Error {
    Error::from(Failure {
        reason: "NOT_HOLDER".into(),
        outcome: latchd_client::proto::Outcome::Rejected.into(),
        message: "the hold has been released".into(),
        ..Failure::default()
    })
}

impl Hold {
    fn state(&self) -> Option<HoldState> {
        match_hold!(self,
            guard => Some(guard.state()),
            Hold::Registration(registration) => Some(registration.state()),
            Hold::Membership(membership) => Some(membership.state()),
            Hold::Node(_) => None,
        )
    }

    async fn lost(&self) -> Error {
        match_hold!(self,
            guard => guard.lost().await,
            Hold::Registration(registration) => registration.lost().await,
            Hold::Membership(membership) => membership.lost().await,
            Hold::Node(_) => pending().await,
        )
    }

    async fn changed(&self, known: HoldState) -> HoldState {
        match_hold!(self, guard => guard.changed(known).await, _ => pending().await)
    }

    /// False if it is lost first.
    async fn asked(&self) -> bool {
        let asked = async { match_hold!(self, guard => guard.asked().await, _ => pending().await) };
        tokio::select! {
            biased;
            () = asked => true,
            _ = self.lost() => false,
        }
    }

    async fn release(self) -> latchd_client::Result<()> {
        match_hold!(self,
            guard => guard.release().await,
            Hold::Registration(registration) => registration.release().await,
            Hold::Membership(membership) => membership.leave().await,
            Hold::Node(node) => node.release().await,
        )
    }
}
