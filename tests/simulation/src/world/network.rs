//! Connections that behave as TCP's do: a lost packet is a late one, and holds up those behind it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::mpsc;

use super::{Due, Machine, here, millis, now, schedule, trace};

/// One direction of a connection. The other is the same number with its last bit flipped.
pub type PipeId = usize;

#[derive(Hash)]
enum Packet {
    Open { port: u16 },
    Data(Bytes),
    Close,
}

struct Flying {
    sent: Duration,
    due: Duration,
    packet: Packet,
}

#[derive(Default)]
struct Pipe {
    from: Machine,
    to: Machine,
    flying: VecDeque<Flying>,
    /// Each with when it was sent.
    arrived: VecDeque<(Duration, Bytes)>,
    last_read_was_sent: Duration,
    closed: bool,
    reader: Option<Waker>,
    reader_gone: bool,
}

impl Pipe {
    fn wake(&mut self) {
        self.reader.take().into_iter().for_each(Waker::wake);
    }
}

#[derive(Clone, Copy, Default)]
pub struct Weather {
    /// The most that is added to each packet's way.
    pub delay: Duration,
    /// The chance that a packet has to be sent again.
    pub loss: f64,
}

#[derive(Default)]
struct Network {
    pipes: Vec<Pipe>,
    listeners: BTreeMap<(Machine, u16), mpsc::UnboundedSender<Socket>>,
    /// Each direction once for each fault that cuts it.
    cuts: Vec<(Machine, Machine)>,
    weather: Weather,
    /// What is added to the way of all packets to a machine.
    lags: BTreeMap<Machine, Duration>,
    /// The sockets that a dying process has dropped so far.
    orphans: Option<BTreeSet<PipeId>>,
}

thread_local! {
    static NETWORK: RefCell<Network> = RefCell::default();
}

impl Network {
    fn send(&mut self, id: PipeId, packet: Packet) {
        let (Weather { delay, loss }, pipe) = (self.weather, &mut self.pipes[id]);
        trace((id, &packet));
        let mut due = now() + millis(0..2) + delay.mul_f64(rand::random::<f64>().powi(2));
        due += self.lags.get(&pipe.to).copied().unwrap_or_default();
        while rand::random_bool(loss) {
            due += millis(200..250);
        }
        due = due.max(pipe.flying.back().map_or(due, |last| last.due));
        pipe.flying.push_back(Flying { sent: now(), due, packet });
        schedule(due, Due::Arrival(id));
    }

    /// Gives the port, if what arrived opens the connection.
    fn arrive(&mut self, id: PipeId) -> Option<u16> {
        let mut opened = None;
        while let Some(Flying { packet, sent, .. }) =
            self.pipes[id].flying.pop_front_if(|next| next.due <= now())
        {
            let pipe = &mut self.pipes[id];
            match packet {
                Packet::Open { port } => opened = Some(port),
                Packet::Data(_) if pipe.closed => {}
                Packet::Data(_) if pipe.reader_gone => {
                    pipe.closed = true;
                    self.send(id ^ 1, Packet::Close);
                }
                Packet::Data(bytes) => pipe.arrived.push_back((sent, bytes)),
                Packet::Close => pipe.closed = true,
            }
        }
        self.pipes[id].wake();
        opened
    }
}

/// Delivers what is due, and gives the machine that has something to read.
pub fn arrive(id: PipeId) -> Option<Machine> {
    let (to, listener) = NETWORK.with_borrow_mut(|network| {
        let Pipe { from, to, ref flying, .. } = network.pipes[id];
        if network.cuts.contains(&(from, to)) || flying.front()?.due > now() {
            return None;
        }
        let opened = network.arrive(id);
        Some((to, opened.map(|port| network.listeners.get(&(to, port)).cloned())))
    })?;
    if let Some(listener) = listener {
        // Dropped, it refuses the connection.
        let socket = Socket { inbound: id, unread: Bytes::new() };
        if let Some(listener) = listener.filter(|listener| !listener.is_closed()) {
            socket.send(Bytes::new());
            drop(listener.send(socket));
        }
    }
    Some(to)
}

pub fn set_weather(weather: Weather) {
    NETWORK.with_borrow_mut(|network| network.weather = weather);
}

pub fn set_lag(to: Machine, lag: Duration) {
    NETWORK.with_borrow_mut(|network| network.lags.insert(to, lag));
}

/// Holds up all that goes in these directions for a while.
pub fn cut(directions: Vec<(Machine, Machine)>, time: Duration) {
    NETWORK.with_borrow_mut(|network| network.cuts.extend(&directions));
    super::after(time, move |_| {
        NETWORK.with_borrow_mut(|network| {
            for direction in &directions {
                let index = network.cuts.iter().position(|cut| cut == direction);
                network.cuts.swap_remove(index.expect("it was cut"));
            }
            // Each connection waits for its own next attempt to send.
            for (id, _) in network.pipes.iter().enumerate().filter(|(_, pipe)| !pipe.flying.is_empty()) {
                schedule(now() + millis(0..200), Due::Arrival(id));
            }
        });
    });
}

/// Breaks every connection of a machine, and loses what is on its way.
pub fn reset(machine: Machine) {
    NETWORK.with_borrow_mut(|network| {
        for pipe in network.pipes.iter_mut().filter(|pipe| pipe.from == machine || pipe.to == machine) {
            pipe.flying.clear();
            pipe.closed = true;
            pipe.wake();
        }
    });
}

/// Closes the sockets that `die` drops in an order of their own, since tokio's differs from run to run.
pub fn close_after(die: impl FnOnce()) {
    NETWORK.with_borrow_mut(|network| network.orphans = Some(BTreeSet::new()));
    die();
    NETWORK.with_borrow_mut(|network| {
        network.orphans.take().into_iter().flatten().for_each(|id| network.send(id ^ 1, Packet::Close));
    });
}

/// Takes back what a machine has sent since that time and has not arrived, farewells included.
pub fn unsend(machine: Machine, since: Duration) {
    NETWORK.with_borrow_mut(|network| {
        for pipe in network.pipes.iter_mut().filter(|pipe| pipe.from == machine) {
            pipe.flying.retain(|flying| flying.sent < since);
        }
    });
}

pub fn address(machine: Machine, port: u16) -> String {
    format!("m{machine}:{port}")
}

pub fn listen(port: u16) -> mpsc::UnboundedReceiver<Socket> {
    let (listener, accepted) = mpsc::unbounded_channel();
    drop(NETWORK.with_borrow_mut(|network| network.listeners.insert((here(), port), listener)));
    accepted
}

pub async fn connect(address: &str) -> io::Result<Socket> {
    let parts = address.strip_prefix('m').and_then(|rest| rest.split_once(':'));
    let parsed = parts.and_then(|(machine, port)| Some((machine.parse().ok()?, port.parse().ok()?)));
    let (to, port) = parsed.ok_or(io::ErrorKind::InvalidInput)?;
    let socket = NETWORK.with_borrow_mut(|network| {
        let outbound = network.pipes.len();
        network.pipes.extend([(here(), to), (to, here())].map(|(from, to)| Pipe {
            from,
            to,
            ..Pipe::default()
        }));
        network.send(outbound, Packet::Open { port });
        Socket { inbound: outbound ^ 1, unread: Bytes::new() }
    });
    socket.receive().await.ok_or(io::ErrorKind::ConnectionRefused)?;
    Ok(socket)
}

/// One end of a connection, for whole messages or for a stream of bytes.
pub struct Socket {
    inbound: PipeId,
    unread: Bytes,
}

impl Socket {
    pub fn send(&self, bytes: Bytes) {
        NETWORK.with_borrow_mut(|network| network.send(self.inbound ^ 1, Packet::Data(bytes)));
    }

    /// `None` once the connection is closed.
    pub async fn receive(&self) -> Option<Bytes> {
        poll_fn(|context| self.poll_receive(context)).await
    }

    pub fn poll_receive(&self, context: &Context<'_>) -> Poll<Option<Bytes>> {
        NETWORK.with_borrow_mut(|network| {
            let pipe = &mut network.pipes[self.inbound];
            if pipe.arrived.is_empty() && !pipe.closed {
                pipe.reader = Some(context.waker().clone());
                return Poll::Pending;
            }
            Poll::Ready(pipe.arrived.pop_front().map(|(sent, bytes)| {
                pipe.last_read_was_sent = sent;
                bytes
            }))
        })
    }

    /// In true time, which only the checks may use.
    pub fn last_read_was_sent(&self) -> Duration {
        NETWORK.with_borrow(|network| network.pipes[self.inbound].last_read_was_sent)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        NETWORK.with_borrow_mut(|network| {
            network.pipes[self.inbound].reader_gone = true;
            match &mut network.orphans {
                Some(orphans) => drop(orphans.insert(self.inbound)),
                None => network.send(self.inbound ^ 1, Packet::Close),
            }
        });
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            self.unread = ready!(self.poll_receive(context)).unwrap_or_default();
        }
        let length = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.send(Bytes::copy_from_slice(bytes));
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
