//! Two candidates stand, and the second leads once the first resigns.
//!
//! With `latchd serve` running: `cargo run --example leader [HOST:PORT]`

use latchd_client::{Client, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::connect(std::env::args().nth(1).unwrap_or("127.0.0.1:2181".into())).await?;
    let latch = client.latch("/examples/scheduler");
    let first = latch.campaign("first").await?;
    let second = latch.stand("second").in_line().await?;
    println!("first leads, with token {}, of {}", first.token(), latch.participants().await?.len());

    first.release().await?;
    let second = second.granted().await?;
    println!("second leads, with token {}", second.token());
    client.close().await
}
