//! A call whose answer needs more than this member's state, and so comes from a task of its own.

use std::sync::Arc;

use latchd_core::Error;
use tokio_util::sync::CancellationToken;

use super::channel::{Channel, OpenCall};
use super::payload::Payload;

/// About what such a task takes, with its request.
const TASK_BYTES: usize = 16 << 10;

struct Task(CancellationToken);

impl OpenCall for Task {
    fn close(&self) {
        self.0.cancel();
    }

    fn kept_bytes(&self) -> usize {
        TASK_BYTES
    }
}

/// What `work` gives is the call's last reply. It is dropped if the caller goes first.
pub(super) fn answer_later<P: Payload>(
    channel: &Arc<Channel>,
    id: u64,
    work: Result<impl Future<Output = P> + Send + 'static, Error>,
) {
    let unwanted = CancellationToken::new();
    let kept = work.and_then(|work| channel.keep_open(id, Arc::new(Task(unwanted.clone()))).map(|()| work));
    let work = match kept {
        Ok(work) => work,
        Err(error) => return channel.finish(id, Err::<(), _>(error)),
    };
    let channel = channel.clone();
    channel.share.clone().spawn(async move {
        if let Some(response) = unwanted.run_until_cancelled(work).await {
            channel.forget(id);
            channel.finish(id, Ok(response));
        }
    });
}
