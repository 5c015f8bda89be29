//! Background work that is stored as rows with a `due_at`, so that it survives a restart and any hub can do it.

use std::{sync::Arc, time::Duration};

use tokio::sync::Semaphore;

use super::{Hub, relay::pushing::lease_end};
use crate::{
    db::Record,
    protocol::{Result, Time},
};

const AT_ONCE: usize = 256;
/// Under load, one look stands for many commits.
const GAP: Duration = Duration::from_millis(5);
/// For rows that another hub wrote, and leases that ran out.
const LONGEST_REST: Duration = Duration::from_secs(2);

pub trait Errand: Record + Send + 'static {
    /// SQL that must also hold for a row to be due.
    const ONLY_IF: &str = "1 = 1";

    /// Must set the row's `due_at` again. If it does not, the errand is run once more when its lease ends.
    fn run(self, hub: &Hub) -> impl Future<Output = Result<()>> + Send;
}

/// Runs until the hub stops.
pub async fn run<E: Errand>(hub: Arc<Hub>) {
    let (slots, mut stirred) = (Arc::new(Semaphore::new(AT_ONCE)), hub.store.shared.errands_stirred.subscribe());
    while !hub.stopping.is_cancelled() {
        let next = start_due::<E>(&hub, &slots).await.unwrap_or(None);
        tokio::select! {
            () = hub.store.shared.clock.sleep_until(next, LONGEST_REST) => {}
            _ = stirred.changed() => {}
            () = hub.stopping.cancelled() => {}
        }
        tokio::time::sleep(GAP).await;
    }
}

/// Gives when to look again.
async fn start_due<E: Errand>(hub: &Arc<Hub>, slots: &Arc<Semaphore>) -> Result<Option<Time>> {
    let (next, room) = (hub.store.read().await?.next_errand::<E>(E::ONLY_IF).await?, slots.available_permits() as i64);
    if room > 0 && next.is_some_and(|due| due <= hub.now()) {
        for errand in hub
            .store
            .write(async move |tx| tx.lease_errands::<E>(E::ONLY_IF, lease_end(tx.now, &tx.settings), room).await)
            .await?
        {
            let (hub, slot) = (hub.clone(), slots.clone().acquire_owned().await);
            hub.tasks.clone().spawn(async move {
                if let Err(error) = errand.run(&hub).await {
                    tracing::warn!(%error, table = E::TABLE, "an errand waits for its lease to end");
                }
                drop(slot);
            });
        }
    }
    Ok(next)
}
