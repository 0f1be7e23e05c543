//! One request on its way to its handler, and the ways in which it can be carried out.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use latchd_core::{Attachment, Caller, Command, Error, HoldId, Outcome, RequestId, TakenItems, Write, Zxid};
use latchd_recipes::Plan;
use latchd_replica::StateView;
use tokio::time::Instant;

use super::channel::Channel;
use super::outbox::Pending;
use crate::MethodMetrics;

pub(super) struct Call<'a> {
    pub channel: &'a Arc<Channel>,
    /// 0 for a request with no id, which is not told apart from a retry.
    pub id: u64,
    pub request: &'a Bytes,
    pub resume_after: Option<Zxid>,
    pub earlier_wait: EarlierWait,
    pub answered_below: RequestId,
    pub arrived: Instant,
    /// A ReadIndex round has confirmed the leader since this request arrived.
    pub fresh: bool,
    /// Set if it runs on a background thread: the last write that this member had applied when it was ready for that.
    pub in_background_since: Option<Zxid>,
    pub metrics: &'a Arc<MethodMetrics>,
}

/// What a hold that is sent again says of its wait so far.
#[derive(Clone, Copy, Default)]
pub(super) struct EarlierWait {
    pub waited_ms: u64,
    pub was_granted: bool,
}

impl EarlierWait {
    /// What is left of a request's `wait_ms`. A hold that is in use must never be withdrawn for being late.
    pub fn left_of(self, wait_ms: Option<u64>) -> Option<u64> {
        wait_ms.filter(|_| !self.was_granted).map(|wait_ms| wait_ms.saturating_sub(self.waited_ms))
    }
}

pub(super) enum Flow {
    /// Its replies are sent, or will be.
    Taken,
    /// Nothing was done. Run it again after a ReadIndex round.
    NeedsReadIndex,
    /// Nothing was done. Run it again on a background thread: a read, once all earlier calls are answered.
    NeedsBackground { weight: usize, is_read: bool },
}

impl Call<'_> {
    pub fn decode<R: prost::Message + Default>(&self) -> Result<R, Error> {
        R::decode(&self.request[..]).map_err(Error::malformed)
    }

    pub fn caller(&self) -> &Caller {
        &self.channel.caller
    }

    pub fn session(&self) -> Result<Attachment, Error> {
        self.channel.session.attachment().ok_or(Error::NoSession)
    }

    pub fn request_id(&self) -> Result<Option<RequestId>, Error> {
        match self.id {
            0 => Ok(None),
            HoldId::UNNUMBERED.. => Err(Error::BadArgument("a request id is below 2^63".into())),
            id => Ok(Some(RequestId(id))),
        }
    }

    pub fn write_of(&self, steps: Plan) -> Result<Command, Error> {
        self.write_as(self.channel.caller.clone(), steps).map(Command::Write)
    }

    pub fn write_as(&self, caller: Arc<Caller>, steps: Plan) -> Result<Write, Error> {
        let by = self.channel.session.attachment();
        let request = self.request_id()?;
        let answered_below = self.answered_below;
        Ok(Write { caller, by, request, answered_below, steps })
    }

    /// Gives a hold back, and answers with an empty message.
    pub fn release(&self, hold: u64, taken: TakenItems) -> Result<Flow, Error> {
        let id = self.id;
        let by = self.session()?;
        let request = self.request_id()?;
        let answered_below = self.answered_below;
        Ok(self.submit(
            Command::Release { by, request, answered_below, hold: HoldId(hold), taken },
            move |channel, _, outcome| {
                channel.finish(id, outcome.map(drop).map_err(Error::from));
            },
        ))
    }

    /// `done` gives the first reply, inside the apply loop.
    pub fn submit(
        &self,
        command: Command,
        done: impl FnOnce(&Arc<Channel>, &StateView<'_>, Outcome) + Send + 'static,
    ) -> Flow {
        let channel = self.channel.clone();
        let metrics = self.metrics.clone();
        let arrived = self.arrived;
        channel.begin(Pending::Write);
        let done = move |view: &StateView<'_>, outcome| {
            done(&channel, view, outcome);
            channel.complete(Pending::Write);
            metrics.record(arrived.elapsed());
        };
        let is_overtaken = self.id != 0 && self.id < self.channel.resumed_at.load(Ordering::Relaxed);
        match command {
            // It was sent before. If it was refused then, it must not be applied after later ones now.
            Command::Write(_) if is_overtaken => self.channel.link.refuse(command, Error::Overtaken, done),
            _ => self.channel.link.submit(command, done),
        }
        Flow::Taken
    }

    /// For a call that has had its first reply.
    pub fn answered(&self) -> Flow {
        self.metrics.record(self.arrived.elapsed());
        Flow::Taken
    }

    /// `read` gives the first reply, after the channel's earlier requests and before its later ones.
    pub fn in_order(&self, read: impl FnOnce(&Arc<Channel>, &StateView<'_>) + Send + 'static) -> Flow {
        if self.channel.has_pending() {
            let channel = self.channel.clone();
            let metrics = self.metrics.clone();
            let arrived = self.arrived;
            channel.begin(Pending::Read);
            self.channel.link.after_writes(move |view| {
                read(&channel, view);
                channel.complete(Pending::Read);
                metrics.record(arrived.elapsed());
            });
        } else {
            self.channel.link.read(|view| read(self.channel, view));
            self.metrics.record(self.arrived.elapsed());
        }
        Flow::Taken
    }
}
