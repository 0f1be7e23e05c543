//! The table of methods. A method is a read, a write, a hold or a feed, and says only what is its own.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use axum::routing::post;
use latchd_core::{Caller, Command, Committed, Error, Step};
use latchd_proto::Method;
use latchd_proto::v1::Consistency;
use latchd_recipes::{Plan, Recipe};
use tracing::Instrument;

use super::call::{Call, Flow};
use super::failure::IntoFailure;
use super::feed::Feed;
use super::hold_metrics::HoldMetrics;
use super::payload::Payload;
use super::reading::{Reading, answer_now, read_now};
use super::route::{Route, Shape, Table};
use super::wait::{self, Acquire};
use super::{hold_call, leased_call, opening, pipeline, typed};
use crate::audit::Act;
use crate::share::{LARGE, weight_of_request};
use crate::{Context, schema, trace};

/// Whose permissions a method acts with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Authority {
    Caller,
    /// Only an admin may call it, and it passes every ACL.
    Admin,
}

pub(super) struct Routes {
    pub context: Arc<Context>,
    table: Table,
    router: Router,
}

impl Routes {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, table: Table::default(), router: Router::new() }
    }

    /// A linearizable read.
    pub fn read<R: Method>(
        &mut self,
        read: impl Fn(Reading<'_>, R) -> Result<R::Response, Error> + Send + Sync + 'static,
    ) {
        self.read_as_asked(|_| Consistency::Linearizable, read);
    }

    /// A read whose request says how fresh it must be. It gives the method's response, perhaps in parts.
    pub fn read_as_asked<R: Method, P: Payload>(
        &mut self,
        consistency: fn(&R) -> Consistency,
        read: impl Fn(Reading<'_>, R) -> Result<P, Error> + Send + Sync + 'static,
    ) {
        let read = Arc::new(read);
        self.add::<R>(Shape::Unary, move |call| {
            let request = call.decode::<R>()?;
            let id = call.id;
            if !call.fresh && consistency(&request) == Consistency::Linearizable {
                return Ok(Flow::NeedsReadIndex);
            }
            if !call.channel.has_pending() {
                let answered = answer_now(call, |reading| read(reading, request));
                return Ok(answered.err().unwrap_or_else(|| call.answered()));
            }
            // This is only to learn its size.
            if let Err(flow) = read_now(call, call.caller(), |reading| read(reading, request)) {
                return Ok(flow);
            }
            let (read, request) = (read.clone(), call.decode::<R>()?);
            Ok(call.in_order(move |channel, view| {
                channel.finish(id, read(Reading::of(view.state(), &channel.caller), request));
            }))
        });
    }

    /// A transaction that is planned from the present state, and so must be harmless once that has moved on.
    pub fn intervene<R: Method + std::fmt::Debug>(
        &mut self,
        authority: Authority,
        plan: impl Fn(Reading<'_>, R) -> Result<(Plan, R::Response), Error> + Send + Sync + 'static,
    ) {
        let context = self.context.clone();
        self.add::<R>(Shape::Unary, move |call| {
            if !call.fresh {
                return Ok(Flow::NeedsReadIndex);
            }
            // The plan must see the caller's earlier writes, and a second run of an admin's would be audited twice.
            if (call.channel.has_pending() || authority == Authority::Admin)
                && call.in_background_since.is_none()
            {
                return Ok(Flow::NeedsBackground { weight: 1, is_read: true });
            }
            let request = call.decode::<R>()?;
            let id = call.id;
            let act = (authority == Authority::Admin).then(|| Act::new("grpc", call.caller(), &request));
            let caller = match act.as_ref().map(|act| act.allow(context.access.require_admin(call.caller())))
            {
                None => call.channel.caller.clone(),
                Some(Ok(())) => Arc::new(Caller::SERVER),
                Some(Err(refusal)) => {
                    return Ok(call.in_order(move |channel, _| channel.refuse(id, refusal.into_failure())));
                }
            };
            let (steps, reply) = match read_now(call, &caller, |reading| plan(reading, request)) {
                Ok(Ok(planned)) => planned,
                // Only the log knows whether an earlier copy of the request has succeeded.
                Ok(Err(error)) if id != 0 => (Plan::from([Step::Fail(error)]), R::Response::default()),
                Ok(Err(error)) => {
                    act.inspect(|act| act.fail(&error));
                    return Err(error);
                }
                Err(flow) => return Ok(flow),
            };
            Ok(call.submit(Command::Write(call.write_as(caller, steps)?), move |channel, _, outcome| {
                let result = outcome.map(|_| reply).map_err(Error::from);
                channel.finish(id, if let Some(act) = act { act.end(result) } else { result });
            }))
        });
    }

    /// One transaction. `plan` gives its steps, and a function that makes the reply from their effects.
    pub fn write<R: Method, F>(
        &mut self,
        plan: impl Fn(&Call<'_>, R) -> Result<(Plan, F), Error> + Send + Sync + 'static,
    ) where
        F: FnOnce(&Committed) -> R::Response + Send + 'static,
    {
        self.add::<R>(Shape::Unary, move |call| {
            if let Some(flow) = put_off_if_large(call, weight_of_request(call.request)) {
                return Ok(flow);
            }
            let (mut steps, reply) = plan(call, call.decode()?)?;
            if let Some(flow) = validate_values(call, &mut steps) {
                return Ok(flow);
            }
            let id = call.id;
            Ok(call.submit(call.write_of(steps)?, move |channel, _, outcome| {
                channel.finish(id, outcome.as_ref().map(reply).map_err(|failed| failed.error.clone()));
            }))
        });
    }

    /// Something that a session takes, may have to wait for, and keeps until it is released or lost.
    /// It is also served as the bidirectional method `hold_method`.
    pub fn hold<R: Method, C: Recipe>(
        &mut self,
        hold_method: &'static str,
        recipe: &'static str,
        claim: impl Fn(&Call<'_>, R) -> Result<Acquire<C, R::Response>, Error> + Send + Sync + 'static,
    ) {
        self.hold_of_shape(Shape::Unary, hold_method, recipe, claim);
    }

    /// `hold`, for a request and a grant that have the fields of a lease.
    pub fn leasable_hold<R: Method, C: Recipe>(
        &mut self,
        hold_method: &'static str,
        recipe: &'static str,
        claim: impl Fn(&Call<'_>, R) -> Result<Acquire<C, R::Response>, Error> + Send + Sync + 'static,
    ) {
        self.hold_of_shape(Shape::Leasable, hold_method, recipe, move |call, request| {
            leased_call::refuse_in_own_session(call)?;
            claim(call, request)
        });
    }

    fn hold_of_shape<R: Method, C: Recipe>(
        &mut self,
        shape: Shape,
        hold_method: &'static str,
        recipe: &'static str,
        claim: impl Fn(&Call<'_>, R) -> Result<Acquire<C, R::Response>, Error> + Send + Sync + 'static,
    ) {
        let route = self.add_hold(shape, recipe, claim);
        self.serve(hold_method, move |context, request| hold_call::serve(context, route.clone(), request));
    }

    /// A hold that has no bidirectional method.
    pub fn add_hold<R: Method, C: Recipe>(
        &mut self,
        shape: Shape,
        recipe: &'static str,
        claim: impl Fn(&Call<'_>, R) -> Result<Acquire<C, R::Response>, Error> + Send + Sync + 'static,
    ) -> Arc<Route> {
        let metrics = Arc::new(HoldMetrics::new(recipe));
        self.add::<R>(shape, move |call| {
            if let Some(flow) = put_off_if_large(call, weight_of_request(call.request)) {
                return Ok(flow);
            }
            let acquire = claim(call, call.decode()?)?;
            let put_off = put_off_if_large(call, Some(acquire.recipe.most_nodes()));
            put_off.map_or_else(|| wait::start(call, acquire, &metrics), Ok)
        })
    }

    /// A stream of a state and then its changes.
    pub fn feed<R: Method, F: Feed>(
        &mut self,
        open: impl Fn(&Call<'_>, R) -> Result<F, Error> + Send + Sync + 'static,
    ) {
        let recent = Arc::default();
        self.add::<R>(Shape::Stream, move |call| {
            Ok(if call.fresh {
                opening::start(call, open(call, call.decode()?)?, &recent)
            } else {
                Flow::NeedsReadIndex
            })
        });
    }

    /// A method that both the pipeline and a typed call reach.
    pub fn add<R: Method>(
        &mut self,
        shape: Shape,
        handler: impl Fn(&Call<'_>) -> Result<Flow, Error> + Send + Sync + 'static,
    ) -> Arc<Route> {
        let metrics = self.context.requests.method("grpc", R::NAME);
        let route = Arc::new(Route { handler: Box::new(handler), shape, metrics });
        self.table.insert(R::NAME, route.clone());
        let served = route.clone();
        self.serve(R::NAME, move |context, request| typed::serve(context, served.clone(), request));
        route
    }

    /// A method that only a typed call reaches.
    pub fn serve<F>(
        &mut self,
        method: &str,
        serve: impl Fn(Arc<Context>, Request) -> F + Clone + Send + Sync + 'static,
    ) where
        F: Future<Output = Response> + Send + 'static,
    {
        let context = self.context.clone();
        let handler = post(move |request: Request| {
            let span = trace::span_of(request.uri(), request.headers());
            serve(context, request).instrument(span)
        });
        self.router = std::mem::take(&mut self.router).route(&format!("/latchd.v1.{method}"), handler);
    }

    pub fn into_router(mut self) -> Router {
        let table = Arc::new(std::mem::take(&mut self.table));
        self.serve("Session/Pipeline", move |context, request| {
            pipeline::serve(context, table.clone(), request)
        });
        self.router
    }
}

pub(super) fn put_off_if_large(call: &Call<'_>, weight: Option<usize>) -> Option<Flow> {
    let weight = weight.filter(|weight| *weight >= LARGE && call.in_background_since.is_none())?;
    Some(Flow::NeedsBackground { weight, is_read: false })
}

/// Gives each value that a schema applies to its verdict, or says what must happen first.
fn validate_values(call: &Call<'_>, steps: &mut Plan) -> Option<Flow> {
    if !schema::writes_config(steps) {
        return None;
    }
    // Otherwise a schema that was just declared through another member would make the write fail.
    if !call.fresh {
        return Some(Flow::NeedsReadIndex);
    }
    let (link, caller) = (&call.channel.link, call.caller());
    if call.in_background_since.is_some() {
        schema::validate(&link.read(|view| view.state().clone()), caller, steps);
        return None;
    }
    let is_needed = link.read(|view| schema::needs_validation(view.state(), caller, steps));
    // A rollback must see the caller's earlier writes.
    is_needed.then_some(Flow::NeedsBackground { weight: LARGE, is_read: true })
}
