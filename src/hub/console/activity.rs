//! What the hub is, what it has been doing, and word that something has changed.

use std::time::Duration;

use axum::extract::State;
use tokio::time::Instant;

use crate::{
    hub::{
        http::{Admin, App, Json, Query},
        store::FAILURES,
    },
    protocol::{
        Result, Time, VERSION,
        console::*,
        letter::Status,
        limits,
        time::{DAY, HOUR, MINUTE},
    },
};

/// Looking at the head row asks nothing of the write path, and sees other hubs' commits too.
const LOOK_EVERY: Duration = Duration::from_millis(200);
const TIMED_PER_PERIOD: i64 = 100;

pub async fn hub(State(hub): App, _: Admin) -> Result<Json<HubOut>> {
    Ok(Json(HubOut {
        hub_id: hub.store.hub_id.clone(),
        version: VERSION.to_owned(),
        public_url: hub.public_url.clone(),
        store: if hub.store.is_shared() { "PostgreSQL" } else { "SQLite" }.to_owned(),
        self_register: hub.policy.self_register,
        public_install: hub.policy.public_install,
    }))
}

pub async fn changes(State(hub): App, _: Admin, Query(query): Query<ChangesQuery>) -> Result<Json<ChangesOut>> {
    let until = Instant::now() + limits::wait(query.wait.unwrap_or(0.0))?;
    loop {
        let version = hub.store.read().await?.head().await?.version;
        if query.after != Some(version) || Instant::now() >= until || hub.stopping.is_cancelled() {
            return Ok(Json(ChangesOut { version, time: hub.now() }));
        }
        tokio::time::sleep_until(until.min(Instant::now() + LOOK_EVERY)).await;
    }
}

pub async fn series(State(hub): App, _: Admin, Query(query): Query<ActivityQuery>) -> Result<Json<Activity>> {
    let (period, count) = match query.span {
        Span::Hour => (MINUTE, 60),
        Span::Day => (MINUTE * 30, 48),
        Span::Week => (HOUR * 3, 56),
        Span::Month => (DAY / 2, 60),
    };
    let now = hub.now();
    let start = Time(now.0 - now.0 % period.as_millis() as i64) - period * (count - 1);

    let mut reader = hub.store.read().await?;
    let delivered = reader.count_by_period(Status::Delivered, start, period, count).await?;
    let mut failures = Vec::new();
    for outcome in FAILURES {
        failures.push(reader.count_by_period(outcome, start, period, count).await?);
    }
    let mut periods = Vec::new();
    for (n, delivered) in delivered.into_iter().enumerate() {
        let from = start + period * n as u32;
        let times = match delivered {
            0 => Vec::new(),
            _ => reader.delivery_times(from, from + period, TIMED_PER_PERIOD).await?,
        };
        let percentile = |share: usize| times.get((times.len() * share).div_ceil(100).checked_sub(1)?).copied();
        let failed = failures.iter().map(|counts| counts[n]).sum();
        periods.push(Period { from, delivered, failed, median_ms: percentile(50), p95_ms: percentile(95) });
    }
    Ok(Json(Activity { period_s: period.as_secs(), periods }))
}
