//! A TCP proxy that can cut, stall or half-stall what passes through it.

use std::io;

use latchd_client::Builder;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::patient;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Open,
    /// Connections are closed, and new ones too.
    Cut,
    /// Connections stay open, and their bytes are held back.
    Stalled,
    /// Requests reach the target, and its replies are held back.
    RequestsOnly,
}

#[derive(Clone, Copy)]
struct Order {
    flow: Flow,
    /// Counted, so that a connection cannot miss a cut that is healed at once.
    cuts: u64,
}

pub struct Proxy {
    address: String,
    order: watch::Sender<Order>,
    _listener: JoinSet<()>,
}

impl Proxy {
    pub async fn to(target: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (order, orders) = watch::channel(Order { flow: Flow::Open, cuts: 0 });
        let mut task = JoinSet::new();
        task.spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                let Order { flow, cuts } = *orders.borrow();
                if flow != Flow::Cut {
                    tokio::spawn(relay(caller, target.clone(), orders.clone(), cuts));
                }
            }
        });
        Self { address, order, _listener: task }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// A client that has no way round the proxy.
    pub fn builder(&self) -> Builder {
        patient(self.address()).only_given_servers()
    }

    pub fn set(&self, flow: Flow) {
        self.order
            .send_modify(|order| *order = Order { flow, cuts: order.cuts + u64::from(flow == Flow::Cut) });
    }

    /// Closes the present connections, losing what was held back, and lets new ones through.
    pub fn reset(&self) {
        self.set(Flow::Cut);
        self.set(Flow::Open);
    }
}

async fn relay(
    mut caller: TcpStream,
    target: String,
    orders: watch::Receiver<Order>,
    cuts: u64,
) -> io::Result<()> {
    let mut target = TcpStream::connect(target).await?;
    caller.set_nodelay(true).and(target.set_nodelay(true))?;
    let ((from_caller, to_caller), (from_target, to_target)) = (caller.split(), target.split());
    let mut cut = orders.clone();
    tokio::select! {
        biased;
        _ = cut.wait_for(|order| order.cuts != cuts) => Ok(()),
        ended = pump(from_caller, to_target, orders.clone(), |order| matches!(order.flow, Flow::Open | Flow::RequestsOnly)) => ended,
        ended = pump(from_target, to_caller, orders, |order| order.flow == Flow::Open) => ended,
    }
}

/// Copies bytes, and the end of them, whenever the latest order lets them pass.
pub async fn pump<T>(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut orders: watch::Receiver<T>,
    lets_pass: impl Fn(&T) -> bool,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        if orders.wait_for(&lets_pass).await.is_err() || length == 0 {
            return Ok(());
        }
        to.write_all(&buffer[..length]).await?;
    }
}
