//! Relays TCP between ports on loopback, and holds every byte for a time in each direction.
//!
//! Reading never waits for the delay, so it adds latency without bounding throughput. It uses threads, since
//! tokio's timers round up to a millisecond.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Parser;

#[derive(Parser)]
struct Args {
    /// Half of it is added each way
    round_trip: humantime::Duration,
    #[arg(required = true, value_name = "FROM_PORT:TO_PORT", value_parser = route)]
    routes: Vec<(u16, u16)>,
}

fn route(text: &str) -> Result<(u16, u16)> {
    let (from, to) = text.split_once(':').context("it needs a colon")?;
    Ok((from.parse()?, to.parse()?))
}

fn main() -> Result<()> {
    let Args { round_trip, routes } = Args::parse();
    let bind = |(from, to)| Ok((TcpListener::bind((Ipv4Addr::LOCALHOST, from))?, to));
    let listeners = routes.into_iter().map(bind).collect::<Result<Vec<_>>>()?;
    println!("listening");
    thread::scope(|threads| {
        for (listener, to) in listeners {
            threads.spawn(move || {
                for caller in listener.incoming().flatten() {
                    thread::spawn(move || relay(&caller, to, *round_trip / 2));
                }
            });
        }
    });
    Ok(())
}

fn relay(caller: &TcpStream, to: u16, delay: Duration) -> io::Result<()> {
    let callee = &TcpStream::connect((Ipv4Addr::LOCALHOST, to))?;
    thread::scope(|threads| {
        for (source, sink) in [(caller, callee), (callee, caller)] {
            sink.set_nodelay(true)?;
            let (sent, in_flight) = mpsc::channel();
            threads.spawn(move || receive(source, delay, sent));
            threads.spawn(move || {
                let delivered = deliver(in_flight, sink);
                sink.shutdown(Shutdown::Both).and(delivered)
            });
        }
        Ok(())
    })
}

fn receive(mut source: &TcpStream, delay: Duration, sent: mpsc::Sender<(Instant, Vec<u8>)>) -> Result<()> {
    let mut buffer = vec![0; 1 << 18];
    while let length @ 1.. = source.read(&mut buffer)? {
        sent.send((Instant::now() + delay, buffer[..length].to_vec()))?;
    }
    Ok(())
}

fn deliver(in_flight: mpsc::Receiver<(Instant, Vec<u8>)>, mut sink: &TcpStream) -> io::Result<()> {
    in_flight.into_iter().try_for_each(|(due, bytes)| {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        sink.write_all(&bytes)
    })
}
