//! Runs a read where its size allows: at once if it is small, and otherwise on a copy of the state in the background.

use std::cell::Cell;

use latchd_core::{Caller, Error, State, TreeView};

use super::call::{Call, Flow};
use super::payload::Payload;
use crate::share::LARGE;

/// What a read handler sees.
#[derive(Clone, Copy)]
pub(super) struct Reading<'a> {
    pub tree: TreeView<'a>,
    pub state: &'a State,
    /// Set while a large read can still be put off, for the weight that it turns out to have.
    put_off: Option<&'a Cell<usize>>,
}

impl<'a> Reading<'a> {
    /// It is never put off.
    pub fn of(state: &'a State, caller: &'a Caller) -> Self {
        Self { tree: state.view(caller), state, put_off: None }
    }

    /// Comes before work on about so many items. The handler passes an error on, and is then run again elsewhere.
    pub fn afford(self, weight: impl FnOnce() -> usize) -> Result<(), Error> {
        let Some(put_off) = self.put_off else { return Ok(()) };
        put_off.set(weight());
        if put_off.get() < LARGE { Ok(()) } else { Err(Error::Overloaded) }
    }
}

/// Runs `read` on the present state, unless it turns out too large for this thread.
pub(super) fn read_now<T>(
    call: &Call<'_>,
    caller: &Caller,
    read: impl FnOnce(Reading<'_>) -> T,
) -> Result<T, Flow> {
    let link = &call.channel.link;
    if call.in_background_since.is_some() {
        return Ok(read(Reading::of(&link.read(|view| view.state().clone()), caller)));
    }
    let weight = Cell::new(0);
    let result =
        link.read(|view| read(Reading { put_off: Some(&weight), ..Reading::of(view.state(), caller) }));
    match weight.get() {
        weight @ LARGE.. => Err(Flow::NeedsBackground { weight, is_read: true }),
        _ => Ok(result),
    }
}

/// `read_now`, whose result is the call's reply. No event that is newer goes before it.
pub(super) fn answer_now<P: Payload>(
    call: &Call<'_>,
    read: impl FnOnce(Reading<'_>) -> Result<P, Error>,
) -> Result<(), Flow> {
    let channel = call.channel;
    let answer = |reading: Reading<'_>| {
        let result = read(reading);
        if reading.put_off.is_none_or(|weight| weight.get() < LARGE) {
            channel.finish(call.id, result);
        }
    };
    if call.in_background_since.is_none() {
        return read_now(call, &channel.caller, answer);
    }
    let state = channel.link.read(|view| {
        channel.reserve_reply(call.id, view);
        view.state().clone()
    });
    answer(Reading::of(&state, &channel.caller));
    Ok(())
}
