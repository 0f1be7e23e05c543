//! An instance as a template sees it.
//!
//! Whoever registers an instance chooses its text, and the file's syntax is unknown. So that text is made harmless
//! before the template has it, which holds whatever filters and macros it then passes through.

use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZero;

use latchd_client::Instance;
use minijinja::{Value, context};

/// `None` if its address is no host and port. Encoded, it would only have the whole file refused.
pub fn to_value(instance: &Instance) -> Option<Value> {
    let (written_host, port) = instance.address.rsplit_once(':')?;
    let port = port.parse::<NonZero<u16>>().ok()?.get();
    let host = plain_host(written_host)?;
    let metadata = || instance.metadata.iter();
    Some(context! {
        id => encode(&instance.id),
        address => format!("{written_host}:{port}"),
        host => host,
        is_ip => host.parse::<IpAddr>().is_ok(),
        port => port,
        weight => instance.weight.max(1),
        zone => instance.metadata.get("zone").map(|zone| encode(zone)).unwrap_or_default(),
        metadata => Value::from_pairs(metadata().map(|(key, value)| (encode(key), encode(value)))),
        raw => context! { id => &instance.id, metadata => Value::from_pairs(metadata()) },
    })
}

/// An IPv6 address loses its brackets.
fn plain_host(host: &str) -> Option<&str> {
    if let Some(inner) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return inner.parse::<Ipv6Addr>().is_ok().then_some(inner);
    }
    let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    (is_name && host.starts_with(|first: char| first.is_ascii_alphanumeric())).then_some(host)
}

/// Percent-encodes all that could end a word, a line or a string.
fn encode(text: &str) -> String {
    let mut encoded = String::with_capacity(text.len());
    for (index, byte) in text.bytes().enumerate() {
        // In YAML, a colon at the end of a word makes it a key.
        let is_inner_colon = byte == b':' && index + 1 < text.len();
        if byte.is_ascii_alphanumeric() || b"._-/".contains(&byte) || is_inner_colon {
            encoded.push(byte.into());
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}
