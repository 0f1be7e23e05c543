//! `Cluster.Backup`: a copy of the state, written out at the caller's pace.

use std::cell::Cell;
use std::io::{self, BufWriter};
use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use futures_util::FutureExt;
use latchd_core::Error;
use latchd_proto::Method;
use latchd_proto::v1::{BackupChunk, BackupRequest, Failure};
use latchd_replica::{Backup, Summary};
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;

use super::cluster::admit;
use crate::Context;
use crate::grpc::failure::IntoFailure;
use crate::grpc::routes::Routes;
use crate::grpc::transport::{or_refuse, respond_with};

const CHUNK_BYTES: usize = 512 << 10;
/// Each takes a thread, and keeps an old state in memory for as long as its caller reads.
const AT_ONCE: usize = 4;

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
    // Writing fails only when the caller has gone.
    tokio::task::spawn_blocking(move || {
        let _place = place;
        let backup = Backup::of(&state, longest_timeout);
        let znodes = Cell::new(0);
        let out = Chunks { chunks, summary: backup.summary, znodes: &znodes };
        act.end(backup.write(BufWriter::with_capacity(CHUNK_BYTES, out), || znodes.set(znodes.get() + 1)))
    });
    Ok(respond_with(ReceiverStream::new(output)))
}

struct Chunks<'a> {
    chunks: mpsc::Sender<Result<BackupChunk, Failure>>,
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
        self.chunks.blocking_send(Ok(chunk)).map(|()| written).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
