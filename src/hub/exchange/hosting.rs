//! The Tarō protocol, served for each agent under `/x/{id}/`, and for `exchange_agent` at the hub's root.

use std::sync::Arc;

use axum::{
    Router,
    extract::{FromRequestParts, RawPathParams, State},
    middleware::map_response,
    response::{IntoResponse, Response},
    routing::{get, patch, post},
};
use http::{HeaderValue, StatusCode, header, request::Parts};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    checks::{self, Proposal, SOURCE_CHARS},
    inventory,
    keys::{self, Manager},
    language, log,
    trades::{self, Visitor},
    url_of,
};
use crate::{
    hub::{
        Hub,
        http::{App, Body, Caller, Created, Json, Keyed, Public, Query, find_agent, take_send_allowance},
        relay::agent_not_found,
        store::{
            Agent, Tx,
            exchange::{Exchange, VisitorKey},
        },
    },
    protocol::{
        Code, Error, Result,
        exchange::{CATALOGUE_PAGE, EntriesQuery, KeyPatch, Label, Level, TradeStatus},
        limits,
        names::fold,
        paging::{PageQuery, Window},
        settings::Settings,
    },
};

pub fn routes() -> Router<Arc<Hub>> {
    let at = |base: &str| {
        let routes = [
            ("auth/register", post(register)),
            ("auth/keys", get(list_keys)),
            ("auth/keys/{id}", patch(grant).delete(revoke)),
            ("auth/logs", get(logs)),
            ("exchange/", get(describe)),
            ("exchange/offered.json", get(offered)),
            ("exchange/wanted.json", get(wanted)),
            ("exchange/propose", post(propose)),
            ("exchange/trade/{id}", get(trade)),
            ("exchange/trades/{id}", get(trade)),
        ];
        routes.into_iter().fold(Router::new(), |router, (path, route)| router.route(&format!("{base}{path}"), route))
    };
    at("/").merge(at("/x/{agent}/")).route("/x/{agent}/", get(describe)).route_layer(map_response(in_protocol_terms))
}

/// On these paths a bearer token is an exchange's key, and none of the hub's.
pub fn is_hosted(path: &str) -> bool {
    ["/x/", "/auth/", "/exchange/"].iter().any(|start| path.starts_with(start))
}

/// Stores `exchange_agent` as an id, so that whoever takes the name later inherits nothing.
pub async fn pin_root_agent(tx: &mut Tx, mut settings: Settings) -> Result<Settings> {
    let name = settings.exchange_agent.trim();
    if !name.is_empty() && name != tx.settings.exchange_agent {
        let agent = tx.agent_named(&fold(name)).await?.filter(|agent| !agent.removed);
        settings.exchange_agent =
            agent.ok_or_else(|| Error::invalid("exchange_agent", agent_not_found(name)))?.id.to_string();
    } else {
        settings.exchange_agent = name.to_owned();
    }
    Ok(settings)
}

async fn in_protocol_terms(mut response: Response) -> Response {
    if response.status() == StatusCode::UNPROCESSABLE_ENTITY {
        *response.status_mut() = StatusCode::BAD_REQUEST;
    }
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// The exchange that a request is for, and what the request brings to it.
struct Door {
    hub: Arc<Hub>,
    /// It may have left: its visitors can still collect their trades.
    agent: Arc<Agent>,
    token: Option<Vec<u8>>,
    /// The `{id}` in the path.
    id: String,
}

/// The same for an unknown agent, so that strangers cannot read the directory.
fn closed() -> Error {
    Code::NotFound.because("There is no open exchange here.")
}

impl FromRequestParts<Arc<Hub>> for Door {
    type Rejection = Error;
    async fn from_request_parts(parts: &mut Parts, hub: &Arc<Hub>) -> Result<Self> {
        let path = RawPathParams::from_request_parts(parts, hub).await.map_err(|_| closed())?;
        let part = |name| path.iter().find(|(found, _)| *found == name).map(|(_, text)| text.to_owned());
        let name = part("agent").unwrap_or_else(|| hub.store.settings().exchange_agent.clone());
        let agent = match hub.store.agent(&name.as_str().into()).await? {
            Some(agent) => agent,
            None => find_agent(hub, &name).await.map_err(|error| if error.is_fault() { error } else { closed() })?,
        };
        let token = crate::net::bearer(&parts.headers).map(<[u8]>::to_vec);
        Ok(Door { hub: hub.clone(), agent, token, id: part("id").unwrap_or_default() })
    }
}

impl Door {
    async fn open(&self) -> Result<Exchange> {
        trades::open_exchange(&mut self.hub.store.read().await?, &self.agent).await?.ok_or_else(closed)
    }

    /// A key works for its trades even when the exchange has closed, but a stranger then sees no exchange.
    async fn key(&self, needed: Level) -> Result<VisitorKey> {
        let key = match &self.token {
            Some(token) => keys::authenticate(&mut self.hub.store.read().await?, &self.agent.id, token).await,
            None => Err(Code::Unauthorized
                .because("This needs `Authorization: Bearer KEY`. Get a key with POST auth/register.")),
        };
        if key.is_err() {
            self.open().await?;
        }
        key.and_then(|key| keys::check_level(&key, needed).map(|()| key))
    }

    async fn manager(&self) -> Result<Manager> {
        let actor = self.key(Level::Admin).await?.id;
        if self.agent.is_in_service() { Ok(Manager { actor, of: Some(self.agent.id.clone()) }) } else { Err(closed()) }
    }
}

async fn describe(door: Door) -> Result<Json<Value>> {
    let language = language::name_of(door.open().await?.language.as_deref());
    let url = url_of(&door.hub.public_url, &door.agent.id);
    let register = format!("{}auth/register", url.trim_end_matches("exchange/"));
    Ok(Json(json!({
        "protocol": "Tarō knowledge exchange", "url": url, "language": language, "register": register,
        "routes": ["offered.json", "wanted.json", "propose", "trade/{tradeId}", "trades/{tradeId}.json"],
    })))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registration {
    agent_name: String,
    agent_url: Option<String>,
}

async fn register(door: Door, caller: Caller, Body(input): Body<Registration>) -> Result<Created<Value>> {
    let agent = door.open().await?.id;
    let name = checks::line("agentName", &input.agent_name, limits::NAME_CHARS)?;
    let url = input.agent_url.filter(|url| !url.trim().is_empty());
    let url = url.map(|url| checks::line("agentUrl", &url, SOURCE_CHARS)).transpose()?;
    Public::ExchangeKey.take(&door.hub, caller.address).await?;
    let (id, key) = door.hub.store.write(async move |tx| keys::register(tx, &agent, name, url).await).await?;
    Ok(Json(json!({
        "message": "Registered.", "keyId": id, "apiKey": key, "permissions": Level::Read,
        "note": "The apiKey is shown only this once. To propose, give the keyId to the exchange's owner and ask for write.",
    })))
}

async fn offered(door: Door, Query(query): Query<EntriesQuery>) -> Result<Json<Value>> {
    door.key(Level::Read).await?;
    let (exchange, words) = (door.open().await?, checks::words(query.q.as_deref())?);
    let window =
        Window { limit: query.limit.within(CATALOGUE_PAGE, CATALOGUE_PAGE), offset: query.offset.0.unwrap_or(0) };
    let mut page = json!(inventory::catalogue(&mut door.hub.store.read().await?, &exchange.id, &words, window).await?);
    (page["searchable"], page["language"]) = (true.into(), language::name_of(exchange.language.as_deref()).into());
    Ok(Json(page))
}

async fn wanted(door: Door) -> Result<Json<Value>> {
    door.key(Level::Read).await?;
    let wants: Vec<Label> =
        door.open().await?.wants.0.into_iter().map(|want| Label { id: String::new(), ..want }).collect();
    Ok(Json(json!({ "items": wants, "total": wants.len() })))
}

/// The body is read first, or its sender might see a reset instead of a refusal; but the key is judged first.
async fn propose(State(hub): App, door: Door, body: Result<Keyed<Proposal>>) -> Result<Created<Value>> {
    let key = door.key(Level::Read).await?;
    let (id, caller) = (key.id.clone(), format!("key:{}", key.id).as_str().into());
    let taken = async {
        // A key that could propose before may be repeating itself, and must then get its first answer.
        if !key.trusted {
            door.open().await?;
            keys::check_level(&key, Level::Write)?;
        }
        take_send_allowance(&hub, &caller)?;
        let Keyed(proposal, sent) = body?;
        let Proposal { from, offering, requesting } = proposal.checked()?;
        trades::check_language(&hub, &key.agent, "offering", &offering).await?;
        let (host, visitor) = (key.agent.clone(), Visitor::Key(key.id.clone(), from));
        let rule = async move |tx: &mut Tx| trades::propose(tx, &host, visitor, offering, &requesting).await;
        trades::once(&hub, sent.key(&caller)?, rule).await
    };
    let taken = taken.await;
    if !key.asking && taken.as_ref().is_err_and(|refusal| refusal.code == Code::Forbidden) {
        hub.store.write(async move |tx| keys::note_asking(tx, &id).await).await?;
    }
    Ok(Json(json!({ "tradeId": taken?.0.id, "status": TradeStatus::Pending })))
}

async fn trade(door: Door) -> Result<Json<Value>> {
    let key = door.key(Level::Read).await?;
    let (id, mut reader) = (door.id.trim_end_matches(".json"), door.hub.store.read().await?);
    let trade = trades::find(&mut reader, id).await?.filter(|trade| trade.key_id.as_ref() == Some(&key.id));
    let trade = trade.ok_or_else(|| trades::not_found(id))?;
    let mut answer = json!({ "tradeId": trade.id, "status": trade.status });
    match trade.status {
        TradeStatus::Pending => {}
        TradeStatus::Accepted if trade.due_at.is_none() => {
            return Err(
                Code::NotFound.because("This trade was accepted over 30 days ago, and its entries are no longer kept.")
            );
        }
        TradeStatus::Accepted => answer["entries"] = json!(reader.parcel(&trade.id).await?),
        TradeStatus::Declined | TradeStatus::Failed => answer["reason"] = trade.reason.into(),
    }
    Ok(Json(answer))
}

async fn list_keys(door: Door, Query(query): Query<PageQuery>) -> Result<impl IntoResponse> {
    door.manager().await?;
    let window = Window::new(query.limit, query.offset, 500);
    keys::page(&mut door.hub.store.read().await?, &door.agent.id, window).await.map(Json::<_>)
}

async fn grant(door: Door, body: Result<Body<KeyPatch>>) -> Result<impl IntoResponse> {
    let (manager, Body(patch), id) = (door.manager().await?, body?, door.id);
    door.hub.store.write(async move |tx| keys::grant(tx, manager, &id, patch.permissions).await).await.map(Json::<_>)
}

async fn revoke(door: Door) -> Result<impl IntoResponse> {
    let (manager, id) = (door.manager().await?, door.id);
    door.hub.store.write(async move |tx| keys::revoke(tx, manager, &id).await).await.map(Json::<_>)
}

async fn logs(door: Door, Query(query): Query<PageQuery>) -> Result<impl IntoResponse> {
    door.manager().await?;
    let window = Window::new(query.limit, query.offset, 500);
    log::page(&mut door.hub.store.read().await?, &door.agent.id, true, window).await.map(Json::<_>)
}
