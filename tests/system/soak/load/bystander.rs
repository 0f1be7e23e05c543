//! A client on each member that holds a lock and writes a little, in a thread that the load does not share.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use latchd_client::HoldState;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::harness::{patient, until};

const PAUSE: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Seen {
    /// Each with the index of its member.
    writes: Vec<(Duration, usize)>,
    /// When each client's last answered write began.
    last_begun: Vec<Option<Instant>>,
    has_failed: bool,
}

pub struct Bystanders {
    seen: Arc<Mutex<Seen>>,
    _stop: oneshot::Sender<()>,
}

impl Bystanders {
    pub fn start(addresses: Vec<String>, session_timeout: Duration) -> Self {
        let seen = Arc::new(Mutex::new(Seen { last_begun: vec![None; addresses.len()], ..Seen::default() }));
        let (_stop, stopped) = oneshot::channel();
        let (ready, is_ready) = mpsc::channel();
        let noted = seen.clone();
        let stand_by = async move |index: usize, address: String| {
            let builder = patient(&address).only_given_servers().session_timeout(session_timeout);
            let client = builder.connect().await.unwrap();
            let guard = client.lock(format!("/bystander-{index}")).acquire().await.unwrap();
            let path = format!("/bystander-value-{index}");
            client.create(&path, "").await.unwrap();
            ready.send(()).unwrap();
            loop {
                let began = Instant::now();
                let written = client.set(&path, "x").await;
                {
                    let mut seen = noted.lock();
                    seen.writes.push((began.elapsed(), index));
                    seen.last_begun[index] = Some(began);
                    seen.has_failed |= written.is_err() || guard.state() != HoldState::Held;
                }
                tokio::time::sleep(PAUSE).await;
            }
        };
        let count = addresses.len();
        thread::spawn(move || {
            let all =
                join_all(addresses.into_iter().enumerate().map(|(index, address)| stand_by(index, address)));
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                tokio::select! { _ = all => {} _ = stopped => {} }
            });
        });
        assert_eq!(is_ready.iter().take(count).count(), count);
        Self { seen, _stop }
    }

    /// The times of all writes since the last call, in order. `None` if one failed, or a lock was in doubt.
    pub async fn writes(&self) -> Option<Vec<(Duration, usize)>> {
        let asked = Some(Instant::now());
        until(async || self.seen.lock().last_begun.iter().all(|begun| *begun > asked)).await;
        let mut seen = self.seen.lock();
        seen.writes.sort();
        let writes = std::mem::take(&mut seen.writes);
        (!std::mem::take(&mut seen.has_failed)).then_some(writes)
    }
}
