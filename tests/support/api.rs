//! A hub's HTTP API, as one caller.

use std::{ops::Deref, time::Duration};

use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};

use super::{Json, PATIENCE};

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: Option<String>,
    client: reqwest::Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Reply {
        Self::try_to(request).await.unwrap()
    }

    pub async fn try_to(request: RequestBuilder) -> reqwest::Result<Reply> {
        let response = request.send().await?;
        Ok(Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await?,
        })
    }

    /// The JSON body, if the status is this.
    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }

    /// The error's message, if it has this status and code.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str) -> String {
        let body = self.is(status);
        assert_eq!(body["error"]["code"], code, "{body}");
        body["error"]["message"].str().to_owned()
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name} in {:?}", self.headers)).to_str().unwrap()
    }
}

impl Api {
    pub fn new(url: &str, token: Option<&str>) -> Api {
        let client = kizuna::net::client(false).no_proxy().timeout(PATIENCE * 2).build().unwrap();
        Api { url: url.to_owned(), token: token.map(str::to_owned), client }
    }

    /// The same caller, at another hub.
    pub fn at(&self, url: &str) -> Api {
        Api { url: url.to_owned(), ..self.clone() }
    }

    /// A path with no leading slash is under `/api/v1/`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let prefix = if path.starts_with('/') { "" } else { "/api/v1/" };
        let request = self.client.request(method, format!("{}{prefix}{path}", self.url));
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::PUT, path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::PATCH, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::DELETE, path)).await
    }

    /// Sends a task, and gives its id.
    pub async fn send(&self, to: &str, body: &str) -> String {
        self.post("tasks", json!({ "to": to, "content": { "body": body } })).await.is(202)["task_id"].str().to_owned()
    }

    pub async fn report(&self, task: &str, state: &str, message: &str) -> Reply {
        self.post(&format!("tasks/{task}/result"), json!({ "state": state, "message": message })).await
    }

    pub async fn task(&self, id: &str) -> Value {
        self.get(&format!("tasks/{id}")).await.is(200)
    }

    /// The envelopes that a mailbox query lists.
    pub async fn mail(&self, query: &str) -> Value {
        let page = self.get(&format!("mailbox?{query}")).await.is(200);
        page["items"].list().iter().map(|item| serde_json::from_str::<Value>(item["payload"].str()).unwrap()).collect()
    }

    pub async fn ack(&self, id: &str) -> bool {
        self.post(&format!("mailbox/{id}/ack"), json!({})).await.is(200)["acked"] == true
    }

    /// As the admin: moves the hub's clock, and returns once the timers that this makes due have fired.
    pub async fn advance(&self, span: Duration) {
        self.post("/test/controls", json!({ "advance_s": span.as_secs_f64() })).await.is(200);
    }

    /// As the admin: a line of `/metrics`, such as `kizuna_waits`.
    pub async fn metric(&self, name: &str) -> f64 {
        let text = self.get("/metrics").await.text;
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()).unwrap_or(0.0)
    }

    /// As the admin: returns once this many long polls are parked.
    pub async fn until_waiting(&self, waits: usize) {
        super::until(&format!("{waits} waits are open"), async || {
            (self.metric("kizuna_waits").await == waits as f64).then_some(())
        })
        .await
    }
}

#[derive(Clone)]
pub struct Agent {
    pub api: Api,
    pub id: String,
    pub secret: String,
}

impl Agent {
    /// From the reply of any route that registers an agent.
    pub fn from_reply(url: &str, joined: &Value) -> Agent {
        Agent {
            api: Api::new(url, Some(joined["agent_token"].str())),
            id: joined["agent_id"].str().to_owned(),
            secret: joined["endpoint_secret"].str().to_owned(),
        }
    }
}

impl Deref for Agent {
    type Target = Api;
    fn deref(&self) -> &Api {
        &self.api
    }
}
