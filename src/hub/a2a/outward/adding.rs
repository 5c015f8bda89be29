//! Adding an outside agent to the directory, by its card.

use a2a::AgentInterface;
use axum::extract::State;
use http::Method;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::remote::REPLY_BYTES;
use crate::{
    db::Json as Stored,
    hub::{
        Hub,
        a2a::foreign,
        http::{Admin, App, Body, Created, Json, agent_view},
        outbound::{Call, Reply},
        relay::{
            joining::{Applicant, Door, admit},
            reach,
        },
        store::{Agent, Endpoint},
    },
    protocol::{
        AgentId, Error, Result,
        agents::{AgentView, OutsideIn},
        cut,
        joining::JoinIn,
        limits,
        names::check_tags,
    },
};

/// Only what the hub uses, so that a card with a flaw elsewhere still serves.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Card {
    name: Option<String>,
    description: String,
    supported_interfaces: Vec<AgentInterface>,
    skills: Vec<Skill>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Skill {
    name: String,
    description: String,
    tags: Vec<String>,
}

/// Adds an outside agent to the directory, as its card describes it.
pub async fn add(State(hub): App, _: Admin, Body(input): Body<OutsideIn>) -> Result<Created<AgentView>> {
    let url = reach::check_url("a2a_url", input.a2a_url.trim(), false, &[])?;
    let authorization = input
        .credentials
        .filter(|given| !given.is_empty())
        .map(|given| if given.contains(' ') { given } else { format!("Bearer {given}") });
    if authorization.as_deref().is_some_and(|value| http::HeaderValue::from_str(value).is_err()) {
        return Err(Error::invalid("credentials", "cannot go into an HTTP header"));
    }
    let (card, url, endpoint) = discover(&hub, &url, authorization).await?;
    let skills = card.skills.iter().map(|skill| format!("{}: {}", skill.name, skill.description));
    let capabilities = [card.description.clone()].into_iter().chain(skills).collect::<Vec<_>>().join("\n");
    let tags =
        card.skills.iter().flat_map(|skill| &skill.tags).filter(|tag| check_tags(std::slice::from_ref(*tag)).is_ok());
    let request = JoinIn {
        name: input.name.or(card.name),
        capabilities: Some(cut(capabilities.trim(), limits::CAPABILITIES_CHARS).to_owned()),
        capability_tags: Some(tags.take(limits::TAGS).cloned().collect()),
        webhook_url: Some(url),
        ..JoinIn::default()
    };
    let added = hub.store.write(async move |tx| {
        // Its token is thrown away: only the hub acts for it.
        let agent = admit(tx, Applicant { door: Door::Create, request, by_admin: true, uninvited: None }).await?.agent;
        tx.put_agent(Agent { a2a: Some(Stored(endpoint)), ..Agent::clone(&agent) }).await
    });
    let agent = added.await?;
    hub.saw(&agent.id).await;
    let mailbox = hub.store.read().await?.mailbox(&agent.id).await?;
    Ok(Json(agent_view(&hub, &agent, &mailbox, &AgentId::ADMIN.into())))
}

/// Fetches the card at or below `url`. Gives it, with the URL and the way to call the agent.
async fn discover(hub: &Hub, url: &Url, authorization: Option<String>) -> Result<(Card, String, Endpoint)> {
    let problem = |what: String| Error::invalid("a2a_url", what);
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
    let card: Card =
        foreign::read("card", json).map_err(|error| problem(format!("its card is not an A2A 1.0 card ({error})")))?;

    let is_usable = |interface: &&AgentInterface| {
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
