//! How many threads the server or the benchmark runs on.

use std::num::NonZero;
use std::{io, thread};

use tokio::runtime::{Builder, Runtime};

/// Half the cores by default, which leaves the rest to the log, snapshots and the kernel. A lone thread
/// gets a scheduler that never hands work to another.
pub fn runtime(threads: Option<NonZero<usize>>) -> io::Result<Runtime> {
    let half_the_cores = thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    match threads.map_or(half_the_cores, NonZero::get) {
        1 => Builder::new_current_thread().enable_all().build(),
        threads => Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
    }
}
