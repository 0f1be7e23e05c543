//! How other threads get the attention of the JavaScript thread.

use std::mem;
use std::sync::Arc;
use std::task::{Wake, Waker};

use napi::Status;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use parking_lot::Mutex;

/// More than this are dropped while the event loop is blocked.
const MAX_WARNINGS: usize = 1000;

/// It is weak, so it does not keep the event loop alive.
pub type Callback = ThreadsafeFunction<(), (), (), Status, false, true>;

pub type TaskId = i64;

#[derive(Default)]
pub struct Mail {
    pub woken: Vec<TaskId>,
    pub warnings: Vec<String>,
}

/// Calls JavaScript once for all that arrives until it is emptied.
pub struct Mailbox {
    mail: Mutex<Option<Mail>>,
    callback: Callback,
}

impl Mailbox {
    pub fn new(callback: Callback) -> Arc<Self> {
        Arc::new(Self { mail: Mutex::default(), callback })
    }

    pub fn take(&self) -> Mail {
        mem::take(&mut *self.mail.lock()).unwrap_or_default()
    }

    pub fn waker(self: &Arc<Self>, id: TaskId) -> Waker {
        Arc::new(TaskWaker { mailbox: self.clone(), id }).into()
    }

    pub fn warn(&self, warning: String) {
        self.post(|mail| {
            if mail.warnings.len() < MAX_WARNINGS {
                mail.warnings.push(warning);
            }
        });
    }

    fn post(&self, add: impl FnOnce(&mut Mail)) {
        let mut mail = self.mail.lock();
        let was_empty = mail.is_none();
        add(mail.get_or_insert_default());
        drop(mail);
        if was_empty {
            self.callback.call((), ThreadsafeFunctionCallMode::NonBlocking);
        }
    }
}

struct TaskWaker {
    mailbox: Arc<Mailbox>,
    id: TaskId,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.mailbox.post(|mail| mail.woken.push(self.id));
    }
}
