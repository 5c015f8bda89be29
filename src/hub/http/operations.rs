//! Running a hub: its health, figures and settings.

use std::{sync::LazyLock, time::Duration};

use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    App,
    extract::{Admin, Body},
    reply::{Json, Text},
};
use crate::{
    hub::{
        Hub, exchange,
        store::{
            FAILURES,
            audit::{AuditFilter, Entry},
        },
        test_controls::Command,
    },
    protocol::{
        AgentId, Error, Result, VERSION,
        agents::HealthOut,
        audit::*,
        letter::{RawJson, Status, raw_json},
        paging::Window,
        settings::{Settings, SettingsOut},
    },
};

const READY_GAP: Duration = Duration::from_millis(20);
const READY_WITHIN: Duration = Duration::from_secs(2);

fn health_of(hub: &Hub) -> Json<HealthOut> {
    Json(HealthOut {
        ok: true,
        service: "kizuna-hub".to_owned(),
        time: hub.now(),
        enroll_ttl_seconds: hub.policy.enroll_ttl.as_secs(),
        hub_id: hub.store.hub_id.clone(),
        version: VERSION.to_owned(),
        open: hub.policy.self_register,
        public_install: hub.policy.public_install,
    })
}

pub async fn health(State(hub): App) -> Result<Json<HealthOut>> {
    Ok(health_of(&hub))
}

/// Makes a real, synced write, since only that shows a full disk or a lock that someone else holds.
pub async fn ready(State(hub): App) -> Result<Json<HealthOut>> {
    let check = async || {
        // Anyone may ask, so the checks are spaced out and shared.
        tokio::time::sleep(READY_GAP).await;
        let write = hub.store.write(async |tx| {
            tx.mark_changed();
            Ok(())
        });
        tokio::time::timeout(READY_WITHIN, write).await.map_err(|_| Error::unavailable("a write is taking too long"))?
    };
    hub.readiness.run(check).await?;
    match (hub.courier.is_stuck() || hub.stopping.is_cancelled(), hub.upkeep.is_stuck()) {
        (true, _) => Err(Error::unavailable("webhook delivery is not running")),
        (_, true) => Err(Error::unavailable("deadlines and notices are not being handled; see the log")),
        _ => Ok(health_of(&hub)),
    }
}

async fn agent_counts(hub: &Hub) -> Result<AgentCounts> {
    hub.store.read().await?.agent_counts(hub.now() - hub.store.settings().heartbeat_window_s.seconds()).await
}

pub async fn metrics(State(hub): App, _: Admin) -> Result<Text> {
    let mut gauges = vec![
        ("waits", "Long polls open on this hub", hub.store.shared.bells.listeners() as i64),
        ("lanes", "Recipients that this hub is pushing to", hub.courier.lanes() as i64),
        ("wal_bytes", "Size of SQLite's write-ahead log", hub.store.wal_bytes() as i64),
    ];
    // The counters matter most when the store is away, so they are served without its gauges.
    let stored = async {
        let head = hub.store.read().await?.head().await?;
        Ok::<_, Error>((head, agent_counts(&hub).await?))
    };
    let stored = stored.await;
    gauges.push(("store_up", "Whether the store answered", stored.is_ok().into()));
    if let Ok((head, agents)) = stored {
        gauges.push(("queue_depth", "Letters whose delivery has no outcome yet", head.undelivered));
        gauges.push(("agents_online", "Agents that called within the heartbeat window", agents.online));
    }
    Ok(Text::new("text/plain; version=0.0.4; charset=utf-8", hub.store.shared.metrics.render(&gauges)))
}

pub async fn overview(State(hub): App, _: Admin) -> Result<Json<Overview>> {
    let (agents, now) = (agent_counts(&hub).await?, hub.now());
    let mut reader = hub.store.read().await?;
    let head = reader.head().await?;
    let today = |outcomes: &[Status]| {
        AuditFilter::of(&outcomes.iter().map(Into::into).collect::<Vec<_>>(), false, now.start_of_day())
    };
    Ok(Json(Overview {
        agents,
        queue: QueueCounts { depth: head.undelivered, retrying: head.retrying, delivering: head.delivering },
        today: TodayCounts {
            delivered: reader.count_records(&today(&[Status::Delivered])).await?,
            failed: reader.count_records(&today(&FAILURES)).await?,
        },
        audit: AuditCounts {
            demo_records: reader.count_records(&AuditFilter::outcomes(true)).await?,
            note: "Demo records are left out of the other figures.".to_owned(),
        },
        recent_audit: reader.records(&AuditFilter::outcomes(false), Window { limit: 10, offset: 0 }).await?,
        generated_at: now,
    }))
}

pub async fn settings(State(hub): App, _: Admin) -> Result<Json<SettingsOut>> {
    Ok(Json(SettingsOut { settings: Settings::clone(&hub.store.settings()), saved_at: None }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct SettingsPatch(#[schemars(with = "Settings")] Map<String, Value>);

pub async fn change_settings(
    State(hub): App,
    _: Admin,
    Body(SettingsPatch(changes)): Body<SettingsPatch>,
) -> Result<Json<SettingsOut>> {
    let change = hub.store.write(async move |tx| {
        let (settings, admin) = (tx.settings.merged(changes)?, AgentId::ADMIN.into());
        let settings = exchange::pin_root_agent(tx, settings).await?;
        let note = json!({ "type": "settings_update", "settings": settings }).to_string();
        tx.audit(Entry {
            record_type: RecordType::Settings,
            ..Entry::action("settings.update", &admin, None, Some(note))
        })
        .await?;
        tx.put_settings(settings.clone()).await?;
        Ok(SettingsOut { settings, saved_at: Some(tx.now) })
    });
    change.await.map(Json)
}

pub async fn shutdown(State(hub): App, _: Admin) -> Result<Json<HealthOut>> {
    hub.stopping.cancel();
    Ok(health_of(&hub))
}

pub async fn openapi() -> Result<Json<RawJson>> {
    static DOCUMENT: LazyLock<RawJson> = LazyLock::new(|| raw_json(&super::openapi()));
    Ok(Json(DOCUMENT.clone()))
}

pub async fn test_controls(State(hub): App, _: Admin, Body(command): Body<Command>) -> Result<Json<HealthOut>> {
    command.run(&hub).await?;
    Ok(health_of(&hub))
}
