//! Counts the work and the memory of JSON towards the connection that causes them.

use std::sync::Arc;

use http::request::Parts;

use crate::Context;
use crate::budget::{Account, Charge};
use crate::share::{LARGE, Share};

/// JSON of tiny items takes about as long for so many bytes as other work does for one item.
const BYTES_PER_ITEM: usize = 16;

pub(super) struct Client {
    pub share: Share,
    account: Option<Arc<Account>>,
}

impl Client {
    pub fn of(context: &Context, request: &Parts) -> Self {
        let share = request.extensions.get().cloned().unwrap_or_else(|| context.processors.share());
        Self { share, account: request.extensions.get().cloned() }
    }

    pub fn charge(&self) -> Charge {
        self.account.as_ref().map(Account::charge).unwrap_or_default()
    }

    /// Converts so many bytes: on a background thread, if they are many.
    pub async fn convert<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let weight = bytes / BYTES_PER_ITEM;
        if weight < LARGE { work() } else { self.share.in_background(weight, work).await }
    }
}
