//! Wakes an event loop without the GIL.

use std::io::{Read, Write};
use std::mem;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::task::{Wake, Waker};

use parking_lot::Mutex;
use pyo3::prelude::*;

/// A socket that is readable while some calls are due to be polled again.
#[pyclass(frozen, module = "latchd._native")]
pub struct Doorbell(Arc<Shared>);

struct Shared {
    reader: UnixStream,
    writer: UnixStream,
    due: Mutex<Vec<u64>>,
}

struct Button {
    bell: Arc<Shared>,
    key: u64,
}

impl Wake for Button {
    fn wake(self: Arc<Self>) {
        let mut due = self.bell.due.lock();
        due.push(self.key);
        let is_first = due.len() == 1;
        drop(due);
        if is_first {
            drop((&self.bell.writer).write(&[0]));
        }
    }
}

impl Doorbell {
    pub fn waker(&self, key: u64) -> Waker {
        Arc::new(Button { bell: self.0.clone(), key }).into()
    }
}

#[pymethods]
impl Doorbell {
    #[new]
    fn new() -> PyResult<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(Self(Arc::new(Shared { reader, writer, due: Mutex::default() })))
    }

    fn fileno(&self) -> RawFd {
        self.0.reader.as_raw_fd()
    }

    /// Reads before it takes the keys, so that a key that comes in between rings again or is taken.
    fn answer(&self) -> Vec<u64> {
        drop((&self.0.reader).read(&mut [0; 64]));
        mem::take(&mut self.0.due.lock())
    }
}
