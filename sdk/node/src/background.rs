//! The thread that keeps the connections of one JavaScript thread, and sends their heartbeats.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use futures_util::future::join_all;
use latchd_client::Client;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::log::Warnings;
use crate::mailbox::Mailbox;

/// How long a program that ends waits for its sessions to close. Any that do not will expire.
const EXIT_WAIT: Duration = Duration::from_millis(250);

pub struct Background {
    pub runtime: Handle,
    clients: RefCell<Vec<Weak<Client>>>,
    /// Dropping it ends the thread.
    _wanted: oneshot::Sender<()>,
}

impl Background {
    pub fn start(mailbox: Arc<Mailbox>) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let (wanted, unwanted) = oneshot::channel();
        thread::Builder::new().name("latchd".into()).spawn(move || {
            tracing::subscriber::with_default(Warnings(mailbox), || drop(runtime.block_on(unwanted)));
            runtime.shutdown_background();
        })?;
        Ok(Self { runtime: handle, clients: RefCell::default(), _wanted: wanted })
    }

    pub fn adopt(&self, client: Client) -> Rc<Client> {
        let client = Rc::new(client);
        let mut clients = self.clients.borrow_mut();
        clients.retain(|known| known.strong_count() > 0);
        clients.push(Rc::downgrade(&client));
        client
    }

    /// Blocks until all sessions are closed, or for [`EXIT_WAIT`].
    pub fn close_sessions(&self) {
        let clients: Vec<Client> =
            self.clients.take().iter().filter_map(Weak::upgrade).map(Rc::unwrap_or_clone).collect();
        let (done, closed) = mpsc::channel();
        self.runtime.spawn(async move { done.send(join_all(clients.iter().map(Client::close)).await) });
        drop(closed.recv_timeout(EXIT_WAIT));
    }
}
