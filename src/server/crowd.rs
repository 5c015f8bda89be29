//! Bounds the connections. Refusing new ones would let a few idle sockets lock everybody out, so old ones are dropped
//! instead: first those that never made a request, then those whose last is longest ago. That is safe, since a wait
//! consumes nothing and a write has its key.

use std::{
    sync::{Arc, Weak},
    time::Instant,
};

use parking_lot::Mutex;
use tokio::task::AbortHandle;

const MOST_CONNECTIONS: u64 = 100_000;
/// Some systems start a process with fewer. More could break the commands that a box runs.
const FEWEST_DESCRIPTORS: u64 = 1_024;

/// When a connection last began a request.
pub type LastUse = Mutex<Option<Instant>>;

pub struct Crowd {
    /// How many may stay. An eighth more may come between sweeps, so that a full house does not cost a sweep for each.
    limit: usize,
    /// Some may have ended since the last sweep. The newest are last.
    members: Vec<(Weak<LastUse>, AbortHandle)>,
    sweep_at: usize,
}

impl Crowd {
    pub fn new() -> Crowd {
        let _ = rlimit::increase_nofile_limit(FEWEST_DESCRIPTORS);
        // The rest of the descriptors are for the store and for webhooks.
        let limit = (crate::os::descriptor_limit() / 3 * 2).min(MOST_CONNECTIONS) as usize;
        Crowd { limit, members: Vec::new(), sweep_at: 0 }
    }

    pub async fn add(&mut self, last_use: Arc<LastUse>, connection: AbortHandle) {
        self.members.push((Arc::downgrade(&last_use), connection));
        if self.members.len() < self.sweep_at {
            return;
        }
        self.members.retain(|(_, connection)| !connection.is_finished());
        let excess = self.members.len().saturating_sub(self.limit);
        if excess > 0 {
            tracing::warn!(limit = self.limit, dropped = excess, "too many connections; `ulimit -n` sets the limit");
            // The newest may not have been read yet, and are spared.
            let settled = self.members.len() - self.limit / 8;
            self.members[..settled].sort_by_cached_key(|(last_use, _)| *last_use.upgrade()?.lock());
            self.members.drain(..excess).for_each(|(_, connection)| connection.abort());
            // Their sockets close only once their tasks have had a turn.
            tokio::task::yield_now().await;
        }
        self.sweep_at = (self.members.len() * 5 / 4 + 16).min(self.limit + self.limit / 8);
    }
}
