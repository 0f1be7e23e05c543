//! Tells callers apart by their first bytes.

use std::ops::RangeInclusive;

/// The first byte of a TLS handshake. No other protocol here can begin with it.
pub(super) const TLS_HANDSHAKE: u8 = 0x16;
pub(super) const HTTP2_PREFACE_BYTES: usize = 24;
/// ZooKeeper's connect request is 28 bytes, a password and perhaps a flag.
const CONNECT_REQUEST_BYTES: RangeInclusive<u32> = 28..=256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Http1,
    Http2,
    ZooKeeper,
    FourLetterWord,
}

impl Protocol {
    pub fn of(first: [u8; 4]) -> Option<Self> {
        match &first {
            b"PRI " => Some(Self::Http2),
            b"GET " | b"HEAD" | b"POST" | b"PUT " | b"DELE" | b"OPTI" | b"PATC" => Some(Self::Http1),
            word if word.iter().all(u8::is_ascii_lowercase) => Some(Self::FourLetterWord),
            _ => CONNECT_REQUEST_BYTES.contains(&u32::from_be_bytes(first)).then_some(Self::ZooKeeper),
        }
    }
}
