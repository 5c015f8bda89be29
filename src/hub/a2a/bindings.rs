//! JSON-RPC and HTTP+JSON. Once a request has been read, they differ only in how its reply is wrapped.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    extract::{Path, Request, State},
    response::{IntoResponse, Response, Sse, sse},
};
use futures_util::StreamExt;
use http::{HeaderValue, Method, header};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    card,
    fault::{Fault, Outcome},
    operations::{self, Answer, Call},
    requests::{check_version, read_json_rpc, read_rest},
};
use crate::{
    hub::{
        Hub,
        http::{Caller, Role, Sent, find_agent},
    },
    protocol::{AgentId, Code, letter::RawJson, limits, to_json},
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
        let (caller_id, token) = match &caller.role {
            Role::Agent(agent) => (agent.id.clone(), Some(agent.token)),
            Role::Admin => (AgentId::ADMIN.into(), None),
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
        // The tasks of an agent that has left can still be read.
        let agent = match hub.store.agent(&id.as_str().into()).await? {
            Some(agent) => agent,
            None => find_agent(&hub, &id).await?,
        };
        operations::run(Call { agent, hub, caller: caller_id, token, within: caller.within }, &method, &params, sent)
            .await
    };
    match answered.await {
        Ok(Answer::One(result)) => binding.respond(200, binding.wrap(&result)),
        Ok(Answer::Stream(events)) => {
            let event = move |event: Outcome<RawJson>| match event {
                Ok(result) => sse::Event::default().data(binding.wrap(&result)),
                Err(fault) => sse::Event::default().event("error").data(binding.wrap_fault(&fault)),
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
