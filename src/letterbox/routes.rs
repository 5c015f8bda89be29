//! The box's HTTP routes: the original's, with long polling and sending added.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use axum::{
    Router,
    extract::{Path, Request, State},
    response::Response,
    routing::{get, post},
};
use bytes::Bytes;
use http::{Method, Uri};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Letterbox, outbox, pull,
    spool::{Letter, Outgoing, Stage},
    wake,
};
use crate::{
    agent::client::{self, new_key},
    protocol::{
        Code, Error, KEY_HEADER, LetterId, Result, Time, VERSION, cut, from_json,
        ids::is_safe_id,
        letter::{Kind, RawJson},
        limits,
        paging::{Count, fitting},
        signature,
        tasks::ReportIn,
    },
    server::{json_response, read_body, read_query},
};

pub const DELIVER: &str = "/kizuna/deliver";
/// A letter of the largest size, escaped, with its envelope.
const BODY_BYTES: usize = 2 << 20;
/// The pending list is not paged, but it ends here.
const LIST_BYTES: i64 = 32 << 20;

type App = State<Arc<Letterbox>>;

pub fn router(letterbox: Arc<Letterbox>) -> Router {
    Router::new()
        .route(DELIVER, post(deliver))
        .route("/", get(async || ok(json!({ "service": "kizuna-box", "version": VERSION, "ok": true }))))
        .route("/healthz", get(health))
        .route("/tasks/pending", get(pending))
        .route("/tasks/{id}", get(show))
        .route("/tasks/{id}/read", post(mark_read))
        .route("/tasks/{id}/complete", post(complete))
        .route("/tasks/{id}/result", post(report))
        .route("/tasks", post(send))
        .route("/agents", get(directory))
        .route("/wake", get(wake::look).post(wake::announce))
        .method_not_allowed_fallback(async || Code::MethodNotAllowed.because("This path does not take this method."))
        .fallback(async || Code::NotFound.because("The box has no such path."))
        .with_state(letterbox)
}

fn ok(body: Value) -> Response {
    json_response(200, body.to_string())
}

fn header(request: &Request, name: &str) -> String {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned()
}

fn not_here(id: &str) -> Error {
    Code::TaskNotFound.because(format!("This box holds no letter {:?}. It may have been archived.", cut(id, 64)))
}

async fn deliver(State(letterbox): App, request: Request) -> Result<Response> {
    let [id, timestamp, claimed] =
        ["x-kizuna-task-id", "x-kizuna-timestamp", "x-kizuna-signature"].map(|name| header(&request, name));
    let (body, secret) = (read_body(request, BODY_BYTES).await?, letterbox.identity().await?.endpoint_secret);
    let is_fresh =
        timestamp.parse().is_ok_and(|at: Time| (at.0 - Time::system().0).abs() <= signature::CLOCK_TOLERANCE_S * 1_000);
    if !is_fresh
        || !secret.is_some_and(|secret| !secret.is_empty() && signature::verify(&secret, &timestamp, &body, &claimed))
    {
        return Err(Code::InvalidSignature
            .because("The signature is wrong or missing, or its timestamp is more than 300 s off."));
    }
    let letter = Letter::arriving(&body)
        .map_err(|error| Code::BadJson.because(format!("The letter cannot be read: {error}")))?;
    if letter.task_id != id || !is_safe_id(&id) {
        return Err(Code::TaskIdMismatch.because("x-kizuna-task-id must be the letter's task_id, and a safe id."));
    }
    let mut receipt = json!({ "status": "received", "task_id": id, "received_at": letter.received_at, "read": false });
    // A probe only asks whether we are here.
    if !id.starts_with("P-") {
        let stored = pull::keep(&letterbox, vec![letter])
            .await
            .map_err(|error| Code::SpoolWriteFailed.because(error.message))?;
        if let [Some(first)] = stored[..] {
            (receipt["received_at"], receipt["duplicate"]) = (json!(first), true.into());
        }
    }
    Ok(ok(receipt))
}

async fn health(State(letterbox): App) -> Result<Response> {
    let pending = pull::pending(&letterbox, None).await?;
    Ok(ok(json!({
        "ok": true,
        "version": VERSION,
        "agent_id": letterbox.agent_id,
        "name": letterbox.identity.name,
        "hub": letterbox.identity.client.hub_name(),
        "hub_url": letterbox.identity.client.clone().impatient(false).url().await.ok(),
        "hub_reachable": letterbox.hub_is_up.load(Relaxed),
        "spool": pending.len(),
        "newest": pending.last().map(|(id, _)| id),
        "outbox": letterbox.spool.outbox_length().await?,
        "uptime_s": letterbox.started.elapsed().as_secs(),
    })))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PendingQuery {
    /// Seconds to wait while there is nothing to list.
    wait: f64,
    /// Only letters that came after this one.
    after: Option<String>,
    limit: Count,
}

async fn pending(State(letterbox): App, uri: Uri) -> Result<Response> {
    let query: PendingQuery = read_query(&uri)?;
    let wait = limits::wait(query.wait)?;
    let (until, mut arrivals) = (tokio::time::Instant::now() + wait, letterbox.arrivals.subscribe());
    if !wait.is_zero() {
        limits::check_waits(letterbox.arrivals.receiver_count())?;
    }
    let mut listed = pull::pending(&letterbox, query.after.as_deref()).await?;
    while listed.is_empty()
        && matches!(
            letterbox.stopping.run_until_cancelled(tokio::time::timeout_at(until, arrivals.changed())).await,
            Some(Ok(_))
        )
    {
        listed = letterbox.spool.pending(query.after.as_deref()).await?;
    }
    let (total, shown) = (
        listed.len(),
        fitting(listed.iter().map(|(_, size)| *size), LIST_BYTES).min(query.limit.within(i64::MAX, i64::MAX) as usize),
    );
    let ids: Vec<String> = listed.into_iter().take(shown).map(|(id, _)| id).collect();
    Ok(json_response(200, format!(r#"{{"items":[{}],"total":{total}}}"#, letterbox.spool.read(&ids).await?.join(","))))
}

async fn show(State(letterbox): App, Path(id): Path<String>) -> Result<Response> {
    let letter = letterbox.spool.read(std::slice::from_ref(&id)).await?.pop();
    Ok(json_response(200, letter.ok_or_else(|| not_here(&id))?))
}

/// Tells the hub that a letter has been read. None for the box's own notices, which the hub does not know.
fn read_receipt(id: &str) -> Option<Outgoing> {
    let letter: LetterId = id.parse().ok()?;
    Some(Outgoing::new(id, format!("/api/v1/mailbox/{letter}/ack"), "{}".to_owned()))
}

/// The letter can still be fetched, and a task or a question stays pending until it is answered.
async fn mark_read(State(letterbox): App, Path(id): Path<String>) -> Result<Response> {
    let json = letterbox.spool.read(std::slice::from_ref(&id)).await?.pop().ok_or_else(|| not_here(&id))?;
    let kind = from_json::<Letter>(json.as_bytes())?.kind.unwrap_or_default();
    let settled = Vec::from_iter((!matches!(kind, Kind::Task | Kind::Question)).then(|| id.clone()));
    letterbox.spool.advance(settled, Stage::Pending, Stage::Settled, read_receipt(&id)).await?;
    letterbox.outbox_changed.notify_one();
    Ok(ok(json!({ "ok": true, "task_id": id })))
}

/// Archives a letter, which the hub then counts as read. A task stays open there until it is answered.
async fn complete(State(letterbox): App, Path(id): Path<String>) -> Result<Response> {
    if !letterbox.spool.archive(id.clone(), read_receipt(&id)).await? {
        return Err(not_here(&id));
    }
    letterbox.outbox_changed.notify_one();
    Ok(ok(json!({ "ok": true, "task_id": id, "archived": true })))
}

/// A body for the hub, and the caller's key or a new one.
async fn for_hub(request: Request) -> Result<(Bytes, String)> {
    let key = Some(header(&request, KEY_HEADER)).filter(|key| !key.is_empty()).unwrap_or_else(new_key);
    let body = read_body(request, limits::REQUEST_BYTES).await?;
    from_json::<RawJson>(&body).map_err(|error| Code::BadJson.because(error.message))?;
    Ok((body, key))
}

async fn report(State(letterbox): App, Path(id): Path<String>, request: Request) -> Result<Response> {
    let (body, key) = for_hub(request).await?;
    let (task, report): (LetterId, ReportIn) = (id.parse().map_err(|_| not_here(&id))?, from_json(&body)?);
    report.check()?;
    let outgoing = Outgoing { key, ..Outgoing::report(task, &report) };
    Ok(json_response(202, match outbox::send_or_keep(&letterbox, outgoing, report.state.is_final()).await? {
        Some(reply) => reply.to_string(),
        None => json!({ "ok": true, "task_id": task, "state": report.state, "status": "queued_locally", "queued_locally": true }).to_string(),
    }))
}

/// A send is not kept for later: its caller needs the hub's word that the recipient exists.
async fn send(State(letterbox): App, request: Request) -> Result<Response> {
    let (body, key) = for_hub(request).await?;
    let sent: RawJson = letterbox
        .identity()
        .await?
        .client
        .call(client::Request::raw(Method::POST, "/api/v1/tasks", body).with_key(key))
        .await?;
    Ok(json_response(202, sent.to_string()))
}

async fn directory(State(letterbox): App, uri: Uri) -> Result<Response> {
    let path = format!("/api/v1/agents?{}", uri.query().unwrap_or_default());
    let page: RawJson =
        letterbox.identity().await?.client.call(client::Request::raw(Method::GET, &path, Bytes::new())).await?;
    Ok(json_response(200, page.to_string()))
}
