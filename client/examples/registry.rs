//! Registers an instance, and watches it come and go.
//!
//! With `latchd serve` running: `cargo run --example registry [HOST:PORT]`

use latchd_client::{Client, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::connect(std::env::args().nth(1).unwrap_or("127.0.0.1:2181".into())).await?;
    let service = client.service("example-api");
    let mut updates = service.watch().await?;
    let registration = service.register("10.0.0.7:8080").await?;
    registration.release().await?;

    for _ in 0..3 {
        println!("instances: {:?}", updates.next().await?.all.keys());
    }
    client.close().await
}
