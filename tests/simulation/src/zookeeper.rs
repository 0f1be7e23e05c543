//! ZooKeeper's protocol on the simulated network: the server's own service, and a small client.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use latchd_server::jute::Writer;
use latchd_server::{Context, Remote, ZooKeeperService};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use crate::world::Machine;
use crate::world::network::{self, Socket};

const PORT: u16 = 2183;

pub const NO_NODE: i32 = -101;
pub const EPHEMERAL_SEQUENTIAL: i32 = 3;
pub const CONTAINER: i32 = 4;

pub async fn serve(context: Arc<Context>) {
    let (service, mut accepted) = (ZooKeeperService::new(context), network::listen(PORT));
    while let Some(socket) = accepted.recv().await {
        let (service, remote) =
            (service.clone(), Remote { address: ([127, 0, 0, 1], 1).into(), certificate: None });
        tokio::spawn(async move { service.serve_stream(socket, remote).await });
    }
}

/// An id of 0 asks for a new one.
#[derive(Clone, Default)]
pub struct Session {
    pub id: u64,
    pub timeout: Duration,
    pub password: [u8; 16],
    pub last_zxid: u64,
}

/// Methods that give `None` have lost the connection. It makes one request at a time, and sets no watch.
pub struct Connection {
    socket: Socket,
    pub session: Session,
}

impl Connection {
    /// The session of the result has id 0 if it has expired.
    pub async fn open(member: Machine, session: Session) -> Option<Self> {
        let socket = timeout(session.timeout / 3, network::connect(&network::address(member, PORT)))
            .await
            .ok()?
            .ok()?;
        let (mut hello, mut connection) = (Vec::new(), Self { socket, session });
        hello.put_i32(0);
        hello.put_u64(connection.session.last_zxid);
        hello.put_i32(connection.session.timeout.as_millis() as i32);
        hello.put_u64(connection.session.id);
        hello.put_buffer(Some(&connection.session.password));
        let mut reply = connection.exchange(&hello).await?.split_off(8);
        connection.session.id = reply.get_u64();
        reply.split_off(4).copy_to_slice(&mut connection.session.password);
        Some(connection)
    }

    /// Until when, in true time, a client takes the last reply as proof of its session. Clients count from the
    /// arrival, and so are wrong by the network's delay. No server can help that.
    pub fn is_sure_until(&self) -> Duration {
        self.socket.last_read_was_sent() + self.session.timeout * 2 / 3
    }

    async fn exchange(&mut self, body: &[u8]) -> Option<Bytes> {
        let mut frame = Vec::new();
        frame.put_buffer(Some(body));
        self.socket.send(frame.into());
        let read = async {
            let mut reply = vec![0; self.socket.read_u32().await.ok()? as usize];
            self.socket.read_exact(&mut reply).await.ok().map(|_| reply.into())
        };
        timeout(self.session.timeout * 2 / 3, read).await.ok()?
    }

    /// The reply's body, or its error code.
    async fn call(&mut self, op: i32, fields: impl FnOnce(&mut Vec<u8>)) -> Option<Result<Bytes, i32>> {
        let mut request = [1, op].map(i32::to_be_bytes).concat();
        fields(&mut request);
        let mut reply = self.exchange(&request).await?.split_off(4);
        self.session.last_zxid = reply.get_u64();
        Some(match reply.get_i32() {
            0 => Ok(reply),
            code => Err(code),
        })
    }

    /// Gives the node's path and czxid.
    pub async fn create(&mut self, path: &str, mode: i32) -> Option<Result<(String, u64), i32>> {
        let created = self.call(if mode == CONTAINER { 19 } else { 15 }, |out| {
            out.put_text(path);
            out.put_buffer(None);
            out.put_i32(1);
            out.put_i32(31);
            out.put_text("world");
            out.put_text("anyone");
            out.put_i32(mode);
        });
        Some(created.await?.map(|mut reply| (text(&mut reply), reply.get_u64())))
    }

    pub async fn children(&mut self, path: &str) -> Option<Vec<String>> {
        let listed = self.call(8, |out| {
            out.put_text(path);
            out.put_u8(0);
        });
        let mut reply = listed.await?.ok()?;
        Some((0..reply.get_i32()).map(|_| text(&mut reply)).collect())
    }

    pub async fn ping(&mut self) -> Option<()> {
        self.call(11, |_| ()).await?.ok().map(drop)
    }

    pub async fn close(mut self) -> Option<()> {
        self.call(-11, |_| ()).await?.ok().map(drop)
    }
}

fn text(reply: &mut Bytes) -> String {
    let length = reply.get_u32() as usize;
    String::from_utf8_lossy(&reply.split_to(length)).into_owned()
}
