//! Calls to a hub: finding it, making sure that it is the right one, and trying again where that is safe.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use axum::body::Body;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Method;
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::timeout;

use super::{
    home::{Home, HubRef},
    local_hub,
};
use crate::{
    net,
    protocol::{
        Code, Error, KEY_HEADER, PEEK_HEADER, Result, TASK_HEADER, Time, UNREAD_HEADER,
        agents::HealthOut,
        error::ErrorOut,
        ids::{base32, random_id},
        to_json,
    },
};

/// One long poll: short enough for any proxy on the way, and to notice a hub that has frozen.
pub const POLL: Duration = Duration::from_secs(25);
/// A hub that has not begun to answer by then counts as down.
const ANSWER_WITHIN: Duration = Duration::from_secs(4);
const DOWNLOAD_WITHIN: Duration = Duration::from_secs(60);
const LARGEST_REPLY_BYTES: usize = 64 << 20;
const SLOWEST_UPLOAD_BYTES_PER_S: u64 = 50_000;
/// How long to keep trying when the hub cannot be reached, and when it may already have the request.
const BRIEF_PATIENCE: Duration = Duration::from_millis(500);
const LONG_PATIENCE: Duration = Duration::from_secs(8);

#[derive(Clone)]
pub enum Target {
    /// The hub of this home, wherever it listens today.
    Local {
        home: Home,
        hub_id: String,
    },
    /// With an id, the token is sent only if the hub at the URL has that id.
    Remote {
        url: String,
        hub_id: Option<String>,
    },
    InProcess(InProcess),
}

/// A hub in this very process.
#[derive(Clone)]
pub struct InProcess {
    pub url: String,
    pub answer: Arc<dyn Fn(http::Request<Body>) -> BoxFuture<'static, http::Response<Body>> + Send + Sync>,
}

impl Target {
    pub fn of(hub: &HubRef, home: &Home) -> Target {
        match &hub.url {
            Some(url) => Target::Remote { url: url.clone(), hub_id: Some(hub.id.clone()) },
            None => Target::Local { home: home.clone(), hub_id: hub.id.clone() },
        }
    }
}

/// What a process has learnt of each hub's URL.
#[derive(Default)]
pub struct Hubs {
    connections: Mutex<HashMap<String, reqwest::Client>>,
    ids: Mutex<HashMap<String, String>>,
}

#[derive(Clone)]
pub struct Client {
    hubs: Arc<Hubs>,
    target: Target,
    token: Option<String>,
    peek: bool,
    within: Option<String>,
    retries: bool,
    starts_hub: bool,
    /// The unread count that came with the latest reply, or -1.
    unread: Arc<AtomicI64>,
}

pub struct Request {
    method: Method,
    path: String,
    body: Bytes,
    key: Option<String>,
    wait: Duration,
}

impl Request {
    pub fn get(path: &str, query: &impl Serialize) -> Request {
        let query = serde_urlencoded::to_string(query).expect("queries are flat");
        Request::raw(Method::GET, &format!("{path}?{query}"), Bytes::new())
    }

    pub fn new(method: Method, path: &str, body: &impl Serialize) -> Request {
        Request::raw(method, path, to_json(body).into())
    }

    pub fn raw(method: Method, path: &str, body: Bytes) -> Request {
        Request { method, path: path.to_owned(), body, key: None, wait: Duration::ZERO }
    }

    /// The hub may take this much longer than usual.
    pub fn waiting(self, wait: Duration) -> Request {
        Request { wait, ..self }
    }

    pub fn with_key(self, key: String) -> Request {
        Request { key: Some(key), ..self }
    }
}

/// An idempotency key. It starts with the time, so that the hub stores keys side by side.
pub fn new_key() -> String {
    random_id(&base32(Time::system().0 as u64, 9), 12)
}

/// One try that got no usable answer.
enum Miss {
    /// Nothing was sent.
    Unreachable(String),
    /// The hub may have the request.
    Cut(String),
    Silent,
    Refused(Error),
}

impl Client {
    pub fn new(hubs: Arc<Hubs>, target: Target, token: Option<String>) -> Client {
        Client {
            hubs,
            target,
            token,
            peek: false,
            within: None,
            retries: true,
            starts_hub: true,
            unread: Arc::new((-1).into()),
        }
    }

    pub fn with_token(&self, token: Option<String>) -> Client {
        Client { token, ..self.clone() }
    }

    /// Its calls do not make the agent look present.
    pub fn peeking(self) -> Client {
        Client { peek: true, ..self }
    }

    /// It sees only this task's conversation, and is the parent of what it sends.
    pub fn within(self, task: Option<String>) -> Client {
        Client { within: task, ..self }
    }

    /// It tries once, for a caller that would rather have no answer than a late one.
    pub fn impatient(self, starts_hub: bool) -> Client {
        Client { retries: false, starts_hub, ..self }
    }

    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    /// The hub's URL, or the id of the local hub, whose URL changes.
    pub fn hub_name(&self) -> &str {
        match &self.target {
            Target::Local { hub_id: name, .. }
            | Target::Remote { url: name, .. }
            | Target::InProcess(InProcess { url: name, .. }) => name,
        }
    }

    pub fn unread(&self) -> Option<i64> {
        Some(self.unread.load(Relaxed)).filter(|unread| *unread >= 0)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T> {
        self.call(Request::get(path, query)).await
    }

    /// For a request that is harmless to repeat. Any other needs `Request::with_key`.
    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.call(Request::new(Method::POST, path, body)).await
    }

    pub async fn delete<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(Request::new(Method::DELETE, path, &serde_json::Map::new())).await
    }

    pub async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        let reply = self.exchange(&request).await?;
        serde_json::from_slice(&reply).map_err(|error| {
            Code::Internal
                .because(format!("The hub's reply cannot be read ({error}). Is it a Kizuna hub of this version?"))
        })
    }

    /// The hub's URL. For the local hub, that starts it if need be.
    pub async fn url(&self) -> Result<String> {
        match &self.target {
            Target::Remote { url, .. } | Target::InProcess(InProcess { url, .. }) => Ok(url.clone()),
            Target::Local { home, .. } if !self.starts_hub && home.data_dir().address()?.is_none() => Err(Code::HubUnreachable.because("The local hub is not running.")),
            Target::Local { home, hub_id } => match local_hub::ensure_running(home).await? {
                address if address.hub_id == *hub_id => Ok(address.url),
                _ => Err(Code::NotJoined
                    .because("The hub that runs in this home has other data than this agent joined. If it was started on another database, \
                     end it with `kizuna stop`. If the data is gone, join again.")),
            },
        }
    }

    async fn exchange(&self, request: &Request) -> Result<Bytes> {
        let (mut first_miss, mut may_have_arrived, mut pause) = (None, false, Duration::from_millis(10));
        loop {
            let url = self.url().await?;
            let miss = match self.try_once(&url, request).await {
                Ok(reply) => return Ok(reply),
                Err(Miss::Refused(refusal)) if refusal.code != Code::Unavailable => return Err(refusal),
                Err(miss) => miss,
            };
            // Whatever answers next at this URL must show its id again.
            self.hubs.ids.lock().remove(&url);
            may_have_arrived |= !matches!(miss, Miss::Unreachable(_));
            let patience =
                if may_have_arrived && !matches!(miss, Miss::Refused(_)) { LONG_PATIENCE } else { BRIEF_PATIENCE };
            if !self.retries
                || matches!(miss, Miss::Silent)
                || first_miss.get_or_insert_with(Instant::now).elapsed() >= patience
            {
                return Err(self
                    .give_up(&url, miss)
                    .with_details(serde_json::json!({ "may_have_arrived": may_have_arrived })));
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(300));
        }
    }

    fn give_up(&self, url: &str, miss: Miss) -> Error {
        let problem = match miss {
            Miss::Refused(refusal) => return refusal.and("(Try again in a moment.)"),
            Miss::Unreachable(cause) | Miss::Cut(cause) => format!("cannot be reached ({cause})"),
            Miss::Silent => "does not answer".to_owned(),
        };
        let advice = match &self.target {
            Target::Local { home, .. } => {
                let process = home
                    .data_dir()
                    .address()
                    .ok()
                    .flatten()
                    .map(|address| format!(", process {},", address.pid))
                    .unwrap_or_default();
                format!("It{process} may be suspended: resume it, or end it and the next call starts a new one.")
            }
            Target::Remote { .. } | Target::InProcess(_) => {
                "Check that it is running and that this machine is online, then try again.".to_owned()
            }
        };
        Code::HubUnreachable.because(format!("The hub at {url} {problem}. {advice}"))
    }

    async fn try_once(&self, url: &str, request: &Request) -> Result<Bytes, Miss> {
        if let Target::Remote { hub_id: Some(expected), .. } = &self.target
            && self.hubs.ids.lock().get(url) != Some(expected)
        {
            let health =
                self.with_token(None).send(url, &Request::get("/healthz", &())).await.map_err(|miss| match miss {
                    Miss::Cut(cause) => Miss::Unreachable(cause),
                    miss => miss,
                })?;
            if !serde_json::from_slice(&health).is_ok_and(|health: HealthOut| health.hub_id == *expected) {
                let refusal = format!(
                    "What answers at {url} is not the hub that this agent joined, so its token was not sent. To use that hub, join it."
                );
                return Err(Miss::Refused(Code::NotJoined.because(refusal)));
            }
            self.hubs.ids.lock().insert(url.to_owned(), expected.clone());
        }
        self.send(url, request).await
    }

    async fn send(&self, url: &str, request: &Request) -> Result<Bytes, Miss> {
        let uri = if matches!(self.target, Target::InProcess(_)) {
            request.path.clone()
        } else {
            format!("{url}{}", request.path)
        };
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(uri)
            .header("content-type", "application/json")
            .header(UNREAD_HEADER, "1");
        let bearer = self.token.as_ref().map(|token| format!("Bearer {token}"));
        for (name, value) in [
            ("authorization", bearer.as_deref()),
            (KEY_HEADER, request.key.as_deref()),
            (PEEK_HEADER, self.peek.then_some("1")),
            (TASK_HEADER, self.within.as_deref()),
        ] {
            builder = value.into_iter().fold(builder, |builder, value| builder.header(name, value));
        }
        let unsendable = |error| {
            Miss::Refused(Error::invalid("the token, key or query", format!("cannot go into a request: {error}")))
        };
        let outgoing = builder.body(request.body.clone()).map_err(unsendable)?;

        let patience =
            ANSWER_WITHIN + Duration::from_secs(request.body.len() as u64 / SLOWEST_UPLOAD_BYTES_PER_S) + request.wait;
        let (head, body) = timeout(patience, self.carry(url, outgoing)).await.map_err(|_| Miss::Silent)??.into_parts();
        if let Some(unread) = head.headers.get(UNREAD_HEADER).and_then(|count| count.to_str().ok()?.parse().ok()) {
            self.unread.store(unread, Relaxed);
        }
        let download = timeout(DOWNLOAD_WITHIN, axum::body::to_bytes(body, LARGEST_REPLY_BYTES)).await;
        let (status, body) =
            (head.status, download.map_err(|_| Miss::Silent)?.map_err(|error| Miss::Cut(root_cause(&error)))?);
        if status.is_success() {
            return Ok(body);
        }
        Err(match serde_json::from_slice::<ErrorOut>(&body) {
            Ok(refusal) => Miss::Refused(refusal.error),
            // A proxy's own page, while the hub behind it restarts.
            Err(_) if status.is_server_error() => Miss::Cut(format!("HTTP {status}")),
            Err(_) => Miss::Refused(
                Code::HubUnreachable
                    .because(format!("{url} answered HTTP {status}, and not as a Kizuna hub. Check the URL.")),
            ),
        })
    }

    async fn carry(&self, url: &str, request: http::Request<Bytes>) -> Result<http::Response<Body>, Miss> {
        if let Target::InProcess(hub) = &self.target {
            return Ok((hub.answer)(request.map(Body::from)).await);
        }
        let connection = self.connection(url).map_err(|error| Miss::Unreachable(format!("{error:#}")))?;
        match async { connection.execute(request.try_into()?).await }.await {
            Ok(response) => Ok(http::Response::from(response).map(Body::new)),
            Err(error) if error.is_connect() || error.is_builder() => Err(Miss::Unreachable(root_cause(&error))),
            Err(error) => Err(Miss::Cut(root_cause(&error))),
        }
    }

    fn connection(&self, url: &str) -> anyhow::Result<reqwest::Client> {
        let mut connections = self.hubs.connections.lock();
        if let Some(known) = connections.get(url) {
            return Ok(known.clone());
        }
        let parsed = url::Url::parse(url)?;
        let mut builder = net::client(parsed.scheme() == "https").pool_idle_timeout(Duration::from_secs(50));
        // A proxy from the environment would be handed the token, and cannot reach our loopback anyway.
        if net::is_loopback(&parsed) || matches!(self.target, Target::Local { .. }) {
            builder = builder.no_proxy();
        }
        Ok(connections.entry(url.to_owned()).or_insert(builder.build()?).clone())
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
