//! Spreads four jobs over two instances, of which one is three times as strong.
//!
//! With `latchd serve` running: `cargo run --example balancer [HOST:PORT]`

use latchd_client::{Client, Instance, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::connect(std::env::args().nth(1).unwrap_or("127.0.0.1:2181".into())).await?;
    let service = client.service("example-workers");
    let _small = service.register("10.0.0.1:9000").await?;
    let _large = service.register(Instance { weight: 3, .."10.0.0.2:9000".into() }).await?;

    let mut jobs = Vec::new();
    for job in 1..=4 {
        let pick = service.pick().await?;
        println!("job {job} goes to {}", pick.address);
        jobs.push(pick); // It counts as load until it is dropped.
    }
    client.close().await
}
