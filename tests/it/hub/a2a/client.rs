//! An A2A client for either binding, written from the specification and with none of the hub's code.

use reqwest::RequestBuilder;

pub use crate::hub::helpers::*;

pub const SUBMITTED: &str = "TASK_STATE_SUBMITTED";
pub const WORKING: &str = "TASK_STATE_WORKING";
pub const INPUT_REQUIRED: &str = "TASK_STATE_INPUT_REQUIRED";
pub const COMPLETED: &str = "TASK_STATE_COMPLETED";
pub const FAILED: &str = "TASK_STATE_FAILED";
pub const CANCELED: &str = "TASK_STATE_CANCELED";

pub const CREATE_CONFIG: &str = "CreateTaskPushNotificationConfig";
pub const GET_CONFIG: &str = "GetTaskPushNotificationConfig";
pub const LIST_CONFIGS: &str = "ListTaskPushNotificationConfigs";
pub const DELETE_CONFIG: &str = "DeleteTaskPushNotificationConfig";

/// Each method, with its verb and path in HTTP+JSON.
pub const OPERATIONS: [(&str, Method, &str); 11] = [
    ("SendMessage", Method::POST, "message:send"),
    ("SendStreamingMessage", Method::POST, "message:stream"),
    ("GetTask", Method::GET, "tasks/{id}"),
    ("ListTasks", Method::GET, "tasks"),
    ("CancelTask", Method::POST, "tasks/{id}:cancel"),
    ("SubscribeToTask", Method::POST, "tasks/{id}:subscribe"),
    (CREATE_CONFIG, Method::POST, "tasks/{taskId}/pushNotificationConfigs"),
    (LIST_CONFIGS, Method::GET, "tasks/{taskId}/pushNotificationConfigs"),
    (GET_CONFIG, Method::GET, "tasks/{taskId}/pushNotificationConfigs/{id}"),
    (DELETE_CONFIG, Method::DELETE, "tasks/{taskId}/pushNotificationConfigs/{id}"),
    ("GetExtendedAgentCard", Method::GET, "extendedAgentCard"),
];

/// An error's reason, its JSON-RPC code, and its status in HTTP+JSON as a number and a name.
#[derive(Clone, Copy)]
pub struct Refusal(&'static str, i32, u16, &'static str);

pub const TASK_NOT_FOUND: Refusal = Refusal("TASK_NOT_FOUND", -32001, 404, "NOT_FOUND");
pub const NOT_CANCELABLE: Refusal = Refusal("TASK_NOT_CANCELABLE", -32002, 400, "FAILED_PRECONDITION");
pub const UNSUPPORTED: Refusal = Refusal("UNSUPPORTED_OPERATION", -32004, 400, "FAILED_PRECONDITION");
pub const WRONG_CONTENT: Refusal = Refusal("CONTENT_TYPE_NOT_SUPPORTED", -32005, 400, "INVALID_ARGUMENT");
pub const WRONG_VERSION: Refusal = Refusal("VERSION_NOT_SUPPORTED", -32009, 400, "FAILED_PRECONDITION");
pub const PARSE_ERROR: Refusal = Refusal("PARSE_ERROR", -32700, 400, "INVALID_ARGUMENT");
pub const INVALID_REQUEST: Refusal = Refusal("INVALID_REQUEST", -32600, 400, "INVALID_ARGUMENT");
pub const NO_METHOD: Refusal = Refusal("METHOD_NOT_FOUND", -32601, 404, "NOT_FOUND");
pub const INVALID_PARAMS: Refusal = Refusal("INVALID_PARAMS", -32602, 400, "INVALID_ARGUMENT");

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    JsonRpc,
    Rest,
}

impl Binding {
    #[track_caller]
    fn unwrap(self, mut json: Value) -> Value {
        if self == Binding::Rest {
            return json;
        }
        assert!(json["jsonrpc"] == "2.0" && json["id"] == 7 && json.get("error").is_none(), "{json}");
        json["result"].take()
    }

    #[track_caller]
    pub fn result(self, reply: Reply) -> Value {
        self.unwrap(reply.is(200))
    }

    /// The error's message, if all else about it is exactly as specified.
    #[track_caller]
    pub fn refused(self, reply: Reply, Refusal(reason, code, status, name): Refusal) -> String {
        let details = json!([{ "@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": "a2a-protocol.org" }]);
        let (status, expected) = match self {
            Binding::JsonRpc => (200, json!({ "jsonrpc": "2.0", "error": { "code": code, "data": details } })),
            Binding::Rest => (status, json!({ "error": { "code": status, "status": name, "details": details } })),
        };
        let body = reply.is(status);
        assert_like(&body, expected);
        assert!(body.get("result").is_none(), "{body}");
        body["error"]["message"].str().to_owned()
    }
}

#[derive(Clone)]
pub struct Client {
    pub api: Api,
    /// The agent's path, with its trailing slash.
    pub base: String,
    pub binding: Binding,
}

/// A calm hub, where `coder` is the client of `reviewer`.
pub async fn calling(binding: Binding) -> (Hub, Client, Agent) {
    let (hub, coder, reviewer) = pair().await;
    (hub, Client::new(binding, &coder, &reviewer), reviewer)
}

/// The parameters of a send that blocks. `more` is added to its message.
pub fn saying(text: &str, more: Value) -> Value {
    let mut message = json!({ "messageId": format!("m-{text}"), "role": "ROLE_USER", "parts": [{ "text": text }] });
    message.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({ "message": message })
}

pub fn at_once(mut params: Value) -> Value {
    params["configuration"]["returnImmediately"] = true.into();
    params
}

/// The id of the agent's next letter, which it then has read.
pub async fn next_letter(agent: &Agent) -> String {
    let id = agent.mail("wait=30").await[0]["task_id"].str().to_owned();
    assert!(agent.ack(&id).await);
    id
}

pub async fn give(agent: &Agent, task: &str, state: &str, result: Value) {
    agent.post(&format!("tasks/{task}/result"), json!({ "state": state, "result": result })).await.is(202);
}

pub async fn tell(agent: &Agent, task: &str, state: &str, message: &str) {
    agent.report(task, state, message).await.is(202);
}

/// An event in a word: its state, or the text of its artifact.
pub fn gist(event: &Value) -> String {
    assert_eq!(event.as_object().unwrap().len(), 1, "{event}");
    let places = ["/task/status/state", "/statusUpdate/status/state", "/artifactUpdate/artifact/parts/0/text"];
    places.iter().find_map(|place| event.pointer(place)).unwrap_or(event).str().to_owned()
}

pub fn gists(events: &[Value]) -> Vec<String> {
    events.iter().map(gist).collect()
}

impl Client {
    pub fn new(binding: Binding, caller: &Api, agent: &Agent) -> Client {
        Client { api: caller.clone(), base: format!("/a2a/{}/", agent.id), binding }
    }

    pub fn unversioned(&self, method: &str, mut params: Value) -> RequestBuilder {
        if self.binding == Binding::JsonRpc {
            let request = json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params });
            return self.api.request(Method::POST, &self.base).json(&request);
        }
        let known = OPERATIONS.into_iter().find(|(name, ..)| *name == method);
        let (_, verb, path) = known.unwrap_or((method, Method::POST, method));
        let (mut path, members) = (format!("{}{path}", self.base), params.as_object_mut().unwrap());
        for name in ["taskId", "id"] {
            let slot = format!("{{{name}}}");
            if path.contains(&slot) {
                path = path.replace(&slot, members.remove(name).unwrap().str());
            }
        }
        if verb == Method::POST {
            return self.api.request(verb, &path).json(&params);
        }
        let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        let pairs = members.iter().map(|(name, value)| (name, text(value)));
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        self.api.request(verb, &format!("{path}?{query}"))
    }

    pub fn request(&self, method: &str, params: Value) -> RequestBuilder {
        self.unversioned(method, params).header("A2A-Version", "1.0")
    }

    /// POSTs this text as it is, to where a send goes.
    pub async fn raw(&self, body: &str) -> Reply {
        Reply::to(self.request("SendMessage", json!({})).body(body.to_owned())).await
    }

    pub async fn call(&self, method: &str, params: Value) -> Value {
        self.binding.result(Reply::to(self.request(method, params)).await)
    }

    pub async fn refused(&self, method: &str, params: Value, refusal: Refusal) -> String {
        self.binding.refused(Reply::to(self.request(method, params)).await, refusal)
    }

    pub async fn send(&self, params: Value) -> Value {
        self.call("SendMessage", params).await
    }

    /// Sends without waiting, and gives the task's id.
    pub async fn start(&self, text: &str, more: Value) -> String {
        self.send(at_once(saying(text, more))).await["task"]["id"].str().to_owned()
    }

    pub async fn task(&self, id: &str) -> Value {
        self.call("GetTask", json!({ "id": id })).await
    }

    pub async fn subscribe(&self, id: &str) -> Stream {
        self.stream(self.request("SubscribeToTask", json!({ "id": id }))).await
    }

    pub async fn stream(&self, request: RequestBuilder) -> Stream {
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Stream { response, unread: String::new(), binding: self.binding }
    }
}

pub struct Stream {
    response: reqwest::Response,
    unread: String,
    binding: Binding,
}

impl Stream {
    /// None once the server has closed the stream.
    pub async fn next_data(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = self.unread.find('\n') {
                let line: String = self.unread.drain(..=end).collect();
                if let Some(data) = line.strip_prefix("data:") {
                    return Some(serde_json::from_str(data).unwrap());
                }
            }
            self.unread += str::from_utf8(&self.response.chunk().await.unwrap()?).unwrap();
        }
    }

    pub async fn next(&mut self) -> Value {
        self.binding.unwrap(self.next_data().await.expect("the stream is open"))
    }

    /// Every event until the server closes the stream.
    pub async fn rest(mut self) -> Vec<Value> {
        let mut events = Vec::new();
        while let Some(data) = self.next_data().await {
            events.push(self.binding.unwrap(data));
        }
        events
    }
}
