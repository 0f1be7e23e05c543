//! What the dashboard's scripts ask for. It is no public interface.
//!
//! Reads are local, so that a member without a quorum can still be looked into. Zxids and ids are
//! strings, since JavaScript's numbers have 53 bits.

mod configs;
mod locks;
mod overview;
mod services;
mod sessions;
mod tree;

use axum::extract::Query;
use axum::routing::{MethodRouter, get};
use axum::{Extension, Json, Router};
use latchd_core::{Caller, Data, Error, State};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Visitor;

const PAGE: usize = 100;
/// How much of a value is shown.
const VALUE_BYTES: usize = 64 << 10;
/// How many parts of one item of a list are shown, such as the waiters of a lock.
const PARTS: usize = 50;

/// Where in a view the visitor is.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Place {
    /// The node, service or config that is open.
    name: String,
    /// The last item of the page before.
    after: String,
    revision: Option<i32>,
}

pub(super) fn router() -> Router {
    Router::new()
        .route("/overview", get(overview::show))
        .route("/locks", view(locks::locks))
        .route("/leaders", view(locks::leaders))
        .route("/services", view(services::list))
        .route("/configs", view(configs::show))
        .route("/sessions", get(sessions::list))
        .route("/tree", view(tree::show))
}

fn view(show: fn(&State, &Caller, &Place) -> Result<Value, Error>) -> MethodRouter {
    get(async move |Extension(visitor): Extension<Visitor>, Query(place): Query<Place>| {
        visitor.read(move |state, caller| show(state, caller, &place)).await.map(Json)
    })
}

/// The first items, and whether there are more.
fn page(items: impl Iterator<Item = impl Serialize>) -> Value {
    let mut items: Vec<_> = items.take(PAGE + 1).collect();
    let more = items.len() > PAGE;
    items.truncate(PAGE);
    json!({ "items": items, "more": more })
}

/// The start of a value, as text if it is text, and otherwise in hex.
#[derive(Serialize)]
struct Shown {
    text: String,
    bytes: usize,
    binary: bool,
    cut: bool,
}

impl Shown {
    fn new(data: &Data, limit: usize) -> Self {
        let (bytes, as_text) = (data.bytes(), str::from_utf8(data.bytes()));
        let text = match as_text {
            Ok(text) => text[..text.floor_char_boundary(limit)].to_owned(),
            Err(_) => {
                bytes[..bytes.len().min(limit)].chunks(16).map(hex::encode).collect::<Vec<_>>().join("\n")
            }
        };
        Self { text, bytes: bytes.len(), binary: as_text.is_err(), cut: bytes.len() > limit }
    }
}
