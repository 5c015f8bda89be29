//! `/wake`: the hub's `/api/v1/me/wake`, for a program that wakes an agent and holds no token.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    response::Response,
};
use http::Uri;

use super::{Letterbox, outbox, pull};
use crate::{
    agent::client,
    protocol::{
        Result, from_json, limits, to_json,
        wake::{WakeIn, WakeQuery, WakeView},
    },
    server::{json_response, read_body, read_query},
};

const AT_HUB: &str = "/api/v1/me/wake";

pub async fn look(State(letterbox): State<Arc<Letterbox>>, uri: Uri) -> Result<Response> {
    let query: WakeQuery = read_query(&uri)?;
    let wait = limits::wait(query.wait.unwrap_or(0.0))?;
    let client = letterbox.identity().await?.client;
    let asked = client.call::<WakeView>(client::Request::get(AT_HUB, &query).waiting(wait));
    let due = letterbox.stopping.run_until_cancelled(asked).await.transpose()?;
    Ok(json_response(200, to_json(&due.unwrap_or_default())))
}

pub async fn announce(State(letterbox): State<Arc<Letterbox>>, request: Request) -> Result<Response> {
    let asked: WakeIn = from_json(&read_body(request, limits::REQUEST_BYTES).await?)?;
    // Otherwise the hub would announce a letter that has been read or answered here.
    outbox::flush(&letterbox).await?;
    let client = letterbox.identity().await?.client;
    let due: WakeView = client.post(AT_HUB, &asked).await?;
    if due.letters > 0 {
        // The woken agent looks here at once. Neither a failure nor a delay may swallow what is announced only once.
        let _ = tokio::time::timeout(Duration::from_secs(2), pull::catch_up(&letterbox, &client)).await;
    }
    Ok(json_response(200, to_json(&due)))
}
