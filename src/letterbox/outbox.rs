//! Reports and receipts that the hub must get. They wait on disk while it is away, and go in order, each once.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use http::Method;

use super::{
    Letterbox,
    spool::{Letter, Outgoing, Stage},
};
use crate::{
    agent::client::{Request, new_key},
    protocol::{
        Code, Error, LetterId, Result, Time,
        ids::random_id,
        letter::{Content, Event, Format, Kind, News, NewsKind, RawJson, Sender, raw_json},
        tasks::ReportIn,
        to_json,
    },
};

impl Outgoing {
    pub fn new(letter: &str, path: String, body: String) -> Outgoing {
        Outgoing { seq: None, letter: letter.to_owned(), path, key: new_key(), body, from_worker: false }
    }

    pub fn report(task: LetterId, report: &ReportIn) -> Outgoing {
        Outgoing::new(&task.to_string(), format!("/api/v1/tasks/{task}/result"), to_json(report))
    }
}

/// Whether asking again later can help. A token that the hub refuses today may be replaced tomorrow.
pub fn may_pass(error: &Error) -> bool {
    error.is_fault()
        || matches!(error.code, Code::Unauthorized | Code::NotJoined | Code::RateLimited | Code::RequestTimeout)
}

async fn send(letterbox: &Letterbox, outgoing: &Outgoing) -> Result<RawJson> {
    let request =
        Request::raw(Method::POST, &outgoing.path, outgoing.body.clone().into()).with_key(outgoing.key.clone());
    letterbox.identity().await?.client.call(request).await
}

/// The hub's reply; or None if the request has been kept for later. `settles` takes its letter off the pending list.
pub async fn send_or_keep(letterbox: &Letterbox, outgoing: Outgoing, settles: bool) -> Result<Option<RawJson>> {
    let settled = Vec::from_iter(settles.then(|| outgoing.letter.clone()));
    // It must not overtake an earlier report, so the outbox goes first.
    let sent = match letterbox.hub_is_up.load(Relaxed) && flush(letterbox).await.is_ok() {
        true => send(letterbox, &outgoing)
            .await
            .map(Some)
            .or_else(|error| if may_pass(&error) { Ok(None) } else { Err(error) })?,
        false => None,
    };
    letterbox.spool.advance(settled, Stage::Pending, Stage::Settled, sent.is_none().then_some(outgoing)).await?;
    letterbox.outbox_changed.notify_one();
    Ok(sent)
}

/// Runs until the box stops.
pub async fn run(letterbox: Arc<Letterbox>) {
    let mut failures = 0;
    while !letterbox.stopping.is_cancelled() {
        failures = if flush(&letterbox).await.is_ok() { 0 } else { failures + 1 };
        tokio::select! { () = letterbox.outbox_changed.notified() => {}, () = letterbox.back_off(failures), if failures > 0 => {} }
    }
}

/// Sends until the outbox is empty, or the hub cannot take more just now.
pub async fn flush(letterbox: &Letterbox) -> Result<()> {
    let _one_at_a_time = letterbox.flushing.lock().await;
    while let Some(outgoing) = letterbox.spool.first_outgoing().await? {
        let notice = match send(letterbox, &outgoing).await {
            Err(error) if may_pass(&error) => return Err(error),
            Err(refusal) if !(outgoing.from_worker && refusal.code == Code::TaskEnded) => notice(&outgoing, &refusal),
            _ => None,
        };
        let is_refused = notice.is_some();
        letterbox.spool.finish_outgoing(outgoing, notice).await?;
        if is_refused {
            letterbox.arrivals.send_replace(());
        }
    }
    Ok(())
}

/// A letter from the box itself. It holds the refused request, so that its words are not lost.
fn notice(refused: &Outgoing, refusal: &Error) -> Option<Letter> {
    tracing::warn!(letter = refused.letter, code = ?refusal.code, "the hub refused a report that was kept for it");
    let (task_id, now) = (refused.letter.parse().ok()?, Time::system());
    let from = Sender { agent_id: "box".into(), name: "Kizuna Box".to_owned(), guest: false };
    let news = News {
        kind: NewsKind::Notice,
        task_id,
        state: None,
        message: Some(format!("The hub refused your report on {task_id}, which is in result: {refusal}")),
        result: serde_json::from_str(&refused.body).ok(),
        reported_by: from.agent_id.clone(),
        reported_at: now,
        event: Some(Event::Undelivered),
        late: false,
        unread_followups: None,
    };
    let content = Content::new(Some(format!("Notice about {task_id}")), &news, Format::Json);
    Some(Letter {
        task_id: random_id("N-", 12),
        from: Some(raw_json(&from)),
        content: Some(raw_json(&content)),
        meta: None,
        kind: Some(Kind::Notice),
        reply_to: Some(refused.letter.clone()),
        received_at: now,
        completed: false,
    })
}
