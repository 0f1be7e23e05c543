//! Leaves a forked child with no part in its parent's sessions.
//!
//! Only the forking thread lives on in the child. Any other that had a lock, or was parked in
//! `parking_lot`'s global table, would leave it broken there. So all drivers pause for the fork.

use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::sync::{MutexGuard, PoisonError, RwLockWriteGuard};

use super::{Runtime, current, sockets};

struct Pause {
    current: MutexGuard<'static, Option<&'static Runtime>>,
    drivers: Option<RwLockWriteGuard<'static, ()>>,
}

thread_local! {
    static PAUSE: Cell<Option<Pause>> = const { Cell::new(None) };
}

/// Unlike Python's hooks, these also run when C code forks, and no Python code can prolong the pause.
pub fn install_hooks() {
    // SAFETY: the hooks are static functions of a library that Python never unloads.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

extern "C" fn before() {
    let current = current();
    let drivers = current.map(|runtime| {
        runtime.is_forking.send_replace(true);
        let drivers = runtime.drivers.write().unwrap_or_else(PoisonError::into_inner);
        runtime.is_forking.send_replace(false);
        drivers
    });
    PAUSE.set(Some(Pause { current, drivers }));
}

extern "C" fn in_parent() {
    PAUSE.take();
}

extern "C" fn in_child() {
    let Some(Pause { mut current, drivers }) = PAUSE.take() else { return };
    // To unlock would wake threads that are not here.
    std::mem::forget(drivers);
    if let Some(runtime) = current.take() {
        runtime.is_inherited.store(true, Ordering::Relaxed);
        sockets::close_inherited();
        // Otherwise all children would pick the same member, and the same subscriber ids.
        let _ = rand::rng().reseed();
    }
}
