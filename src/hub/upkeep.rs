//! Work that time brings: letters' timers, and the hourly chores.
//!
//! Every hub runs this. Each step re-reads what is due inside its batch, so hubs that share a database
//! do the work once between them, with no leader.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    Hub, exchange,
    relay::{directory, timers},
    store::Tx,
};
use crate::protocol::{
    Result, Time,
    time::{HOUR, MINUTE, MONTH},
};

/// Bounds the delay when the machine has slept, or when the hub that set a timer has died.
const LONGEST_REST: Duration = Duration::from_secs(5);

/// Since when every pass has failed.
#[derive(Default)]
pub struct Upkeep(Mutex<Option<Instant>>);

impl Upkeep {
    pub fn is_stuck(&self) -> bool {
        self.0.lock().is_some_and(|failing_since| failing_since.elapsed() > MINUTE)
    }
}

/// Runs until the hub stops.
pub async fn run(hub: Arc<Hub>) {
    let shared = &hub.store.shared;
    while !hub.stopping.is_cancelled() {
        shared.set_upkeep_at(Time::MAX);
        let pass = catch_up(&hub).await.inspect_err(|error| tracing::warn!(%error, "upkeep must wait"));
        let failing_since = *hub.upkeep.0.lock();
        *hub.upkeep.0.lock() = pass.is_err().then(|| failing_since.unwrap_or_else(Instant::now));
        let next = pass.unwrap_or(None);
        shared.set_upkeep_at(next.unwrap_or(Time::MAX));
        tokio::select! {
            () = shared.clock.sleep_until(next, LONGEST_REST) => {}
            () = shared.due_sooner.notified() => {}
            () = hub.stopping.cancelled() => {}
        }
    }
}

/// Does all that is due, and gives when the next letter will be.
pub async fn catch_up(hub: &Hub) -> Result<Option<Time>> {
    let (store, now) = (&hub.store, hub.now());
    hub.rates.forget_closed(now);
    hub.sightings.forget_old(now);
    let next_due = async || store.read().await?.next_due().await;
    if next_due().await?.is_some_and(|due| due <= now) {
        while !hub.stopping.is_cancelled() && store.write(timers::fire).await? {}
    }
    let head = store.read().await?.head().await?;
    if head.chores_at + HOUR <= now {
        while !hub.stopping.is_cancelled() && store.write(chores).await? {}
    }
    store.file_leftovers(&head).await?;
    next_due().await
}

/// One step of the chores. True if there is more to do.
async fn chores(tx: &mut Tx) -> Result<bool> {
    if tx.chores_at() + HOUR > tx.now {
        return Ok(false);
    }
    // An expired invite stays a while, so that its bearer is told why it no longer works.
    let more = tx.drop_stale(tx.now - MONTH, tx.now - MONTH, tx.now - MINUTE).await?
        || directory::remove_abandoned(tx).await?
        || exchange::tidy(tx).await?;
    if !more {
        tx.finish_chores();
    }
    Ok(more)
}
