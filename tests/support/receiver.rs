//! A webhook whose answer a test can change.

use std::sync::Arc;

use axum::{
    Router,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::PATIENCE;

#[derive(Clone)]
pub enum Answer {
    Receipt,
    /// A receipt with `"read": false`.
    Stored,
    Reply(u16, String),
    Redirect(String),
    /// No answer until the test gives one with `Request::answer`, and none at all if it does not.
    Hold,
}

pub struct Request {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
    pub envelope: Value,
    release: oneshot::Sender<Answer>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub fn answer(self, answer: Answer) {
        let _ = self.release.send(answer);
    }
}

pub struct Receiver {
    pub url: String,
    pub port: u16,
    answer: Arc<Mutex<Answer>>,
    requests: mpsc::UnboundedReceiver<Request>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Receiver {
    pub async fn start(first_answer: Answer) -> Receiver {
        Self::on("127.0.0.1", first_answer).await
    }

    pub async fn on(loopback: &str, first_answer: Answer) -> Receiver {
        let listener = tokio::net::TcpListener::bind((loopback, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        let (answer, (arrived, requests)) = (Arc::new(Mutex::new(first_answer)), mpsc::unbounded_channel());
        let current = answer.clone();
        let receive = async move |uri: Uri, headers: HeaderMap, body: String| {
            let (envelope, (release, released)) =
                (serde_json::from_str::<Value>(&body).unwrap_or_default(), oneshot::channel());
            let (id, answer) = (envelope["task_id"].clone(), current.lock().clone());
            let _ = arrived.send(Request { uri, headers, body, envelope, release });
            respond(if matches!(answer, Answer::Hold) { released.await.unwrap_or(answer) } else { answer }, id).await
        };
        let server =
            AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future()));
        Receiver { url: format!("http://{address}"), port: address.port(), answer, requests, _server: server }
    }

    pub fn answer_with(&self, answer: Answer) {
        *self.answer.lock() = answer;
    }

    pub async fn next(&mut self) -> Request {
        tokio::time::timeout(PATIENCE, self.requests.recv()).await.expect("a request arrives").unwrap()
    }

    /// Whether every request so far has been taken with `next`.
    pub fn is_quiet(&self) -> bool {
        self.requests.is_empty()
    }
}

async fn respond(answer: Answer, id: Value) -> Response {
    match answer {
        Answer::Receipt => axum::Json(json!({ "status": "received", "task_id": id })).into_response(),
        Answer::Stored => axum::Json(json!({ "status": "received", "task_id": id, "read": false })).into_response(),
        Answer::Reply(status, body) => (StatusCode::from_u16(status).unwrap(), body).into_response(),
        Answer::Redirect(location) => axum::response::Redirect::temporary(&location).into_response(),
        Answer::Hold => std::future::pending().await,
    }
}
