//! A clock that runs on while the machine is suspended, as the server's does.

use std::ops::Add;
use std::time::Duration;

/// Gives the time since some fixed moment.
pub type Clock = fn() -> Duration;

#[cfg(unix)]
pub fn system_clock() -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    #[cfg(any(target_os = "linux", target_os = "android"))]
    const CLOCK: ClockId = ClockId::Boottime;
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    const CLOCK: ClockId = ClockId::Monotonic;
    let now = clock_gettime(CLOCK);
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

#[cfg(not(unix))]
pub fn system_clock() -> Duration {
    use std::time::Instant;
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    START.elapsed()
}

#[derive(Clone, Copy, Debug)]
pub struct Moment {
    clock: Clock,
    reading: Duration,
}

impl Moment {
    pub fn now(clock: Clock) -> Self {
        Self { clock, reading: clock() }
    }

    /// How far ahead this lies; zero once it has passed.
    pub fn remaining(self) -> Duration {
        self.reading.saturating_sub((self.clock)())
    }

    pub fn elapsed(self) -> Duration {
        (self.clock)().saturating_sub(self.reading)
    }

    pub fn max(self, other: Self) -> Self {
        Self { reading: self.reading.max(other.reading), ..self }
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, time: Duration) -> Self {
        Self { reading: self.reading.saturating_add(time), ..self }
    }
}
