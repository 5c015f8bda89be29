//! What a handler's arguments declare: the role that it needs, and its checked input.

use std::sync::Arc;

use aide::{OperationInput, generate::GenContext, openapi::Operation, operation};
use axum::extract::{FromRequest, FromRequestParts, Request};
use bytes::Bytes;
use http::{HeaderValue, Uri, request::Parts};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::gate::{Caller, Role};
use crate::{
    hub::{
        relay::repeat::Key,
        store::{Agent, Letter},
    },
    protocol::{AgentId, Code, Error, KEY_HEADER, LetterId, Result, cut, from_json, limits},
    server,
};

pub struct Admin;
/// The calling agent.
pub struct Me(pub Arc<Agent>);
/// An agent's id, or `admin`.
pub struct Party(pub AgentId);

/// Makes a type an extractor for the roles that `$pattern` matches, and says so in the API's document.
macro_rules! role {
    ($name:ident, $word:literal, $needed:literal, $($pattern:pat => $value:expr),+) => {
        impl<S: Sync> FromRequestParts<S> for $name {
            type Rejection = Error;
            async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
                #[allow(unreachable_patterns, reason = "some extractors take every role that has a token")]
                match &caller(parts).role {
                    Role::Anonymous => Err(Code::Unauthorized.because(concat!("This needs ", $needed, ", as `Authorization: Bearer TOKEN`."))),
                    $($pattern => Ok($value),)+
                    _ => Err(Code::Forbidden.because(concat!("This needs ", $needed, "."))),
                }
            }
        }
        impl OperationInput for $name {
            fn operation_input(_: &mut GenContext, operation: &mut Operation) {
                operation.security.push([("bearer".to_owned(), Vec::new())].into_iter().collect());
                operation.extensions.insert("x-role".to_owned(), $word.into());
            }
        }
    };
}

role!(Admin, "admin", "the admin token", Role::Admin => Admin);
role!(Me, "agent", "an agent's token", Role::Agent(agent) => Me(agent.clone()));
role!(Party, "any", "an agent's token or the admin token", Role::Admin => Party(AgentId::ADMIN.into()), Role::Agent(agent) => Party(agent.id.clone()));

fn caller(parts: &Parts) -> &Caller {
    parts.extensions.get().expect("the gate names every caller")
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Error;
    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(caller(parts).clone())
    }
}

impl OperationInput for Caller {}

/// The task to whose conversation the caller has limited itself, if any.
#[derive(Clone, Copy)]
pub struct Within(pub Option<LetterId>);

impl Within {
    pub fn check(self, letter: &Letter) -> Result<()> {
        match self.0.filter(|_| !letter.is_within(self.0)) {
            Some(task) => {
                Err(Code::Forbidden.because(format!("You are working on {task}, and {} is no part of it.", letter.id)))
            }
            None => Ok(()),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Within {
    type Rejection = Error;
    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(Within(caller(parts).within))
    }
}

impl OperationInput for Within {}

/// The `{id}` in a path.
#[derive(Deserialize, JsonSchema)]
pub struct Id {
    pub id: String,
}

impl Id {
    pub fn letter(&self) -> Result<LetterId> {
        self.id.parse().map_err(|_| Error::task_not_found(format!("{:?}", cut(&self.id, 64))))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Error;
    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| path.0).map_err(|_| Code::NotFound.because("The id in this path is not UTF-8."))
    }
}

impl OperationInput for Id {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        axum::extract::Path::<Id>::operation_input(context, operation);
    }
}

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;
    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        server::read_query(&parts.uri).map(Query)
    }
}

impl<T: JsonSchema> OperationInput for Query<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        axum::extract::Query::<T>::operation_input(context, operation);
    }
}

/// A JSON object, whatever its content type says. No body at all reads as `{}`.
pub struct Body<T>(pub T);

async fn read_body<T: DeserializeOwned>(request: Request) -> Result<(T, Bytes)> {
    let bytes = server::read_body(request, limits::REQUEST_BYTES).await?;
    let value = match bytes.trim_ascii_start() {
        [] => from_json(b"{}")?,
        // Serde would read a list as the fields in order.
        [b'[', ..] => return Err(Error::invalid("JSON", "the body must be an object")),
        _ => from_json(&bytes)?,
    };
    Ok((value, bytes))
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;
    async fn from_request(request: Request, _: &S) -> Result<Self> {
        Ok(Body(read_body(request).await?.0))
    }
}

impl<T: JsonSchema> OperationInput for Body<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        axum::Json::<T>::operation_input(context, operation);
    }
}

/// A body whose request may carry an `Idempotency-Key`.
pub struct Keyed<T>(pub T, pub Sent);

/// The request as it was sent.
pub struct Sent {
    key: Option<HeaderValue>,
    uri: Uri,
    bytes: Bytes,
}

impl Sent {
    pub fn of(head: &Parts, bytes: Bytes) -> Sent {
        Sent { key: head.headers.get(KEY_HEADER).cloned(), uri: head.uri.clone(), bytes }
    }

    pub fn key(self, caller: &AgentId) -> Result<Option<Key>> {
        let Some(key) = self.key.filter(|key| !key.is_empty()) else { return Ok(None) };
        let key = str::from_utf8(key.as_bytes()).map_err(|error| Error::invalid("Idempotency-Key", error))?;
        limits::check_chars("Idempotency-Key", key, limits::KEY_CHARS)?;
        Ok(Some(Key::new(key, caller, self.uri.path(), &self.bytes)))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Keyed<T> {
    type Rejection = Error;
    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let (key, uri) = (request.headers().get(KEY_HEADER).cloned(), request.uri().clone());
        let (value, bytes) = read_body(request).await?;
        Ok(Keyed(value, Sent { key, uri, bytes }))
    }
}

impl<T: JsonSchema> OperationInput for Keyed<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Body::<T>::operation_input(context, operation);
        let about =
            "Makes a repeat safe for 30 days: the same request gets the first reply, and another request a 409.";
        let header = schemars::json_schema!({ "type": "object", "properties": { "Idempotency-Key": { "type": "string", "maxLength": limits::KEY_CHARS, "description": about } } });
        let parameters = operation::parameters_from_schema(context, header, operation::ParamLocation::Header);
        operation::add_parameters(context, operation, parameters);
    }
}

/// For a route whose body holds nothing.
#[derive(Deserialize, JsonSchema)]
pub struct Empty {}
