//! Calling an outside A2A agent, in whichever binding its card prefers.

use a2a::{AgentCard, error_code};
use http::Method;
use serde_json::{Value, json};
use url::Url;

use super::foreign;
use crate::{
    hub::{
        Hub,
        outbound::{Call, Failure, Reply},
        store::{Agent, Endpoint},
    },
    protocol::{Error, Result, cut},
};

/// More than a report can hold, so that what is too long is cut, not lost.
const REPLY_BYTES: usize = 4 << 20;

pub enum Operation<'a> {
    /// The message, and a key that makes a repeat safe where the agent honours one.
    Send(Value, &'a str),
    Get(&'a str),
    Cancel(&'a str),
}

pub enum Said {
    Result(Value),
    /// Asking again would get the same answer.
    Refusal(String),
    /// It may pass.
    Trouble(Result<Reply, Failure>),
}

pub async fn call(hub: &Hub, agent: &Agent, endpoint: &Endpoint, operation: Operation<'_>) -> Said {
    let Some(mut url) = agent.webhook_url.as_deref().and_then(|url| Url::parse(url).ok()) else {
        return Said::Refusal("its URL cannot be read".to_owned());
    };
    let mut headers = vec![(a2a::SVC_PARAM_VERSION, a2a::VERSION)];
    headers.extend(endpoint.authorization.as_deref().map(|value| ("authorization", value)));
    let (name, method, path, mut params) = match operation {
        Operation::Send(message, key) => {
            headers.push((crate::protocol::KEY_HEADER, key));
            (
                "SendMessage",
                Method::POST,
                vec!["message:send".to_owned()],
                json!({ "message": message, "configuration": { "returnImmediately": true, "historyLength": 0 } }),
            )
        }
        Operation::Get(id) => {
            ("GetTask", Method::GET, vec!["tasks".to_owned(), id.to_owned()], json!({ "id": id, "historyLength": 0 }))
        }
        Operation::Cancel(id) => {
            ("CancelTask", Method::POST, vec!["tasks".to_owned(), format!("{id}:cancel")], json!({ "id": id }))
        }
    };
    if let Some(tenant) = &endpoint.tenant {
        params["tenant"] = tenant.as_str().into();
    }
    let (method, body) = match endpoint.uses_json_rpc {
        true => (Method::POST, json!({ "jsonrpc": "2.0", "id": 1, "method": name, "params": params }).to_string()),
        false => {
            url.path_segments_mut()
                .iter_mut()
                .for_each(|segments| _ = segments.pop_if_empty().extend(&endpoint.tenant).extend(&path));
            (method.clone(), if method == Method::GET { String::new() } else { params.to_string() })
        }
    };
    match hub
        .outbound
        .call(Call { method, reply_bytes: REPLY_BYTES, ..Call::post(url, agent.guest, &headers, body) })
        .await
    {
        Ok(reply) => understand(reply, endpoint.uses_json_rpc),
        failure => Said::Trouble(failure),
    }
}

fn understand(reply: Reply, uses_json_rpc: bool) -> Said {
    if reply.body.len() >= REPLY_BYTES {
        return Said::Refusal(format!("its answer is over the limit of {REPLY_BYTES} bytes"));
    }
    let mut json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let error = &json["error"];
    let is_for_good = match uses_json_rpc {
        true => {
            reply.status < 401
                && error["code"].as_i64().is_some_and(|code| code != i64::from(error_code::INTERNAL_ERROR))
        }
        false => matches!(reply.status, 400 | 404 | 409 | 415) && error.is_object(),
    };
    if is_for_good {
        return Said::Refusal(cut(error["message"].as_str().unwrap_or("it gave no reason"), 300).to_owned());
    }
    match if uses_json_rpc { json["result"].take() } else { json } {
        result if result.is_object() && (200..300).contains(&reply.status) => Said::Result(result),
        _ => Said::Trouble(Ok(reply)),
    }
}

/// Fetches the card at or below `url`. Gives it, with the URL and the way to call the agent.
pub async fn discover(hub: &Hub, url: &Url, authorization: Option<String>) -> Result<(AgentCard, String, Endpoint)> {
    let problem = |what: String| Error::invalid("url", what);
    let mut card_url = url.clone();
    if !url.path().ends_with(".json") {
        card_url.set_path(&format!("{}/.well-known/agent-card.json", url.path().trim_end_matches('/')));
    }
    let headers = Vec::from_iter(authorization.as_deref().map(|value| ("authorization", value)));
    let fetched = hub
        .outbound
        .call(Call {
            method: Method::GET,
            reply_bytes: REPLY_BYTES,
            ..Call::post(card_url.clone(), false, &headers, String::new())
        })
        .await;
    let json: Value = match fetched {
        Ok(Reply { status: 200, body }) => {
            serde_json::from_slice(&body).map_err(|_| problem(format!("{card_url} is not JSON")))?
        }
        Ok(Reply { status, .. }) => return Err(problem(format!("{card_url} answered HTTP {status}"))),
        Err(failure) => return Err(problem(format!("{card_url} cannot be fetched: {failure}"))),
    };
    // Its security schemes have names of its own, and are not ours to read.
    let wanted = ["name", "description", "version", "supportedInterfaces", "capabilities", "skills"];
    let json = Value::Object(
        json.as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| wanted.contains(&key.as_str()))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
    );
    let card: AgentCard =
        foreign::read("card", json).map_err(|error| problem(format!("its card is not an A2A 1.0 card ({error})")))?;

    let is_usable = |interface: &&a2a::AgentInterface| {
        interface.protocol_version.starts_with("1.")
            && [a2a::TRANSPORT_PROTOCOL_JSONRPC, a2a::TRANSPORT_PROTOCOL_HTTP_JSON]
                .contains(&&*interface.protocol_binding)
    };
    let interface = card
        .supported_interfaces
        .iter()
        .find(is_usable)
        .cloned()
        .ok_or_else(|| problem("its card offers no JSONRPC or HTTP+JSON interface of A2A 1.0".to_owned()))?;
    if authorization.is_some() && !Url::parse(&interface.url).is_ok_and(|served| served.origin() == url.origin()) {
        return Err(problem(format!(
            "its card sends calls to {:?}, and credentials go only to the origin that you named",
            interface.url
        )));
    }
    Ok((
        card,
        interface.url,
        Endpoint {
            uses_json_rpc: interface.protocol_binding == a2a::TRANSPORT_PROTOCOL_JSONRPC,
            tenant: interface.tenant,
            authorization,
        },
    ))
}
