//! What the dashboard's scripts ask for. It is no public interface.
//!
//! Reads are local, so that a member without a quorum can still be looked into. Zxids and ids are
//! strings, since JavaScript's numbers have 53 bits.

mod configs;
mod locks;
mod overview;
mod paging;
mod services;
mod sessions;
mod tree;

use axum::extract::Query;
use axum::routing::{MethodRouter, get};
use axum::{Extension, Router};
use latchd_core::{Caller, Error, State};
use serde_json::Value;

use self::paging::Place;
use super::guard::Visitor;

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
        visitor.read(paging::PAGE * paging::PARTS, move |state, caller| show(state, caller, &place)).await
    })
}
