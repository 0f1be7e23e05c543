//! Ends the turn of a connection that moves many bytes, while many others wait for theirs.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::{Body, Frame};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::demand::{YIELD, Yield};
use super::scheduler::Scheduler;

/// When thousands of connections get a large message at once, others wait for the first turn of each.
const FIRST_TURN_BYTES: usize = 16 << 10;
const LATER_TURN_BYTES: usize = 128 << 10;

/// One direction of a socket, or a request's body.
pub(crate) struct Paced<T> {
    inner: T,
    scheduler: Arc<Scheduler>,
    /// Since it last made its task wait.
    moved: usize,
    /// It has done so since it last had nothing more to move.
    is_busy: bool,
}

impl<T> Paced<T> {
    pub(super) fn new(inner: T, scheduler: Arc<Scheduler>) -> Self {
        Self { inner, scheduler, moved: 0, is_busy: false }
    }

    /// How many bytes the next write may have.
    fn poll_allowance(&mut self, context: &Context<'_>) -> Poll<usize> {
        if !self.scheduler.is_crowded() {
            self.rest();
            return Poll::Ready(usize::MAX);
        }
        let allowance = if self.is_busy { LATER_TURN_BYTES } else { FIRST_TURN_BYTES };
        if self.moved >= allowance {
            self.moved = 0;
            self.is_busy = true;
            YIELD.set(Some(Yield::Busy));
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(allowance)
    }

    fn rest(&mut self) {
        self.moved = 0;
        self.is_busy = false;
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Paced<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_allowance(context));
        let before = buffer.filled().len();
        let result = Pin::new(&mut self.inner).poll_read(context, buffer);
        self.moved += buffer.filled().len() - before;
        if result.is_pending() {
            self.rest();
        }
        result
    }
}

impl<T: Body<Data = Bytes> + Unpin> Body for Paced<T> {
    type Data = Bytes;
    type Error = T::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, T::Error>>> {
        ready!(self.poll_allowance(context));
        let result = Pin::new(&mut self.inner).poll_frame(context);
        match &result {
            Poll::Ready(Some(Ok(frame))) => self.moved += frame.data_ref().map_or(0, Bytes::len),
            _ => self.rest(),
        }
        result
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Paced<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let length = ready!(self.poll_allowance(context)).min(bytes.len());
        let written = ready!(Pin::new(&mut self.inner).poll_write(context, &bytes[..length]))?;
        self.moved += written;
        Poll::Ready(Ok(written))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut room = ready!(self.poll_allowance(context));
        let fitting = slices
            .iter()
            .take_while(|slice| room.checked_sub(slice.len()).map(|left| room = left).is_some())
            .count();
        if let (0, [first, ..]) = (fitting, slices) {
            return self.poll_write(context, first);
        }
        let written = ready!(Pin::new(&mut self.inner).poll_write_vectored(context, &slices[..fitting]))?;
        self.moved += written;
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        self.inner.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.moved < FIRST_TURN_BYTES / 4 {
            self.rest();
        }
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}
