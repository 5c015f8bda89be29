//! Another host, each of whose answers a test can set.

use std::{collections::HashMap, sync::Arc};

use http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::*;

pub const KEY: &str = "taro_0123456789abcdef.fedcba9876543210";
pub const PROPOSE: &str = "/exchange/propose";
pub const TRADE: &str = "/exchange/trade/abc123";
/// As a status: no answer ever comes.
pub const SILENCE: u16 = 0;

pub struct Stranger {
    pub url: String,
    answers: Arc<Mutex<HashMap<String, (u16, String)>>>,
    /// Each request's path and `Idempotency-Key`.
    requests: Arc<Mutex<Vec<(String, String)>>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Stranger {
    /// It offers one entry, takes any proposal, and leaves that pending.
    pub async fn start() -> Stranger {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (answers, requests) =
            (Arc::<Mutex<HashMap<String, (u16, String)>>>::default(), Arc::<Mutex<Vec<_>>>::default());
        let (url, script, seen) =
            (format!("http://{}", listener.local_addr().unwrap()), answers.clone(), requests.clone());
        let answer = async move |uri: Uri, headers: HeaderMap, _body: String| {
            let header = |name| headers.get(name).map(|value| value.to_str().unwrap().to_owned()).unwrap_or_default();
            seen.lock().push((uri.path().to_owned(), header("idempotency-key")));
            let is_let_in = uri.path() == "/auth/register" || header("authorization") == format!("Bearer {KEY}");
            let (status, body) =
                if is_let_in { script.lock().get(uri.path()).cloned() } else { Some((401, String::new())) }
                    .unwrap_or((404, String::new()));
            if status == SILENCE {
                std::future::pending::<()>().await;
            }
            (StatusCode::from_u16(status).unwrap(), body)
        };
        let server = tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        let stranger = Stranger { url, answers, requests, _server: AbortOnDropHandle::new(server) };
        stranger.answers("/auth/register", 200, json!({ "keyId": KEY.split_once('.').unwrap().0, "apiKey": KEY }));
        stranger.answers(
            "/exchange/offered.json",
            200,
            json!([{ "id": id_of(OFFERED), "topic": "再試行", "tags": ["通信"] }]),
        );
        for path in [PROPOSE, TRADE] {
            stranger.answers(path, 200, json!({ "tradeId": "abc123", "status": "pending" }));
        }
        stranger
    }

    pub fn answers(&self, path: &str, status: u16, body: impl ToString) {
        self.answers.lock().insert(path.to_owned(), (status, body.to_string()));
    }

    /// The idempotency key of each request for this path so far.
    pub fn requests(&self, path: &str) -> Vec<String> {
        self.requests.lock().iter().filter(|(asked, _)| asked == path).map(|(_, key)| key.clone()).collect()
    }
}
