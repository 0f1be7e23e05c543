//! The codec by itself, with no server behind it.

use futures_util::FutureExt;
use latchd_core::{Caller, SessionId};

use super::frames::Frames;
use super::handshake::Hello;
use super::jute::{Malformed, Reader};
use super::request::Decoder;

/// Whether this is a handshake and then well-formed requests, of which the last may be cut short.
pub fn decode_stream(mut bytes: &[u8]) -> bool {
    let mut frames = Frames::default();
    let mut greeted = false;
    loop {
        let decoded = match frames.next() {
            Ok(Some(frame)) if greeted => decode_request(Reader(frame)),
            Ok(Some(frame)) => Hello::decode(Reader(frame)).map(|_| greeted = true),
            Ok(None) => match frames.fill(&mut bytes).now_or_never().flatten() {
                Some(()) => continue,
                None => return greeted,
            },
            Err(_) => Err(Malformed),
        };
        if decoded.is_err() {
            return false;
        }
    }
}

fn decode_request(body: Reader<'_>) -> Result<(), Malformed> {
    let mut decoder = Decoder { body, session: SessionId(1), caller: &Caller::default() };
    let (_xid, op) = decoder.header()?;
    decoder.request(op).map(drop)
}
