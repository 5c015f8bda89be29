//! Reading a request in either binding, as the same method and parameters.

use a2a::A2AError;
use http::{Method, request::Parts};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value};

use super::fault::Outcome;
use crate::protocol::{
    Code, cut, from_json,
    letter::{RawJson, raw_json},
};

fn query(head: &Parts) -> impl Iterator<Item = (String, String)> {
    url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned()
}

pub fn check_version(head: &Parts) -> Outcome<()> {
    let in_header = head.headers.get(a2a::SVC_PARAM_VERSION).and_then(|value| value.to_str().ok()).map(str::to_owned);
    let in_query =
        || query(head).find(|(name, _)| name.eq_ignore_ascii_case(a2a::SVC_PARAM_VERSION)).map(|(_, value)| value);
    // None at all means 0.3.
    match in_header.filter(|version| !version.is_empty()).or_else(in_query).unwrap_or_else(|| "0.3".to_owned()) {
        version if version.trim().split('.').take(2).eq(["1", "0"]) => Ok(()),
        version => {
            Err(A2AError::version_not_supported(&format!("{}. Send the header A2A-Version: 1.0", cut(&version, 20)))
                .into())
        }
    }
}

fn parse_object<T: DeserializeOwned>(body: &[u8]) -> Outcome<T> {
    // Serde would also read a struct from an array.
    let object = from_json(body).ok().filter(|_| body.trim_ascii_end().ends_with(b"}"));
    object.ok_or_else(|| match from_json::<IgnoredAny>(body) {
        Ok(_) => A2AError::invalid_request("the request must be one JSON object").into(),
        Err(error) => A2AError::parse_error(error.message).into(),
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    jsonrpc: Value,
    id: Value,
    method: Value,
    params: Option<RawJson>,
}

pub fn read_json_rpc(head: &Parts, body: &[u8], request_id: &mut Value) -> Outcome<(String, RawJson)> {
    if head.method != Method::POST {
        return Err(Code::MethodNotAllowed
            .because("JSON-RPC takes POST. The agent's card is at .well-known/agent-card.json below this URL.")
            .into());
    }
    let Envelope { jsonrpc, id, method, params } = parse_object(body)?;
    let has_id = id.is_string() || id.is_number();
    *request_id = if has_id { id } else { Value::Null };
    match method {
        Value::String(method) if has_id && jsonrpc == "2.0" => {
            Ok((method, params.unwrap_or_else(|| raw_json(&Map::new()))))
        }
        _ => Err(A2AError::invalid_request("a request needs \"jsonrpc\": \"2.0\", an id and a method").into()),
    }
}

pub fn read_rest(head: &Parts, path: &str, body: &[u8]) -> Outcome<(String, RawJson)> {
    let (path, verb) = path
        .trim_end_matches('/')
        .rsplit_once(':')
        .filter(|(_, verb)| ["send", "stream", "cancel", "subscribe"].contains(verb))
        .unwrap_or((path.trim_end_matches('/'), ""));
    let segments: Vec<&str> = path.split('/').collect();
    let (method, from_path): (&str, &[(&str, &str)]) = match (head.method.as_str(), &segments[..], verb) {
        ("POST", ["message"], "send") => ("SendMessage", &[]),
        ("POST", ["message"], "stream") => ("SendStreamingMessage", &[]),
        ("GET", ["tasks"], "") => ("ListTasks", &[]),
        ("GET", ["tasks", id], "") => ("GetTask", &[("id", *id)]),
        ("POST", ["tasks", id], "cancel") => ("CancelTask", &[("id", *id)]),
        ("GET" | "POST", ["tasks", id], "subscribe") => ("SubscribeToTask", &[("id", *id)]),
        ("POST", ["tasks", task, "pushNotificationConfigs"], "") => {
            ("CreateTaskPushNotificationConfig", &[("taskId", *task)])
        }
        ("GET", ["tasks", task, "pushNotificationConfigs"], "") => {
            ("ListTaskPushNotificationConfigs", &[("taskId", *task)])
        }
        ("GET", ["tasks", task, "pushNotificationConfigs", id], "") => {
            ("GetTaskPushNotificationConfig", &[("taskId", *task), ("id", *id)])
        }
        ("DELETE", ["tasks", task, "pushNotificationConfigs", id], "") => {
            ("DeleteTaskPushNotificationConfig", &[("taskId", *task), ("id", *id)])
        }
        ("GET", ["extendedAgentCard"], "") => ("GetExtendedAgentCard", &[]),
        _ => {
            return Err(A2AError::method_not_found(&format!("{} /{}", head.method, cut(path, 100))).into());
        }
    };
    let has_body = !body.trim_ascii().is_empty();
    // A message must stay as it was written.
    if from_path.is_empty() && has_body {
        return Ok((method.to_owned(), parse_object(body)?));
    }
    let mut params: Map<String, Value> =
        if has_body { parse_object(body)? } else { query(head).map(|(name, value)| (name, value.into())).collect() };
    params.remove("task_id");
    params.extend(from_path.iter().map(|(name, value)| ((*name).to_owned(), Value::from(*value))));
    Ok((method.to_owned(), raw_json(&params)))
}
