//! A value that several calls use at once, and that one of them can take away.

use std::any::Any;
use std::collections::HashMap;
use std::future;
use std::sync::Arc;
use std::task::{Poll, Waker};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

/// The futures that use the value live in here with it. So to take it never waits for a caller, whose
/// thread or event loop may be stuck.
pub struct Slot<T>(Mutex<Option<Contents<T>>>);

struct Contents<T> {
    value: Arc<T>,
    users: HashMap<u64, User>,
    next_key: u64,
}

struct User {
    future: BoxFuture<'static, Box<dyn Any + Send>>,
    waker: Waker,
}

impl<T> Slot<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(Some(Contents { value: Arc::new(value), users: HashMap::new(), next_key: 0 })))
    }

    /// Gives None once the value has been taken.
    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> Option<R> {
        self.0.lock().as_ref().map(|contents| look(&contents.value))
    }

    /// Runs a future over the value. Gives None as soon as the value is taken.
    pub async fn lend<F>(&self, work: impl FnOnce(Arc<T>) -> F) -> Option<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let loan = Loan { slot: self, key: self.0.lock().as_mut()?.admit(work) };
        let output = future::poll_fn(|context| match self.0.lock().as_mut() {
            Some(contents) => {
                let user = contents.users.get_mut(&loan.key).expect("a user stays until its loan ends");
                user.waker.clone_from(context.waker());
                user.future.poll_unpin(context).map(Some)
            }
            None => Poll::Ready(None),
        });
        Some(*output.await?.downcast().expect("the output has the future's type"))
    }

    pub fn take(&self) -> Option<T> {
        let Contents { value, users, .. } = self.0.lock().take()?;
        users.into_values().for_each(|user| user.waker.wake());
        Arc::into_inner(value)
    }
}

impl<T> Contents<T> {
    fn admit<F: Future<Output: Send + 'static> + Send + 'static>(
        &mut self,
        work: impl FnOnce(Arc<T>) -> F,
    ) -> u64 {
        let future = work(self.value.clone()).map(|output| Box::new(output) as Box<dyn Any + Send>).boxed();
        self.next_key += 1;
        self.users.insert(self.next_key, User { future, waker: Waker::noop().clone() });
        self.next_key
    }
}

struct Loan<'a, T> {
    slot: &'a Slot<T>,
    key: u64,
}

impl<T> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        if let Some(contents) = self.slot.0.lock().as_mut() {
            contents.users.remove(&self.key);
        }
    }
}
