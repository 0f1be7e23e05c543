//! `Cluster.Backup`: a copy of the state, written out at the caller's pace.

use std::cell::Cell;
use std::io::{self, BufWriter};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use futures_util::{FutureExt, StreamExt};
use latchd_core::Error;
use latchd_proto::Method;
use latchd_proto::v1::{BackupChunk, BackupRequest, Failure, Outcome};
use latchd_replica::{Backup, Summary};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Code;

use super::cluster::admit;
use crate::Context;
use crate::grpc::failure::{IntoFailure, failure};
use crate::grpc::routes::Routes;
use crate::grpc::transport::{or_refuse, respond_with};

const CHUNK_BYTES: usize = 512 << 10;
/// Each takes a thread, and keeps an old state in memory for as long as its caller reads.
const AT_ONCE: usize = 4;
/// A caller that takes no chunk for this long gives its place up.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) fn add(routes: &mut Routes) {
    let room = Arc::new(Semaphore::new(AT_ONCE));
    routes.serve(BackupRequest::NAME, move |context, request| {
        backup(context, request, room.clone()).map(or_refuse)
    });
}

async fn backup(context: Arc<Context>, request: Request, room: Arc<Semaphore>) -> Result<Response, Failure> {
    let (incoming, BackupRequest {}, act) = admit(context.clone(), request).await?;
    let place = room
        .try_acquire_owned()
        .map_err(|_| {
            Error::Limit(format!("this member is writing {AT_ONCE} backups: try again when one has ended"))
        })
        .inspect_err(|error| act.fail(error))
        .map_err(Error::into_failure)?;
    let link = incoming.link().inspect_err(|failure| act.fail(&failure.message))?;
    link.read_index().await.inspect_err(|error| act.fail(error)).map_err(Error::into_failure)?;
    let state = link.read(|view| view.state().clone());
    let (chunks, output) = mpsc::channel(4);
    let longest_timeout = context.settings.longest_session_timeout();
    // Writing fails only when the caller has gone or stalls.
    let writing = tokio::task::spawn_blocking(move || {
        let _place = place;
        let backup = Backup::of(&state, longest_timeout);
        let znodes = Cell::new(0);
        let out = Chunks { chunks: Some(chunks), summary: backup.summary, znodes: &znodes };
        act.end(backup.write(BufWriter::with_capacity(CHUNK_BYTES, out), || znodes.set(znodes.get() + 1)))
    });
    let cut_short = writing.into_stream().filter_map(async |written| {
        let why = "the backup was not read for a minute";
        (!matches!(written, Ok(Ok(_))))
            .then(|| Err(failure(Code::ResourceExhausted, "SLOW_READER", Outcome::Rejected, why)))
    });
    Ok(respond_with(ReceiverStream::new(output).chain(cut_short)))
}

struct Chunks<'a> {
    /// `None` once a write has failed.
    chunks: Option<mpsc::Sender<Result<BackupChunk, Failure>>>,
    summary: Summary,
    znodes: &'a Cell<u64>,
}

impl io::Write for Chunks<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let data = bytes[..bytes.len().min(CHUNK_BYTES)].to_vec();
        let written = data.len();
        let total_znodes = self.summary.znodes;
        let zxid = self.summary.zxid.0;
        let chunk = BackupChunk { data, znodes: self.znodes.get(), total_znodes, zxid };
        let send =
            |chunks: &mpsc::Sender<_>| Handle::current().block_on(chunks.send_timeout(Ok(chunk), PATIENCE));
        self.chunks = self.chunks.take().filter(|chunks| send(chunks).is_ok());
        self.chunks.as_ref().map(|_| written).ok_or(io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
