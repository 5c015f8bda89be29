//! Rate limits in fixed one-minute windows, as the original has them. They count per process.

use std::{collections::HashMap, net::IpAddr};

use parking_lot::Mutex;

use crate::protocol::{AgentId, Code, Result, Time, settings::Amount, time::MINUTE};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Bucket {
    Sends(AgentId),
    Requests(AgentId),
    Anonymous(IpAddr),
}

#[derive(Default)]
pub struct Rates(Mutex<HashMap<Bucket, (Time, u32)>>);

impl Rates {
    /// Counts one use. A limit of 0 is off.
    pub fn take(&self, bucket: Bucket, limit: Amount, now: Time) -> Result<()> {
        if limit.count() == 0 {
            return Ok(());
        }
        let setting = if matches!(bucket, Bucket::Sends(_)) { "send_per_minute" } else { "requests_per_minute" };
        let mut windows = self.0.lock();
        let window = windows.entry(bucket).or_insert((now, 0));
        if window.0 + MINUTE <= now {
            *window = (now, 0);
        }
        if window.1 < limit.count() {
            window.1 += 1;
            return Ok(());
        }
        let wait = (window.0 + MINUTE).since(now);
        let (limit, seconds) = (limit.count(), wait.as_secs() + 1);
        Err(Code::RateLimited
            .because(format!("Over the limit of {limit} a minute ({setting}). Try again in {seconds} s."))
            .retry_after(wait))
    }

    pub fn forget_closed(&self, now: Time) {
        self.0.lock().retain(|_, (opened, _)| *opened + MINUTE > now);
    }
}

/// Whom an address counts as. One IPv6 customer has a whole /64.
pub fn visitor(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
        address => address,
    }
}
