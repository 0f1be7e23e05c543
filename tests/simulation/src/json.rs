//! Carries unary calls in JSON, with no HTTP between the two sides.
//!
//! Each call has a connection, with one packet each way: the method and the request, and then the answer's
//! body.

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::Request;
use latchd_server::Remote;
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::world::Machine;
use crate::world::network::{self, Socket};

const PORT: u16 = 2183;
const UNDAMAGED: &str = "the network damages nothing";

/// Dropping it hangs up. An error is its reason, or empty if it comes from the network.
pub async fn post(member: Machine, method: &str, request: Value) -> Result<Value, String> {
    let socket = network::connect(&network::address(member, PORT)).await.map_err(|_| String::new())?;
    socket.send(json!([method, request]).to_string().into());
    let packet = socket.receive().await.ok_or_else(String::new)?;
    let answer: Value = serde_json::from_slice(&packet).expect("every answer is JSON");
    match answer["reason"].as_str() {
        Some(reason) => Err(reason.into()),
        None => Ok(answer),
    }
}

pub async fn serve(services: Router) {
    let mut accepted = network::listen(PORT);
    while let Some(socket) = accepted.recv().await {
        tokio::spawn(serve_call(services.clone(), socket));
    }
}

async fn serve_call(services: Router, socket: Socket) {
    let Some(packet) = socket.receive().await else { return };
    let (method, body): (String, Value) = serde_json::from_slice(&packet).expect(UNDAMAGED);
    let request = Request::post(format!("/latchd.v1.{method}"))
        .header("content-type", "application/json")
        .extension(Remote { address: ([127, 0, 0, 1], 1).into(), certificate: None })
        .body(Body::from(body.to_string()));
    tokio::select! {
        biased;
        _ = socket.receive() => {}
        Ok(response) = services.oneshot(request.expect("the request is well formed")) => {
            socket.send(to_bytes(response.into_body(), usize::MAX).await.expect("the body is whole"));
        }
    }
}
