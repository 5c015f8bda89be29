//! Bounds the connections. Refusing new ones would let a few idle sockets lock everybody out, so those that have
//! gone longest without a request are dropped instead. That is safe: a wait consumes nothing, and a write has its key.

use std::{
    sync::{Arc, Weak},
    time::Instant,
};

use parking_lot::Mutex;
use tokio::task::AbortHandle;

const MOST_CONNECTIONS: u64 = 100_000;

/// When a connection opened, or last began a request.
pub type LastUse = Arc<Mutex<Instant>>;

pub struct Crowd {
    most: usize,
    /// Some may have ended since the last sweep.
    members: Vec<(Weak<Mutex<Instant>>, AbortHandle)>,
    sweep_at: usize,
}

impl Crowd {
    pub fn new() -> Crowd {
        // The rest of the descriptors are for the store and for webhooks.
        let most = (crate::os::descriptor_limit() / 4 * 3).min(MOST_CONNECTIONS) as usize;
        Crowd { most, members: Vec::new(), sweep_at: 0 }
    }

    pub async fn add(&mut self, last_use: Weak<Mutex<Instant>>, connection: AbortHandle) {
        self.members.push((last_use, connection));
        if self.members.len() < self.sweep_at {
            return;
        }
        self.members.retain(|(_, connection)| !connection.is_finished());
        // Room is made for many at once, so that a full house does not cost a sweep for each newcomer.
        let excess = self.members.len().saturating_sub(self.most - self.most / 8);
        if excess > 0 {
            tracing::warn!(limit = self.most, dropped = excess, "too many connections; `ulimit -n` sets the limit");
            self.members.sort_by_cached_key(|(last_use, _)| last_use.upgrade().map(|at| *at.lock()));
            self.members.drain(..excess).for_each(|(_, connection)| connection.abort());
            // Their sockets close only once their tasks have had a turn.
            tokio::task::yield_now().await;
        }
        self.sweep_at = (self.members.len() * 5 / 4 + 16).min(self.most);
    }
}
