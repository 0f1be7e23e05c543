//! One method's handler, which the pipeline, a typed call and a Hold call all run in the same way.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use latchd_core::{Error, RequestId};
use latchd_proto::v1::Failure;
use tokio::time::Instant;

use super::call::{Call, EarlierWait, Flow};
use super::channel::Channel;
use super::failure::IntoFailure;
use crate::MethodMetrics;

pub(super) type Handler = Box<dyn Fn(&Call<'_>) -> Result<Flow, Error> + Send + Sync>;

/// How a method's replies make a typed call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// For a hold, the grant is the answer.
    Unary,
    /// Unary, and its request may ask for a lease.
    Leasable,
    Stream,
}

pub(super) struct Route {
    pub handler: Handler,
    pub shape: Shape,
    pub metrics: Arc<MethodMetrics>,
}

impl Route {
    /// A call that stands alone.
    pub fn call<'a>(
        &'a self,
        channel: &'a Arc<Channel>,
        id: u64,
        request: &'a Bytes,
        arrived: Instant,
    ) -> Call<'a> {
        Call {
            channel,
            id,
            request,
            resume_after: None,
            earlier_wait: EarlierWait::default(),
            answered_below: RequestId(0),
            arrived,
            fresh: false,
            in_background_since: None,
            metrics: &self.metrics,
        }
    }

    /// Runs a call, after a ReadIndex round if it needs one. `call.fresh` then says so, for the calls after it.
    pub async fn run(self: &Arc<Self>, call: &mut Call<'_>) -> Result<(), Error> {
        let mut flow = self.step(call);
        loop {
            flow = match flow {
                Flow::Taken => return Ok(()),
                Flow::NeedsReadIndex => {
                    call.channel.link.read_index().await?;
                    call.fresh = true;
                    self.step(call)
                }
                // Boxed, since it is rare and its future large.
                Flow::NeedsBackground { weight, is_read } => {
                    Box::pin(self.step_in_background(call, weight, is_read)).await
                }
            };
        }
    }

    /// Runs the only call of a channel.
    pub async fn run_alone(
        self: &Arc<Self>,
        channel: &Arc<Channel>,
        id: u64,
        request: &Bytes,
    ) -> Result<(), Failure> {
        self.run(&mut self.call(channel, id, request, Instant::now())).await.map_err(Error::into_failure)
    }

    fn step(&self, call: &Call<'_>) -> Flow {
        (self.handler)(call).unwrap_or_else(|error| {
            let id = call.id;
            call.in_order(move |channel, _| channel.finish(id, Err::<(), _>(error)))
        })
    }

    async fn step_in_background(self: &Arc<Self>, call: &Call<'_>, weight: usize, is_read: bool) -> Flow {
        let Call { id, resume_after, earlier_wait, answered_below, arrived, fresh, .. } = *call;
        if is_read {
            tokio::select! {
                biased;
                () = call.channel.settled() => {}
                // The callbacks of its writes are dropped.
                () = call.channel.link.broken() => return Flow::Taken,
            }
        }
        let in_background_since = Some(call.channel.link.read(|view| view.state().zxid()));
        let route = self.clone();
        let channel = call.channel.clone();
        let request = call.request.clone();
        let step = move || {
            let alone = route.call(&channel, id, &request, arrived);
            route.step(&Call {
                resume_after,
                earlier_wait,
                answered_below,
                fresh,
                in_background_since,
                ..alone
            })
        };
        call.channel.share.in_background(weight, step).await
    }
}

pub(super) type Table = HashMap<&'static str, Arc<Route>>;
