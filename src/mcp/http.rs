//! `/mcp` on a hub: the same tools over Streamable HTTP, as the bearer's agent.
//!
//! It keeps no session, so any hub of several can serve any request.

use std::sync::Arc;

use axum::{Router, body::Body, extract::Request, response::Response};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, header};
use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};

use super::{MESSAGE_BYTES, Server, Source};
use crate::{
    agent::{Session, Shown, client::InProcess},
    net,
    protocol::{Code, Result, TASK_HEADER},
    server::read_body,
};

/// What a request's tool call works with, and what it showed.
#[derive(Clone)]
pub(super) struct Exchange {
    pub session: Arc<Session>,
    pub shown: Arc<Mutex<Vec<Shown>>>,
}

/// `origins` are the web origins that may call, besides loopback.
pub fn routes(hub: InProcess, origins: Vec<String>) -> Router {
    // The token and the Origin keep web pages out, so the Host may be whatever name a proxy gives the hub.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let service = StreamableHttpService::new(
        || Ok(Server { source: Source::Http }),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let origins = Arc::new(origins);
    let answer = async move |request: Request| {
        let session = caller(&hub, &origins, request.headers()).await?;
        // Read here, since rmcp would wait for a slow body for ever.
        let (head, body) = request.into_parts();
        let body = read_body(Request::from_parts(head.clone(), body), MESSAGE_BYTES).await?;
        let mut request = Request::from_parts(head, Body::from(body));
        let exchange = Exchange { session: Arc::new(session), shown: Arc::default() };
        request.extensions_mut().insert(exchange.clone());
        Result::<_>::Ok(then_ack(service.handle(request).await.map(Body::new), exchange))
    };
    Router::new().route("/mcp", axum::routing::any(answer))
}

async fn caller(hub: &InProcess, origins: &[String], headers: &HeaderMap) -> Result<Session> {
    let is_allowed = |origin: &str| {
        origins.iter().any(|allowed| allowed == origin) || origin.parse().is_ok_and(|origin| net::is_loopback(&origin))
    };
    if headers.get(header::ORIGIN).is_some_and(|origin| !origin.to_str().is_ok_and(is_allowed)) {
        return Err(Code::Forbidden
            .because("This web origin may not call /mcp. The operator can add it to KIZUNA_CORS_ORIGINS."));
    }
    let token = net::bearer(headers).and_then(|token| str::from_utf8(token).ok());
    let missing = || {
        Code::Unauthorized.because(
            "/mcp needs an agent's token, as `Authorization: Bearer TOKEN`. `kizuna invite --remote NAME` makes one.",
        )
    };
    let task = headers.get(TASK_HEADER).and_then(|task| task.to_str().ok()).map(str::to_owned);
    Session::inside_hub(hub.clone(), token.ok_or_else(missing)?.to_owned(), task).await
}

/// Acks after the result has been written, and ends the response only then. So a client that left sees its
/// letters again, and one that stayed cannot make its next call before the ack, on whichever hub.
fn then_ack(response: Response, exchange: Exchange) -> Response {
    let ack = async move {
        // Gives the connection its turn to write.
        tokio::task::yield_now().await;
        let all = std::mem::take(&mut *exchange.shown.lock());
        for shown in all {
            let _ = shown.ack().await;
        }
        None
    };
    let mut response = response.map(|body| match axum::body::HttpBody::is_end_stream(&body) {
        true => body,
        false => Body::from_stream(body.into_data_stream().chain(stream::once(ack).filter_map(std::future::ready))),
    });
    response.headers_mut().remove(header::CONTENT_LENGTH);
    response
}
