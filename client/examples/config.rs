//! Publishes two values, rolls back, and hears of each revision.
//!
//! With `latchd serve` running: `cargo run --example config [HOST:PORT]`

use latchd_client::{Client, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::connect(std::env::args().nth(1).unwrap_or("127.0.0.1:2181".into())).await?;
    let config = client.config("examples/pool-size");
    let good = config.publish("10").await?;
    let mut updates = config.subscribe().await?;
    let bad = config.publish("10000").if_revision(good).await?;
    config.rollback(good).if_revision(bad).await?;

    for _ in 0..3 {
        if let Some(current) = updates.next().await?.current {
            println!("revision {}: {}", current.revision, String::from_utf8_lossy(&current.value));
        }
    }
    client.close().await
}
