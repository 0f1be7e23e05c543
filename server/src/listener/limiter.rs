//! Limits on open connections, in all and from one address.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use metrics::gauge;
use parking_lot::Mutex;

use crate::settings::ConnectionLimits;

pub(crate) struct ConnectionLimiter {
    limits: ConnectionLimits,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    total: usize,
    by_address: HashMap<IpAddr, usize>,
}

/// A place among the open connections, given back on drop.
pub(crate) struct ConnectionSlot {
    limiter: Arc<ConnectionLimiter>,
    address: IpAddr,
}

impl ConnectionLimiter {
    pub fn new(limits: ConnectionLimits) -> Arc<Self> {
        Arc::new(Self { limits, open: Mutex::default() })
    }

    /// A slot, or the name of the setting that denies one.
    pub fn admit(self: &Arc<Self>, address: IpAddr) -> Result<ConnectionSlot, &'static str> {
        let reached = |count, limit| limit != 0 && count >= limit;
        let mut open = self.open.lock();
        if reached(open.total, self.limits.total) {
            return Err("maxCnxns");
        }
        let from_address = open.by_address.entry(address).or_default();
        if reached(*from_address, self.limits.per_address) {
            return Err("maxClientCnxns");
        }
        *from_address += 1;
        open.total += 1;
        gauge!("latchd_connections").increment(1);
        Ok(ConnectionSlot { limiter: self.clone(), address })
    }
}

impl Drop for ConnectionSlot {
    fn drop(&mut self) {
        let mut open = self.limiter.open.lock();
        open.total -= 1;
        match open.by_address.get_mut(&self.address) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(open.by_address.remove(&self.address)),
        }
        gauge!("latchd_connections").decrement(1);
    }
}
