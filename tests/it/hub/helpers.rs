//! What several of the hub's test files need.

use std::time::Duration;

pub use reqwest::Method;
use sha2::{Digest, Sha256};

pub use crate::support::*;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3_600);
pub const DAY: Duration = Duration::from_secs(86_400);
pub const NOTHING: [Value; 0] = [];

/// A hub with no jitter and no stall notices, so that moving its clock brings only what a test is about.
pub async fn calm(options: HubOptions) -> Hub {
    let hub = options.start().await;
    hub.set(json!({ "jitter_s": 0, "stall_notice_s": 0 })).await;
    hub
}

/// A calm hub with `coder` and `reviewer`, who both pull.
pub async fn pair() -> (Hub, Agent, Agent) {
    pair_on(Hub::with()).await
}

pub async fn pair_on(options: HubOptions) -> (Hub, Agent, Agent) {
    let hub = calm(options).await;
    let (coder, reviewer) = (hub.agent("coder").await, hub.agent("reviewer").await);
    (hub, coder, reviewer)
}

/// A calm hub with `coder`, who pulls, and `reviewer`, whose letters are pushed to the receiver.
pub async fn pushing(answer: Answer) -> (Hub, Agent, Agent, Receiver) {
    let (hub, receiver) = (calm(Hub::with()).await, Receiver::start(answer).await);
    let (coder, reviewer) = (hub.agent("coder").await, pushed(&hub, "reviewer", &receiver.url).await);
    (hub, coder, reviewer, receiver)
}

pub async fn pushed(hub: &Hub, name: &str, url: &str) -> Agent {
    hub.register(json!({ "name": name, "webhook_url": url })).await
}

pub fn open() -> HubOptions {
    Hub::with().args(&["--open"])
}

pub async fn guest(hub: &Hub, entry: Value) -> Agent {
    Agent::from_reply(&hub.url, &hub.anonymous().post("self-register", entry).await.is(201))
}

pub fn failing() -> Answer {
    Answer::Reply(500, "out of order".to_owned())
}

/// A loopback URL that refuses connections for as long as the socket keeps its port from everyone else.
pub fn closed_port() -> (String, tokio::net::TcpSocket) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (format!("http://{}", socket.local_addr().unwrap()), socket)
}

/// A well-formed token that a client has made for itself.
pub fn own_token(prefix: &str) -> String {
    format!("{prefix}{}", hex::encode([(); 24].map(|()| fastrand::u8(..))))
}

pub fn letter(to: &str, body: &str) -> Value {
    json!({ "to": to, "content": { "body": body } })
}

pub fn note(to: &str, body: &str) -> Value {
    json!({ "to": to, "note": true, "content": { "body": body } })
}

pub fn followup(task: &str, body: &str) -> Value {
    json!({ "reply_to": task, "content": { "body": body } })
}

pub trait Calls {
    /// Sends any letter, and gives its id.
    async fn submit(&self, letter: Value) -> String;
    /// POSTs this text as it is.
    async fn raw(&self, path: &str, body: &str) -> Reply;
    async fn keyed(&self, key: &str, path: &str, body: &Value) -> Reply;
    /// `cancel` or `retry`.
    async fn act(&self, task: &str, action: &str) -> Reply;
    async fn items(&self, path: &str) -> Value;
    /// The task, once one of its members has this value.
    async fn task_when(&self, id: &str, key: &str, value: impl Into<Value>) -> Value;
    /// The bodies of the undelivered notices.
    async fn notices(&self) -> Value;
}

impl Calls for Api {
    async fn submit(&self, letter: Value) -> String {
        self.post("tasks", letter).await.is(202)["task_id"].str().to_owned()
    }

    async fn raw(&self, path: &str, body: &str) -> Reply {
        Reply::to(self.request(Method::POST, path).body(body.to_owned())).await
    }

    async fn keyed(&self, key: &str, path: &str, body: &Value) -> Reply {
        Reply::to(self.request(Method::POST, path).header("Idempotency-Key", key).json(body)).await
    }

    async fn act(&self, task: &str, action: &str) -> Reply {
        self.raw(&format!("tasks/{task}/{action}"), "").await
    }

    async fn items(&self, path: &str) -> Value {
        self.get(path).await.is(200)["items"].take()
    }

    async fn task_when(&self, id: &str, key: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        until(&format!("{key} is {value}"), async || Some(self.task(id).await).filter(|task| task[key] == value)).await
    }

    async fn notices(&self) -> Value {
        let mail = self.mail("").await;
        mail.list().iter().filter(|one| one["kind"] == "notice").map(|one| one["content"]["body"].clone()).collect()
    }
}

/// Runs `event` once the long poll `wait` is parked, and gives the poll's answer.
pub async fn woken<T>(hub: &Hub, wait: impl Future<Output = T>, event: impl Future) -> T {
    let cause = async {
        hub.admin.until_waiting(1).await;
        event.await;
    };
    tokio::join!(wait, cause).0
}

/// Checks the members that `expected` names, at any depth, and ignores the others.
#[track_caller]
pub fn assert_like(actual: &Value, expected: Value) {
    fn narrowed(actual: &Value, expected: &Value) -> Value {
        match (actual, expected) {
            (Value::Object(actual), Value::Object(expected)) => expected
                .iter()
                .filter_map(|(key, like)| Some((key.clone(), narrowed(actual.get(key)?, like))))
                .collect(),
            (Value::Array(actual), Value::Array(expected)) if actual.len() == expected.len() => {
                actual.iter().zip(expected).map(|(item, like)| narrowed(item, like)).collect()
            }
            _ => actual.clone(),
        }
    }
    let found = narrowed(actual, &expected);
    assert!(found == expected, "\n   found {found}\nexpected {expected}\n      in {actual}");
}

/// Checks that an object has at least these members, which are separated by spaces.
#[track_caller]
pub fn assert_members(object: &Value, names: &str) {
    let missing: Vec<_> = names.split_whitespace().filter(|name| object.get(name).is_none()).collect();
    assert!(missing.is_empty(), "{missing:?} not in {object}");
}

pub fn millis(time: &str) -> i64 {
    time.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

pub fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// The signature by RFC 2104, with none of the hub's code. A secret is shorter than one block.
pub fn signature(secret: &str, timestamp: &str, body: &str) -> String {
    let pad = |with: u8| secret.bytes().chain([0; 64]).take(64).map(|byte| byte ^ with).collect::<Vec<_>>();
    let inner = Sha256::new().chain_update(pad(0x36)).chain_update(format!("{timestamp}.{body}")).finalize();
    format!("sha256={}", hex::encode(Sha256::new().chain_update(pad(0x5c)).chain_update(inner).finalize()))
}

pub fn json_lines(text: &str) -> Value {
    text.lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
        .collect()
}
