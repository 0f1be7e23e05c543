//! Runs calls on the JavaScript thread. `lib/native.ts` has the types of this class.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_util::FutureExt;
use futures_util::future::{MaybeDone, maybe_done};
use napi::bindgen_prelude::{External, Object, Unknown};
use napi::{Env, Error, Result};
use napi_derive::napi;

use crate::args::Args;
use crate::background::Background;
use crate::calls::{self, Task};
use crate::mailbox::{Callback, Mailbox, TaskId};
use crate::value::{Handle, Value, object};

struct Running {
    task: MaybeDone<Task>,
    waker: Waker,
}

impl Running {
    fn poll(&mut self) -> Poll<()> {
        self.task.poll_unpin(&mut Context::from_waker(&self.waker))
    }
}

#[napi]
pub struct Executor {
    tasks: RefCell<HashMap<TaskId, Running>>,
    mailbox: Arc<Mailbox>,
    background: Rc<Background>,
}

#[napi]
impl Executor {
    /// `callback` is called whenever `poll` has work.
    #[napi(constructor)]
    pub fn new(env: &Env, callback: Callback) -> Result<Self> {
        let mailbox = Mailbox::new(callback);
        let background = Rc::new(Background::start(mailbox.clone())?);
        env.add_env_cleanup_hook(background.clone(), |background| background.close_sessions())?;
        Ok(Self { tasks: RefCell::default(), mailbox, background })
    }

    /// Begins a call, whose result `poll` will give. It throws, and sends nothing, if an argument is bad.
    #[napi(catch_unwind)]
    pub fn start(
        &self,
        id: i64,
        name: String,
        target: Option<&External<Handle>>,
        args: Option<Object>,
        options: Option<Object>,
    ) -> Result<()> {
        let _runtime = self.background.runtime.enter();
        let task = self.task(&name, target, [args, options])?;
        let mut running = Running { task: maybe_done(task), waker: self.mailbox.waker(id) };
        if running.poll().is_ready() {
            running.waker.wake_by_ref();
        }
        self.tasks.borrow_mut().insert(id, running);
        Ok(())
    }

    /// Makes a call that never waits.
    #[napi(catch_unwind)]
    pub fn query<'env>(
        &self,
        env: &'env Env,
        name: String,
        target: &External<Handle>,
        args: Option<Object>,
    ) -> Result<Unknown<'env>> {
        let _runtime = self.background.runtime.enter();
        let result = self.task(&name, Some(target), [args, None])?.now_or_never();
        result.and_then(|result| result.ok()).ok_or_else(|| Error::from_reason("no answer"))?.into_js(env)
    }

    /// Drops a call. False if `poll` has given its result already.
    #[napi(catch_unwind)]
    pub fn cancel(&self, id: i64) -> bool {
        self.tasks.borrow_mut().remove(&id).is_some()
    }

    /// Drops what a handle stands for, without waiting for the garbage collector.
    #[napi(catch_unwind)]
    pub fn free(&self, target: &External<Handle>) {
        target.free();
    }

    /// Gives what has happened since last time: results, failures and warnings.
    #[napi(catch_unwind)]
    pub fn poll<'env>(&self, env: &'env Env) -> Result<Unknown<'env>> {
        let _runtime = self.background.runtime.enter();
        let mail = self.mailbox.take();
        let mut news: Vec<Value> = mail.warnings.into_iter().map(|warning| object! { warning }).collect();
        news.extend(mail.woken.into_iter().filter_map(|id| self.advance(id)));
        Value::List(news).into_js(env)
    }

    /// Closes every session, and blocks for a moment until that is confirmed.
    #[napi(catch_unwind)]
    pub fn close_sessions(&self) {
        self.background.close_sessions();
    }
}

impl Executor {
    fn task(
        &self,
        name: &str,
        target: Option<&External<Handle>>,
        objects: [Option<Object>; 2],
    ) -> Result<Task> {
        let mut args = Args::of_call(objects.into_iter().flatten())?;
        let task = match target {
            Some(target) => calls::on(target, name, &mut args)?,
            None => calls::connect(self.background.clone(), &mut args)?,
        };
        args.finish()?;
        Ok(task)
    }

    fn advance(&self, id: TaskId) -> Option<Value> {
        let mut tasks = self.tasks.borrow_mut();
        if tasks.get_mut(&id)?.poll().is_pending() {
            return None;
        }
        let MaybeDone::Done(result) = tasks.remove(&id)?.task else { return None };
        Some(match result {
            Ok(value) => object! { id: id as f64, value },
            Err(failure) => object! { id: id as f64, failure },
        })
    }
}
