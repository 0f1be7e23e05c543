//! How much of this member's work may be in the log and not yet applied. Everyone's next write waits for that.

use std::time::Duration;

/// The largest window, and the most that a command counts.
pub(crate) const WINDOW: usize = 8192;
const SMALLEST_WINDOW: usize = 256;
/// A cost is only an estimate, so the window follows what can really be applied in this time.
const APPLY_TIME: Duration = Duration::from_millis(20);
/// A batch that took less says little, since its thread may have been made to wait for as long.
const TELLING_TIME: Duration = Duration::from_millis(5);
/// Commands that cost no more have a window of their own, so that they need not wait until a long one is done.
const SMALL: usize = 16;

/// What some commands cost: the small ones, and the others.
#[derive(Clone, Copy, Default)]
pub(super) struct Costs([usize; 2]);

impl Costs {
    pub fn add(&mut self, cost: usize) {
        self.0[usize::from(cost > SMALL)] += cost;
    }

    fn total(self) -> usize {
        self.0.iter().sum()
    }
}

pub(super) struct Window {
    size: usize,
    under_way: Costs,
}

impl Default for Window {
    fn default() -> Self {
        Self { size: WINDOW / 4, under_way: Costs::default() }
    }
}

impl Window {
    /// The last command to enter may overfill it.
    pub fn has_room_for(&self, cost: usize) -> bool {
        self.under_way.0[usize::from(cost > SMALL)] < self.size
    }

    pub fn enter(&mut self, cost: usize) {
        self.under_way.add(cost);
    }

    /// Several batches share it, so that one is logged while another is applied.
    pub fn is_whole_batch(&self, batch: Costs) -> bool {
        batch.total() >= self.size / 4
    }

    /// `took` is the time in which the batch was applied.
    pub fn leave(&mut self, batch: Costs, took: Duration) {
        self.under_way.0.iter_mut().zip(batch.0).for_each(|(under_way, cost)| *under_way -= cost);
        let fitting = (batch.total() as f64 * APPLY_TIME.div_duration_f64(took)) as usize;
        let size = if took < TELLING_TIME { fitting.max(self.size) } else { fitting };
        self.size = size.min(2 * self.size).clamp(SMALLEST_WINDOW, WINDOW);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fills the window with commands that cost 100, applies them, and gives their number.
    fn pass(window: &mut Window, each: Duration) -> u32 {
        let (mut batch, mut count) = (Costs::default(), 0);
        while window.has_room_for(100) {
            window.enter(100);
            batch.add(100);
            count += 1;
        }
        assert!(window.has_room_for(1));
        window.leave(batch, each * count);
        count
    }

    #[test]
    fn it_shrinks_for_commands_that_take_longer_than_they_count_and_grows_again() {
        let mut window = Window::default();
        assert_eq!([4000; 3].map(|micros| pass(&mut window, Duration::from_micros(micros))), [21, 5, 5]);
        assert_eq!(
            [100; 6].map(|micros| pass(&mut window, Duration::from_micros(micros))),
            [5, 10, 20, 40, 80, 82]
        );
    }
}
