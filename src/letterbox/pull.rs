//! Fetching letters from the hub, and dropping from the pending list what has been dealt with elsewhere.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use http::Method;

use super::{
    Letterbox,
    spool::{Letter, Stage},
};
use crate::{
    agent::client::{Client, POLL, Request},
    protocol::{
        Code, LetterId, Result, Time,
        agents::{AgentPatch, AgentView},
        limits,
        mailbox::{AckIn, AckOut, LetterIds, MailboxOut, MailboxQuery, View},
        paging::Count,
        time::MINUTE,
    },
};

/// A local listing waits no longer than this for the hub's word.
const SETTLE_WITHIN: Duration = Duration::from_secs(1);

/// Runs until the box stops. Its long poll is also the agent's heartbeat.
pub async fn run(letterbox: Arc<Letterbox>, webhook_url: Option<String>) {
    let (mut failures, mut is_set_up) = (0, false);
    while !letterbox.stopping.is_cancelled() {
        let round = async {
            let client = letterbox.identity().await?.client;
            if !is_set_up {
                set_up(&letterbox, &client, webhook_url.clone()).await?;
                is_set_up = true;
            }
            // After a failure, look first, so that the hub's return shows at once.
            let wait = if failures > 0 { Duration::ZERO } else { POLL };
            fetch(&letterbox, &client, View::Undelivered, wait, None).await
        };
        let fetched = round.await;
        if letterbox.hub_is_up.swap(fetched.is_ok(), Relaxed) != fetched.is_ok() {
            match &fetched {
                Ok(_) => tracing::info!("the hub is back"),
                Err(error) => tracing::warn!(%error, "cannot fetch letters; the box keeps trying"),
            }
            letterbox.outbox_changed.notify_one();
        }
        failures = if fetched.is_ok() { 0 } else { failures + 1 };
        if failures > 0 {
            letterbox.back_off(failures).await;
        }
    }
}

/// Checks in, and takes in what was receipted or read while no box ran but is still pending.
async fn set_up(letterbox: &Letterbox, client: &Client, webhook_url: Option<String>) -> Result<()> {
    client.post::<serde::de::IgnoredAny>("/api/v1/heartbeat", &serde_json::Map::new()).await?;
    if webhook_url.is_some() {
        match client
            .call::<AgentView>(Request::new(
                Method::PATCH,
                "/api/v1/me",
                &AgentPatch { webhook_url, ..AgentPatch::default() },
            ))
            .await
        {
            Err(error) if error.code == Code::ValidationFailed => {
                tracing::error!(%error, "the hub will not push to this box, so it only pulls")
            }
            set => drop(set?),
        }
    }
    for view in [View::Open, View::Unread] {
        let mut after = None;
        while let Some(last) = fetch(letterbox, client, view, Duration::ZERO, after).await? {
            after = Some(last);
        }
    }
    Ok(())
}

/// Fetches what is waiting now, which `run` may not do for some seconds after an outage.
pub async fn catch_up(letterbox: &Letterbox, client: &Client) -> Result<()> {
    fetch(letterbox, client, View::Undelivered, Duration::ZERO, None).await.map(drop)
}

/// Stores one page and only then receipts it, as delivered but unread. Gives the page's last position.
async fn fetch(
    letterbox: &Letterbox,
    client: &Client,
    view: View,
    wait: Duration,
    after: Option<i64>,
) -> Result<Option<i64>> {
    let (limit, max_bytes) = (Count(Some(limits::ACK_BATCH as i64)), Count(Some(256 << 10)));
    let query = MailboxQuery {
        view,
        wait: Some(wait.as_secs_f64()),
        limit,
        max_bytes,
        after: Count(after),
        ..MailboxQuery::default()
    };
    let page: MailboxOut = client.call(Request::get("/api/v1/mailbox", &query).waiting(wait)).await?;
    let Some(last) = page.items.last().map(|item| item.seq) else { return Ok(None) };
    let letters = page.items.iter().map(|item| Letter::arriving(item.payload.as_bytes())).collect::<Result<_, _>>();
    keep(
        letterbox,
        letters.map_err(|error| Code::Internal.because(format!("A letter from the hub cannot be read: {error}")))?,
    )
    .await?;
    let receipt = AckIn { task_ids: page.items.iter().map(|item| item.task_id).collect(), read: Some(false) };
    client.post::<AckOut>("/api/v1/mailbox/ack", &receipt).await?;
    Ok(Some(last))
}

/// As `Spool::store`, and wakes whoever waits for a letter.
pub async fn keep(letterbox: &Letterbox, letters: Vec<Letter>) -> Result<Vec<Option<Time>>> {
    let earlier = letterbox.spool.store(letters).await?;
    letterbox.arrivals.send_replace(());
    Ok(earlier)
}

/// As `Spool::pending`, less what the hub says has been read, answered or cancelled through another interface.
pub async fn pending(letterbox: &Letterbox, after: Option<&str>) -> Result<Vec<(String, i64)>> {
    let listed = letterbox.spool.pending(after).await?;
    let ids: Vec<LetterId> = listed.iter().filter_map(|(id, _)| id.parse().ok()).collect();
    if ids.is_empty() || !letterbox.hub_is_up.load(Relaxed) {
        return Ok(listed);
    }
    let mut settled = Vec::new();
    let ask = async {
        let client = letterbox.identity().await?.client;
        for some in ids.chunks(limits::ACK_BATCH) {
            let answer: LetterIds =
                client.post("/api/v1/mailbox/settled", &LetterIds { task_ids: some.to_vec() }).await?;
            settled.extend(answer.task_ids.iter().map(LetterId::to_string));
        }
        Result::<()>::Ok(())
    };
    // Without the hub, the box's own list stands.
    let _ = tokio::time::timeout(SETTLE_WITHIN, ask).await;
    if settled.is_empty() {
        return Ok(listed);
    }
    letterbox.spool.advance(settled, Stage::Pending, Stage::Settled, None).await?;
    letterbox.spool.pending(after).await
}

/// Keeps the spool small although nobody lists it. Never returns.
pub async fn tidy(letterbox: Arc<Letterbox>) {
    loop {
        if let Err(error) = pending(&letterbox, None).await.and(letterbox.spool.trim().await) {
            tracing::warn!(%error, "cannot trim the spool");
        }
        tokio::time::sleep(MINUTE * 10).await;
    }
}
