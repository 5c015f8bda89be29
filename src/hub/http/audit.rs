//! Reading, checking and pruning the audit.

use std::{sync::Arc, time::Duration};

use axum::extract::State;

use super::{
    App,
    extract::{Admin, Body, Query},
    reply::{Json, Text},
};
use crate::{
    hub::{
        Hub,
        store::audit::{self, AuditFilter, Export},
    },
    protocol::{
        Error, LetterId, Result, Time,
        audit::*,
        paging::{PageQuery, Window},
        time::DAY,
    },
};

pub async fn list(State(hub): App, _: Admin, Query(query): Query<AuditQuery>) -> Result<Json<AuditOut>> {
    let (filter, window) = (AuditFilter::parse(&query)?, Window::new(query.limit, query.offset, 1_000));
    let mut reader = hub.store.read().await?;
    Ok(Json(AuditOut {
        page: window.page(reader.records(&filter, window).await?, reader.count_records(&filter).await?),
        demo_total: reader.count_records(&AuditFilter::outcomes(true)).await?,
        include_demo: query.include_demo.unwrap_or_else(|| "false".to_owned()),
    }))
}

pub async fn export(State(hub): App, _: Admin, Query(query): Query<AuditQuery>) -> Result<Text> {
    let csv = query.format.as_deref().is_some_and(|format| format.eq_ignore_ascii_case("csv"));
    let export = Export::start(&mut hub.store.read().await?, AuditFilter::parse(&query)?, csv).await?;
    let (content_type, extension) =
        if csv { ("text/csv; charset=utf-8", "csv") } else { ("application/x-ndjson; charset=utf-8", "jsonl") };
    let filename = format!("kizuna-audit-{}.{extension}", hub.now().to_string().replace([':', '.'], "-"));

    async fn next((hub, mut export): (Arc<Hub>, Export)) -> Result<Option<(Vec<u8>, (Arc<Hub>, Export))>> {
        tokio::task::yield_now().await;
        let chunk = export.next_chunk(&mut hub.store.read().await?).await?;
        Ok(chunk.map(|chunk| (chunk, (hub, export))))
    }
    // A failure on the way cuts the connection, so a short file cannot pass for a whole one.
    let body = axum::body::Body::from_stream(futures_util::stream::try_unfold((hub, export), next));
    Ok(Text { content_type, body, filename: Some(filename) })
}

pub async fn verify(State(hub): App, _: Admin) -> Result<Json<Verdict>> {
    audit::verify(&mut hub.store.read().await?, |_| {}).await.map(Json)
}

pub async fn prune(State(hub): App, _: Admin, Body(input): Body<PruneIn>) -> Result<Json<PruneOut>> {
    let retention = hub.store.settings().audit_retention_days.0;
    let days = input.older_than_days.unwrap_or(retention);
    if !(retention..=36_500.0).contains(&days) {
        return Err(Error::invalid(
            "older_than_days",
            format!("must be from {retention}, which is audit_retention_days, to 36500"),
        ));
    }
    let before = hub.now() - Duration::from_secs_f64(days * DAY.as_secs_f64());
    let mut removed = 0;
    while let step @ 1.. = hub.store.write(async move |tx| tx.prune_audit(before).await).await? {
        removed += step;
    }
    // What is left of letters from that time says no more than their records did.
    let mut cursor = Some(LetterId(0));
    while let Some(after) = cursor {
        cursor = hub.store.write(async move |tx| tx.drop_erased_letters(after, before).await).await?;
    }
    Ok(Json(PruneOut { ok: true, removed, before }))
}

pub async fn settings_history(
    State(hub): App,
    _: Admin,
    Query(query): Query<PageQuery>,
) -> Result<Json<SettingsHistory>> {
    let filter = AuditFilter::of(&[RecordType::Settings.into()], false, Time::ZERO);
    let records = hub.store.read().await?.records(&filter, Window::new(query.limit, query.offset, 500)).await?;
    let change = |record: AuditView| SettingsChange {
        at: record.dequeued_at,
        actor: record.from,
        change: record.note.unwrap_or_default(),
    };
    Ok(Json(SettingsHistory { items: records.into_iter().map(change).collect() }))
}
