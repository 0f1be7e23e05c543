//! The value that a membership or a registration is restored with.

use std::collections::VecDeque;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use tokio::task::unconstrained;

use crate::Result;
use crate::error::Outcome;

type Reply = Shared<BoxFuture<'static, Result<()>>>;
type Edit<T> = Box<dyn Fn(&mut T) + Send>;

/// A value with its writes in flight. A write counts from when it is sent, whether or not its caller
/// still waits, unless its reply says that it did not apply.
///
/// Send each request while this is locked, so that the server sees them in the same order.
pub struct Latest<T> {
    /// The value before the writes in flight.
    pub base: T,
    in_flight: VecDeque<(Reply, Edit<T>)>,
}

impl<T: Clone> Latest<T> {
    pub fn new(base: T) -> Self {
        Self { base, in_flight: VecDeque::new() }
    }

    pub fn get(&mut self) -> T {
        self.apply_answered();
        let mut value = self.base.clone();
        self.in_flight.iter().for_each(|(_, edit)| edit(&mut value));
        value
    }

    /// Records a write that has been sent, and gives its reply.
    pub fn record(
        &mut self,
        reply: impl Future<Output = Result<()>> + Send + 'static,
        edit: impl Fn(&mut T) + Send + 'static,
    ) -> Reply {
        self.apply_answered();
        let reply = reply.boxed().shared();
        self.in_flight.push_back((reply.clone(), Box::new(edit)));
        reply
    }

    fn apply_answered(&mut self) {
        while let Some((reply, edit)) = self.in_flight.front()
            && let Some(result) = unconstrained(reply.clone()).now_or_never()
        {
            if result.err().is_none_or(|error| error.outcome() == Outcome::Unknown) {
                edit(&mut self.base);
            }
            self.in_flight.pop_front();
        }
    }
}
