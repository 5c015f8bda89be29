//! JSON-RPC and HTTP+JSON. Both become the same method and parameters, and differ again only in how a reply is wrapped.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use a2a::A2AError;
use axum::{
    extract::{Path, Request, State},
    response::{IntoResponse, Response, Sse, sse},
};
use futures_util::StreamExt;
use http::{HeaderValue, Method, header, request::Parts};
use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};

use super::{
    card,
    fault::{Fault, Outcome, invalid},
    operations::{self, Answer, Call},
};
use crate::{
    hub::{
        Hub,
        http::{Caller, Role, Sent, find_agent},
    },
    protocol::{AgentId, Code, from_json, letter::RawJson, limits, to_json},
    server::{json_response, read_body},
};

const A2A_JSON: &str = "application/a2a+json";

/// Keeps proxies from closing a stream that is quiet.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
pub struct Place {
    id: String,
    #[serde(default)]
    rest: String,
}

#[derive(Clone)]
enum Binding {
    /// With the request's id.
    JsonRpc(Value),
    Rest {
        media_type: &'static str,
    },
}

pub async fn answer(
    State(hub): State<Arc<Hub>>,
    caller: Caller,
    place: Result<Path<Place>, axum::extract::rejection::PathRejection>,
    request: Request,
) -> Response {
    let Ok(Path(Place { id, rest })) = place else {
        return Code::NotFound.because("This path is not UTF-8.").into_response();
    };
    if rest == ".well-known/agent-card.json" && matches!(*request.method(), Method::GET | Method::HEAD) {
        return card::serve(&hub, &caller, &id, request.headers()).await.into_response();
    }
    let (head, body) = request.into_parts();
    let mentions = |name| {
        head.headers.get(name).is_some_and(|value: &HeaderValue| value.as_bytes().starts_with(A2A_JSON.as_bytes()))
    };
    let media_type =
        if mentions(header::CONTENT_TYPE) || mentions(header::ACCEPT) { A2A_JSON } else { "application/json" };
    let mut binding = if rest.is_empty() { Binding::JsonRpc(Value::Null) } else { Binding::Rest { media_type } };

    let answered = async {
        let caller_id = match &caller.role {
            Role::Agent(agent) => agent.id.clone(),
            Role::Admin => AgentId::ADMIN.into(),
            Role::Anonymous => {
                return Err(Code::Unauthorized
                    .because("This needs an agent's token, as `Authorization: Bearer TOKEN`.")
                    .into());
            }
        };
        let mut body = Request::new(body);
        body.headers_mut()
            .extend(head.headers.get(header::CONTENT_LENGTH).map(|length| (header::CONTENT_LENGTH, length.clone())));
        let body = read_body(body, limits::REQUEST_BYTES).await?;
        let (method, params) = match &mut binding {
            Binding::JsonRpc(request_id) => read_json_rpc(&head, &body, request_id)?,
            Binding::Rest { .. } => read_rest(&head, &rest, &body)?,
        };
        check_version(&head)?;
        // A repeat may have a new JSON-RPC id, so only its parameters are compared.
        let sent = Sent::of(&head, params.get().as_bytes().to_vec().into());
        operations::run(
            Call { agent: find_agent(&hub, &id).await?, hub, caller: caller_id, within: caller.within },
            &method,
            &params,
            sent,
        )
        .await
    };
    match answered.await {
        Ok(Answer::One(result)) => binding.respond(200, binding.wrap(&result)),
        Ok(Answer::Stream(events)) => {
            let event = move |event: Outcome<RawJson>| {
                sse::Event::default()
                    .data(event.map_or_else(|fault| binding.wrap_fault(&fault), |result| binding.wrap(&result)))
            };
            Sse::new(events.map(event).map(Ok::<_, Infallible>))
                .keep_alive(sse::KeepAlive::new().interval(KEEP_ALIVE))
                .into_response()
        }
        Err(fault) => binding.refuse(fault),
    }
}

impl Binding {
    fn wrap(&self, result: &RawValue) -> String {
        match self {
            Binding::JsonRpc(id) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
            Binding::Rest { .. } => result.to_string(),
        }
    }

    fn wrap_fault(&self, fault: &Fault) -> String {
        to_json(&match self {
            Binding::JsonRpc(id) => json!({ "jsonrpc": "2.0", "id": id, "error": fault.for_json_rpc() }),
            Binding::Rest { .. } => fault.for_rest(),
        })
    }

    fn respond(&self, status: u16, json: String) -> Response {
        let mut response = json_response(status, json);
        if let Binding::Rest { media_type } = self {
            response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
        }
        response
    }

    fn refuse(&self, fault: Fault) -> Response {
        let is_in_band = matches!(self, Binding::JsonRpc(_)) && fault.transport.is_none();
        let mut response = self.respond(if is_in_band { 200 } else { fault.http_status() }, self.wrap_fault(&fault));
        // `Retry-After` and `WWW-Authenticate`, as on the hub's own routes.
        let mut own = fault.transport.map(|error| error.into_response().into_parts().0.headers).unwrap_or_default();
        own.remove(header::CONTENT_TYPE);
        response.headers_mut().extend(own);
        response
    }
}

fn query(head: &Parts) -> impl Iterator<Item = (String, String)> {
    url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned()
}

fn check_version(head: &Parts) -> Outcome<()> {
    let in_header = head.headers.get(a2a::SVC_PARAM_VERSION).and_then(|value| value.to_str().ok()).map(str::to_owned);
    let in_query =
        || query(head).find(|(name, _)| name.eq_ignore_ascii_case(a2a::SVC_PARAM_VERSION)).map(|(_, value)| value);
    // None at all means 0.3.
    match in_header.filter(|version| !version.is_empty()).or_else(in_query).unwrap_or_else(|| "0.3".to_owned()) {
        version if version.trim().split('.').take(2).eq(["1", "0"]) => Ok(()),
        version => Err(A2AError::version_not_supported(&format!(
            "{}. Send the header A2A-Version: 1.0",
            crate::protocol::cut(&version, 20)
        ))
        .into()),
    }
}

fn parse_object(body: &[u8]) -> Outcome<HashMap<String, RawJson>> {
    let json: RawJson = from_json(body).map_err(|error| A2AError::parse_error(error.message))?;
    limits::check_depth("the request", &json)?;
    Ok(serde_json::from_str(json.get())
        .map_err(|_| A2AError::invalid_request("the request must be one JSON object"))?)
}

fn read_json_rpc(head: &Parts, body: &[u8], request_id: &mut Value) -> Outcome<(String, RawJson)> {
    if head.method != Method::POST {
        return Err(Code::MethodNotAllowed
            .because("JSON-RPC takes POST. The agent's card is at .well-known/agent-card.json below this URL.")
            .into());
    }
    let mut members = parse_object(body)?;
    let member = |name: &str| {
        members.get(name).and_then(|raw| serde_json::from_str::<Value>(raw.get()).ok()).unwrap_or_default()
    };
    let (id, method) = (member("id"), member("method"));
    let has_id = id.is_string() || id.is_number();
    *request_id = if has_id { id } else { Value::Null };
    match method.as_str().filter(|_| has_id && member("jsonrpc") == "2.0") {
        Some(method) => Ok((
            method.to_owned(),
            members.remove("params").filter(|params| params.get() != "null").map_or_else(|| from_json(b"{}"), Ok)?,
        )),
        None => Err(A2AError::invalid_request("a request needs \"jsonrpc\": \"2.0\", an id and a method").into()),
    }
}

fn read_rest(head: &Parts, path: &str, body: &[u8]) -> Outcome<(String, RawJson)> {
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
            return Err(
                A2AError::method_not_found(&format!("{} /{}", head.method, crate::protocol::cut(path, 100))).into()
            );
        }
    };
    let has_body = !body.trim_ascii().is_empty();
    if has_body {
        parse_object(body)?;
    }
    // A message must stay as it was written.
    if from_path.is_empty() && has_body {
        return Ok((method.to_owned(), from_json(body)?));
    }
    let mut params: Map<String, Value> = if has_body {
        from_json(body).map_err(|error| invalid("the body", error))?
    } else {
        query(head).map(|(name, value)| (name, value.into())).collect()
    };
    params.remove("task_id");
    params.extend(from_path.iter().map(|(name, value)| ((*name).to_owned(), Value::from(*value))));
    Ok((method.to_owned(), crate::protocol::letter::raw_json(&params)))
}
