//! Does some work under a lock, and stops if the lock is lost.
//!
//! With `latchd serve` running: `cargo run --example lock [HOST:PORT]`

use latchd_client::{Client, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::connect(std::env::args().nth(1).unwrap_or("127.0.0.1:2181".into())).await?;
    let guard = client.lock("/examples/billing").acquire().await?;
    println!("holding the lock with token {}", guard.token());

    // The fence makes the server refuse this write if the lock has passed on.
    let bill = client.create("/examples/bills/bill-", "42").parents().sequential().fence(guard.fence());
    tokio::select! {
        bill = bill => println!("wrote {}", bill?.path),
        why = guard.lost() => return Err(why),
    }
    guard.release().await?;
    client.close().await
}
