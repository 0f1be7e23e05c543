//! Frames, and the calling side of a connection: many calls at once, sent in order.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};
use tokio_util::task::AbortOnDropHandle;

use super::messages::{Request, Response};
use crate::host::Socket;

const HANDSHAKE_FRAME_BYTES: usize = 16 << 10;
const FRAME_BYTES: usize = 64 << 20;
const WRITE_BYTES: usize = 256 << 10;

pub(crate) struct Reader(FramedRead<ReadHalf<Box<dyn Socket>>, LengthDelimitedCodec>);

pub(crate) struct Writer(WriteHalf<Box<dyn Socket>>);

pub(super) fn frames(socket: Box<dyn Socket>) -> (Reader, Writer) {
    let (read, write) = tokio::io::split(socket);
    let codec = LengthDelimitedCodec::builder().max_frame_length(HANDSHAKE_FRAME_BYTES).new_codec();
    (Reader(FramedRead::with_capacity(read, codec, 64 << 10)), Writer(write))
}

impl Reader {
    /// Only a peer that has proved itself may send large frames.
    pub fn trust(&mut self) {
        self.0.decoder_mut().set_max_frame_length(FRAME_BYTES);
    }

    pub async fn read<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let frame = self.0.next().await.ok_or(io::ErrorKind::UnexpectedEof)??;
        postcard::from_bytes(&frame).map_err(io::Error::other)
    }
}

fn append_frame(buffer: &mut Vec<u8>, message: &impl Serialize) -> io::Result<()> {
    let start = buffer.len();
    buffer.extend([0; 4]);
    postcard::to_io(message, &mut *buffer).map_err(io::Error::other)?;
    let length = (buffer.len() - start - 4) as u32;
    buffer[start..start + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

impl Writer {
    pub async fn write(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut buffer = Vec::new();
        append_frame(&mut buffer, message)?;
        self.send(&buffer).await
    }

    /// Writes all that is queued at once.
    pub async fn drain(mut self, queue: &mut mpsc::UnboundedReceiver<impl Serialize>) -> io::Result<()> {
        let mut buffer = Vec::new();
        while let Some(first) = queue.recv().await {
            buffer.clear();
            buffer.shrink_to(2 * WRITE_BYTES);
            append_frame(&mut buffer, &first)?;
            while buffer.len() < WRITE_BYTES
                && let Ok(next) = queue.try_recv()
            {
                append_frame(&mut buffer, &next)?;
            }
            self.send(&buffer).await?;
        }
        Ok(())
    }

    async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).await?;
        self.0.flush().await
    }
}

#[derive(Default)]
struct Unanswered {
    last_id: u64,
    calls: BTreeMap<u64, oneshot::Sender<Response>>,
}

/// Its queue is bounded by its callers, who each keep only so much under way. Dropping it closes it.
pub(crate) struct Connection {
    requests: mpsc::UnboundedSender<(u64, Request)>,
    unanswered: Arc<Mutex<Unanswered>>,
    task: AbortOnDropHandle<()>,
}

impl Connection {
    pub(super) fn new(mut reader: Reader, writer: Writer) -> Self {
        let (requests, mut queue) = mpsc::unbounded_channel();
        let unanswered = Arc::<Mutex<Unanswered>>::default();
        let waiting = unanswered.clone();
        let task = tokio::spawn(async move {
            let reading = async {
                while let Ok((id, response)) = reader.read::<(u64, Response)>().await {
                    waiting.lock().calls.remove(&id).map(|caller| caller.send(response));
                }
            };
            tokio::select! {
                () = reading => {}
                _ = writer.drain(&mut queue) => {}
            }
            queue.close();
            waiting.lock().calls.clear();
        });
        Self { requests, unanswered, task: AbortOnDropHandle::new(task) }
    }

    pub fn tell(&self, request: Request) -> io::Result<()> {
        self.requests.send((0, request)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// Sends at once. No answer in time closes the connection, since its far end may be gone for good.
    pub fn call(
        &self,
        request: Request,
        patience: Duration,
    ) -> impl Future<Output = io::Result<Response>> + use<> {
        let (caller, response) = oneshot::channel();
        let mut unanswered = self.unanswered.lock();
        unanswered.last_id += 1;
        let id = unanswered.last_id;
        if self.requests.send((id, request)).is_ok() {
            unanswered.calls.insert(id, caller);
        }
        let task = self.task.abort_handle();
        async move {
            let answer = timeout(patience, response).await.inspect_err(|_| task.abort())?;
            answer.map_err(|_| io::ErrorKind::ConnectionReset.into())
        }
    }

    /// Waits for an answer that may take long, but only while the far end answers other calls. One
    /// that has lost power says nothing until it is asked.
    pub async fn while_alive(
        &self,
        answer: impl Future<Output = io::Result<Response>>,
        election_timeout: Duration,
    ) -> io::Result<Response> {
        let asking = async {
            loop {
                sleep(election_timeout * 2).await;
                self.call(Request::Report, election_timeout * 12).await?;
            }
        };
        tokio::select! {
            biased;
            answer = answer => answer,
            silence = asking => silence,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.requests.is_closed()
    }

    pub async fn closed(&self) {
        self.requests.closed().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_long_wait_ends_when_the_far_end_has_gone_without_a_word() {
        let (near, _silent) = tokio::io::duplex(4096);
        let (reader, writer) = frames(Box::new(near));
        let connection = Connection::new(reader, writer);
        let ended = connection.while_alive(std::future::pending(), Duration::from_millis(1)).await;
        assert_eq!(ended.err().map(|error| error.kind()), Some(io::ErrorKind::TimedOut));
    }
}
