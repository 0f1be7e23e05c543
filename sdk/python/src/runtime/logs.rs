//! Queues the client's log events for a Python thread, since to log them here would need the GIL.

use std::fmt::{Debug, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};

use parking_lot::Mutex;
use pyo3::prelude::*;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Dispatch, Event, Level, Metadata, Subscriber};

/// Later events are dropped while this many are unread.
const MAX_UNREAD: usize = 1024;

/// A level of the `logging` module and a message. None ends the iteration.
type Entry = Option<(u8, String)>;

pub(super) fn channel() -> (Dispatch, Logs) {
    let (sender, receiver) = mpsc::sync_channel(MAX_UNREAD);
    (Dispatch::new(Forwarder(sender.clone())), Logs { sender, receiver: Mutex::new(receiver) })
}

/// An iterator over the client's log events.
#[pyclass(frozen, module = "latchd._native")]
pub struct Logs {
    sender: SyncSender<Entry>,
    receiver: Mutex<Receiver<Entry>>,
}

#[pymethods]
impl Logs {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> Entry {
        py.detach(|| self.receiver.lock().recv().unwrap_or_default())
    }

    fn end(&self, py: Python<'_>) {
        py.detach(|| drop(self.sender.send(None)));
    }
}

struct Forwarder(SyncSender<Entry>);

impl Subscriber for Forwarder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("latchd")
    }

    fn event(&self, event: &Event<'_>) {
        let level = match *event.metadata().level() {
            Level::ERROR => 40,
            Level::WARN => 30,
            Level::INFO => 20,
            _ => 10,
        };
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(text, "{value:?}"),
                name => write!(text, " {name}={value:?}"),
            };
        });
        drop(self.0.try_send(Some((level, text))));
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
