//! Ports that stay a test's own while its server is down.

use std::net::Ipv4Addr;
use std::ops::Range;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use tokio::net::TcpSocket;

/// Below the kernel's ephemeral range, so that no outgoing connection takes one.
const RANGE: Range<u16> = 10_000..20_000;

pub struct Port {
    /// Loopback, unless the test has made a network of its own.
    pub host: Ipv4Addr,
    pub number: u16,
    /// An abstract socket's name is a lock between all test processes that leaves nothing behind.
    _reservation: UnixDatagram,
}

impl Port {
    pub fn reserve() -> Self {
        Self::reserve_run(1).remove(0)
    }

    /// Ports with consecutive numbers.
    pub fn reserve_run(count: u16) -> Vec<Self> {
        let attempt = |_| {
            let first = rand::random_range(RANGE.start..=RANGE.end - count);
            (first..first + count).map(Self::try_reserve).collect()
        };
        RANGE.into_iter().find_map(attempt).expect("no free ports")
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.number)
    }

    fn try_reserve(number: u16) -> Option<Self> {
        let name = SocketAddr::from_abstract_name(format!("latchd-test-port-{number}")).ok()?;
        let reservation = UnixDatagram::bind_addr(&name).ok()?;
        // It must not listen: a process that another test is starting may keep a copy of it for a moment.
        let probe = TcpSocket::new_v4().ok()?;
        probe.set_reuseaddr(true).and(probe.bind((Ipv4Addr::LOCALHOST, number).into())).ok()?;
        Some(Self { host: Ipv4Addr::LOCALHOST, number, _reservation: reservation })
    }
}
