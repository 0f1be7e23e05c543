//! How much of a list or a value one answer shows.

use latchd_core::Data;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(super) const PAGE: usize = 100;
/// How much of a value is shown.
pub(super) const VALUE_BYTES: usize = 64 << 10;
/// How many parts of one item of a list are shown, such as the waiters of a lock.
pub(super) const PARTS: usize = 50;

/// Where in a view the visitor is.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Place {
    /// The node, service or config that is open.
    pub name: String,
    /// The last item of the page before.
    pub after: String,
    pub revision: Option<i32>,
}

/// The first items, and whether there are more.
pub(super) fn page(items: impl Iterator<Item = impl Serialize>) -> Value {
    let mut items: Vec<_> = items.take(PAGE + 1).collect();
    let more = items.len() > PAGE;
    items.truncate(PAGE);
    json!({ "items": items, "more": more })
}

/// The start of a value, as text if it is text, and otherwise in hex.
#[derive(Serialize)]
pub(super) struct Shown {
    pub text: String,
    bytes: usize,
    binary: bool,
    pub cut: bool,
}

impl Shown {
    pub fn new(data: &Data, limit: usize) -> Self {
        let bytes = data.bytes();
        let as_text = str::from_utf8(data.bytes());
        let text = match as_text {
            Ok(text) => text[..text.floor_char_boundary(limit)].to_owned(),
            Err(_) => {
                bytes[..bytes.len().min(limit)].chunks(16).map(hex::encode).collect::<Vec<_>>().join("\n")
            }
        };
        Self { text, bytes: bytes.len(), binary: as_text.is_err(), cut: bytes.len() > limit }
    }
}
