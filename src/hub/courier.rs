//! Webhook delivery: claims the lanes that are due, and drives each in a task of its own.

use std::{
    collections::HashSet,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{
    Hub, a2a,
    relay::{
        content,
        pushing::{self, Finished, Next},
    },
    store::{Agent, Letter, Needs},
    webhook::Parcel,
};
use crate::protocol::{AgentId, Result, from_json, ids::random_id, letter::AttemptOutcome};

/// Each holds a socket.
const MAX_LANES: usize = 4_096;
const CLAIM_BATCH: usize = 256;
/// An attempt that takes longer gives up its slot, so that recipients that hang keep nobody waiting.
const SLOW: Duration = Duration::from_millis(100);
/// Work starts on an event. This look is for leases that another hub left behind, and for `/readyz`.
const LONGEST_REST: Duration = Duration::from_secs(2);

pub struct Courier {
    lanes: AtomicUsize,
    /// `delivery_concurrency`, and as many permits.
    slots: Mutex<(u32, Arc<Semaphore>)>,
    /// Recipients whose last attempt was slow. They need no slot, as they would only block one.
    slow: Mutex<HashSet<AgentId>>,
    last_pass: Mutex<Instant>,
}

impl Default for Courier {
    fn default() -> Self {
        Courier {
            lanes: 0.into(),
            slots: Mutex::new((0, Arc::new(Semaphore::new(0)))),
            slow: Mutex::default(),
            last_pass: Mutex::new(Instant::now()),
        }
    }
}

impl Courier {
    pub fn is_stuck(&self) -> bool {
        self.last_pass.lock().elapsed() > LONGEST_REST * 3
    }

    pub fn lanes(&self) -> usize {
        self.lanes.load(SeqCst)
    }

    fn slots(&self, wanted: u32) -> Arc<Semaphore> {
        let mut slots = self.slots.lock();
        if slots.0 != wanted {
            *slots = (wanted, Arc::new(Semaphore::new(wanted as usize)));
        }
        slots.1.clone()
    }
}

pub fn new_lease() -> String {
    random_id("L-", 12)
}

/// Runs until the hub stops.
pub async fn run(hub: Arc<Hub>) {
    let shared = &hub.store.shared;
    while !hub.stopping.is_cancelled() {
        hub.test_controls.fail_dispatcher_if_asked();
        let next = match claim_due(&hub).await {
            Ok(next) => {
                *hub.courier.last_pass.lock() = Instant::now();
                next
            }
            Err(error) => {
                tracing::warn!(%error, "cannot look for webhook work");
                None
            }
        };
        tokio::select! {
            () = shared.clock.sleep_until(next, LONGEST_REST) => {}
            () = shared.lanes_changed.notified() => {}
            () = hub.stopping.cancelled() => {}
        }
    }
}

/// Starts the lanes that are due, and gives when the next one will be.
async fn claim_due(hub: &Arc<Hub>) -> Result<Option<crate::protocol::Time>> {
    loop {
        let next = hub.store.read().await?.next_lane_due().await?;
        let (now, room) = (hub.now(), MAX_LANES.saturating_sub(hub.courier.lanes()).min(CLAIM_BATCH));
        if next.is_none_or(|due| due > now) {
            return Ok(next);
        }
        hub.store.refresh().await?;
        let lease = new_lease();
        let lanes = hub
            .store
            .claim_lanes(lease.clone(), now, pushing::lease_end(now, &hub.store.settings()), room as i64)
            .await?;
        if lanes.is_empty() {
            // There is no room, or a batch of writes has the due lanes locked.
            return Ok(Some(now + if room == 0 { SLOW } else { Duration::from_millis(2) }));
        }
        for lane in lanes {
            hub.courier.lanes.fetch_add(1, SeqCst);
            let driving = tokio::spawn(drive(hub.clone(), lane.clone(), lease.clone()));
            let hub = hub.clone();
            hub.tasks.clone().spawn(async move {
                // Whatever went wrong, the lease runs out and the lane is claimed again.
                match driving.await {
                    Ok(Ok(())) => {}
                    Ok(Err(error)) => tracing::warn!(%lane, %error, "a lane stopped until its lease ends"),
                    Err(error) => tracing::error!(%lane, %error, "a lane stopped until its lease ends"),
                }
                hub.courier.lanes.fetch_sub(1, SeqCst);
            });
        }
    }
}

/// Delivers a leased lane's letters, one at a time, until none is ready.
pub async fn drive(hub: Arc<Hub>, lane: AgentId, lease: String) -> Result<()> {
    let mut finished = None;
    loop {
        let needs = match &finished {
            Some(Finished::Attempt { letter, .. }) => Needs::letter(*letter),
            _ => Needs::default(),
        };
        let (own_lane, own_lease, go_on) = (lane.clone(), lease.clone(), !hub.stopping.is_cancelled());
        let next = hub
            .store
            .write_with(needs, async move |tx| pushing::advance(tx, &own_lane, &own_lease, finished, go_on).await);
        finished = match next.await? {
            Next::Push(letter, agent) => Some(push(&hub, &letter, &agent).await?),
            Next::Probe(agent) => return hub.probe(agent).await.map(drop),
            Next::Rest => return Ok(()),
        };
    }
}

async fn push(hub: &Hub, letter: &Letter, agent: &Agent) -> Result<Finished> {
    let stored = hub.store.read().await?.content(letter).await?;
    let (sender, attempt) = (hub.store.agent(&letter.sender).await?, letter.attempts().len() + 1);
    let Some((envelope, stored)) = stored.and_then(|stored| {
        Some((content::envelope(letter, &stored.json, sender.as_deref(), attempt, &hub.public_url)?, stored))
    }) else {
        return Ok(Finished::Damaged(letter.id));
    };
    let call = async {
        match &agent.a2a {
            Some(endpoint) => Ok((
                Box::pin(a2a::outward::deliver(hub, agent, &endpoint.0, letter, &from_json(stored.json.as_bytes())?))
                    .await?,
                true,
            )),
            None => Result::<_>::Ok(
                hub.call_webhook(
                    agent,
                    Parcel {
                        id: letter.id.to_string(),
                        envelope,
                        attempt,
                        guest_involved: letter.guest || agent.guest,
                    },
                )
                .await,
            ),
        }
    };

    let (slots, was_slow) = (
        hub.courier.slots(hub.store.settings().delivery_concurrency.count()),
        hub.courier.slow.lock().remove(&agent.id),
    );
    let slot = if was_slow { None } else { slots.acquire().await.ok() };
    let mut call = pin!(call);
    let quick = tokio::time::timeout(SLOW, &mut call).await;
    drop(slot);
    let (attempt, read) = match quick {
        Ok(done) => done,
        Err(_) => {
            let done = call.await;
            hub.courier.slow.lock().insert(agent.id.clone());
            done
        }
    }?;
    if attempt.outcome != AttemptOutcome::Ack {
        tracing::info!(letter = %letter.id, to = %agent.id, outcome = %attempt.outcome, "a webhook attempt failed");
    }
    Ok(Finished::Attempt { letter: letter.id, attempt, read })
}
