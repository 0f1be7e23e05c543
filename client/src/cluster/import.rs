//! Filling an empty cluster with a tree from elsewhere.

use futures_util::future::BoxFuture;
use latchd_proto::v1::import_request::Part;
use latchd_proto::v1::{ImportRequest, ImportResponse};
use tokio::sync::mpsc;

use super::admin::{CHUNK_TIMEOUT, Cluster, within};
use crate::{Error, ErrorKind, Result};

impl Cluster {
    /// Starts to fill an empty cluster. Nothing shows until [`Import::finish`].
    pub async fn import(&self) -> Result<Import> {
        let mut stub = self.stub().await?;
        let (parts, mut queued) = mpsc::channel(2);
        let request = self.request(futures_util::stream::poll_fn(move |task| queued.poll_recv(task)));
        Ok(Import {
            parts,
            answer: Some(Box::pin(async move { Ok(stub.import(request).await?.into_inner()) })),
        })
    }
}

/// A tree on its way to a member. Dropping it leaves the cluster empty.
pub struct Import {
    parts: mpsc::Sender<ImportRequest>,
    /// None once it has come.
    answer: Option<BoxFuture<'static, Result<ImportResponse>>>,
}

impl Import {
    /// Sends nodes to copy or to verify. An error may be about those sent earlier, and ends the import.
    pub async fn send(&mut self, part: Part) -> Result<()> {
        let parts = self.parts.clone();
        let sent = async {
            tokio::select! {
                biased;
                answer = self.answer() => answer.map(drop),
                Ok(()) = parts.send(ImportRequest { part: Some(part) }) => Ok(()),
            }
        };
        within(CHUNK_TIMEOUT, sent).await
    }

    /// Makes the tree visible, with later zxids above `source_zxid`.
    pub async fn finish(mut self, source_zxid: u64) -> Result<ImportResponse> {
        self.send(Part::FinishAboveZxid(source_zxid)).await?;
        within(CHUNK_TIMEOUT, self.answer()).await
    }

    async fn answer(&mut self) -> Result<ImportResponse> {
        let over = || Error::rejected(ErrorKind::BadArgument, "the import is over");
        let answer = self.answer.as_mut().ok_or_else(over)?.await;
        self.answer = None;
        answer
    }
}
