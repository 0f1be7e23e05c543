//! One method's handler, which the pipeline, a typed call and a Hold call all run in the same way.

use std::sync::Arc;

use foldhash::HashMap;
use latchd_core::Error;

use super::call::{Call, Flow};
use crate::MethodMetrics;

pub(super) type Handler = Box<dyn Fn(&Call<'_>) -> Result<Flow, Error> + Send + Sync>;

/// How a method's replies make a typed call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// For a hold, the grant is the answer.
    Unary,
    Stream,
}

pub(super) struct Route {
    pub handler: Handler,
    pub shape: Shape,
    pub metrics: Arc<MethodMetrics>,
}

impl Route {
    /// Runs a call, after a ReadIndex round if it needs one. `call.fresh` then says so, for the calls after it.
    pub async fn run(&self, call: &mut Call<'_>) -> Result<(), Error> {
        loop {
            match (self.handler)(call) {
                Ok(Flow::Taken) => return Ok(()),
                Ok(Flow::NeedsReadIndex) => call.channel.link.read_index().await?,
                Err(error) => {
                    let id = call.id;
                    call.in_order(move |channel, _| channel.finish(id, Err::<(), _>(error)));
                    return Ok(());
                }
            }
            call.fresh = true;
        }
    }
}

pub(super) type Table = HashMap<&'static str, Arc<Route>>;
