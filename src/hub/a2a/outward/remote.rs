//! Calling an outside A2A agent, in whichever binding its card prefers.

use a2a::error_code;
use http::Method;
use serde_json::{Value, json};
use url::Url;

use crate::{
    hub::{
        Hub,
        outbound::{Call, Failure, Reply},
        store::{Agent, Endpoint},
    },
    protocol::{KEY_HEADER, cut},
};

/// More than a report can hold, so that what is too long is cut, not lost.
pub const REPLY_BYTES: usize = 4 << 20;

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
            headers.push((KEY_HEADER, key));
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
            if method == Method::GET {
                url.query_pairs_mut().append_pair("historyLength", "0");
            }
            (method.clone(), if method == Method::GET { String::new() } else { params.to_string() })
        }
    };
    match hub
        .outbound
        .call(Call { method, reply_bytes: REPLY_BYTES, ..Call::post(url, agent.guest, &headers, body) })
        .await
    {
        Ok(reply) => understand(reply, endpoint),
        failure => Said::Trouble(failure),
    }
}

fn understand(reply: Reply, endpoint: &Endpoint) -> Said {
    let uses_json_rpc = endpoint.uses_json_rpc;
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
        return Said::Refusal(
            cut(&redacted(error["message"].as_str().unwrap_or("it gave no reason"), endpoint), 300).to_owned(),
        );
    }
    match if uses_json_rpc { json["result"].take() } else { json } {
        mut result if result.is_object() && (200..300).contains(&reply.status) => {
            redact_parts(&mut result, false, endpoint);
            Said::Result(result)
        }
        _ => {
            Said::Trouble(Ok(Reply { body: redacted(&String::from_utf8_lossy(&reply.body), endpoint).into(), ..reply }))
        }
    }
}

/// An error may quote the credentials that it refuses, and its words go to the letter's sender and into the audit.
fn redacted(text: &str, endpoint: &Endpoint) -> String {
    match endpoint.authorization.as_deref().and_then(|value| value.split_whitespace().last()) {
        Some(secret) => text.replace(secret, "[credentials]"),
        None => text.to_owned(),
    }
}

/// So may a task's own words. Ids and states are left alone, since a short secret could be a piece of one.
fn redact_parts(json: &mut Value, in_parts: bool, endpoint: &Endpoint) {
    match json {
        Value::String(text) if in_parts => *text = redacted(text, endpoint),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_parts(item, in_parts, endpoint)),
        Value::Object(members) => {
            members.iter_mut().for_each(|(key, value)| redact_parts(value, in_parts || key == "parts", endpoint));
        }
        _ => {}
    }
}
