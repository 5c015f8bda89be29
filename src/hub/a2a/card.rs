//! An agent's A2A 1.0 card, made from its directory entry and whatever card it has published.

use a2a::{A2AError, AgentProvider, AgentSkill, Message};
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode, header};
use serde_json::{Value, json};

use super::{fault::Outcome, foreign};
use crate::{
    hub::{
        Hub,
        http::{Caller, Role, find_agent},
        store::Agent,
    },
    protocol::{Code, Digest, Result, VERSION, to_json},
    server::json_response,
};

const USUAL_MODES: [&str; 2] = ["text/plain", "application/json"];

pub async fn serve(hub: &Hub, caller: &Caller, id: &str, headers: &HeaderMap) -> Result<Response> {
    let found = find_agent(hub, id).await;
    let is_public = found.as_ref().is_ok_and(|agent| agent.card.is_some() && &*agent.id == id && agent.is_in_service());
    // A stranger does not even learn whether the agent exists.
    if !is_public && matches!(caller.role, Role::Anonymous) {
        return Err(
            Code::Unauthorized.because("Only a card that its agent has published is public. Send an agent's token.")
        );
    }
    let card = to_json(&card(hub, &*found?));
    let tag = format!("\"{}\"", &Digest::of(&card).to_string()[..32]);
    let is_known = headers
        .get(header::IF_NONE_MATCH)
        .and_then(|known| known.to_str().ok())
        .is_some_and(|known| known.contains(&tag));
    let caching = [
        (header::CACHE_CONTROL, format!("{}, max-age=300", if is_public { "public" } else { "private" })),
        (header::ETAG, tag),
    ];
    Ok((caching, if is_known { StatusCode::NOT_MODIFIED.into_response() } else { json_response(200, card) })
        .into_response())
}

fn published(agent: &Agent) -> Value {
    agent.card.as_deref().and_then(|card| serde_json::from_str(card).ok()).unwrap_or_default()
}

fn modes(published: &Value, member: &str) -> Option<Vec<String>> {
    serde_json::from_value(published[member].clone()).ok().filter(|modes: &Vec<String>| !modes.is_empty())
}

/// A published card may be in 0.3's form, or in none, so only what is valid is taken from it.
fn card(hub: &Hub, agent: &Agent) -> Value {
    let published = published(agent);
    let text = |member: &str| published[member].as_str().filter(|text| !text.trim().is_empty());
    let description = text("description")
        .or(Some(&*agent.capabilities).filter(|text| !text.trim().is_empty()))
        .unwrap_or("An agent on a Kizuna hub.");
    let skill =
        |given: &Value| foreign::read::<AgentSkill>("skill", given.clone()).ok().filter(|skill| !skill.tags.is_empty());
    let mut skills: Vec<Value> = published["skills"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(skill)
        .map(|skill| json!(AgentSkill { security_requirements: None, ..skill }))
        .collect();
    if skills.is_empty() {
        let tags = if agent.tags.0.is_empty() { json!(["general"]) } else { json!(agent.tags.0) };
        skills.push(json!({ "id": "general", "name": agent.name, "description": description, "tags": tags }));
    }
    let interface = |binding| json!({ "url": format!("{}/a2a/{}/", hub.public_url, agent.id), "protocolBinding": binding, "protocolVersion": a2a::VERSION });
    let modes_or_usual = |member| modes(&published, member).map_or(json!(USUAL_MODES), Value::from);
    let mut card = json!({
        "name": text("name").unwrap_or(&agent.name),
        "description": description,
        "version": text("version").unwrap_or(VERSION),
        "supportedInterfaces": [interface(a2a::TRANSPORT_PROTOCOL_JSONRPC), interface(a2a::TRANSPORT_PROTOCOL_HTTP_JSON)],
        "capabilities": { "streaming": true, "pushNotifications": true, "extendedAgentCard": false },
        "securitySchemes": { "bearer": { "httpAuthSecurityScheme": { "scheme": "Bearer" } } },
        "securityRequirements": [{ "schemes": { "bearer": { "list": [] } } }],
        "defaultInputModes": modes_or_usual("defaultInputModes"),
        "defaultOutputModes": modes_or_usual("defaultOutputModes"),
        "skills": skills,
    });
    if let Ok(provider) = foreign::read::<AgentProvider>("provider", published["provider"].clone()) {
        card["provider"] = json!(provider);
    }
    for (member, url) in ["documentationUrl", "iconUrl"].into_iter().filter_map(|member| Some((member, text(member)?)))
    {
        card[member] = url.into();
    }
    card
}

/// The hub carries any part, so a media type is refused only by an agent that has published which it takes.
pub fn check_input_modes(agent: &Agent, message: &Message) -> Outcome<()> {
    let mut types = message.parts.iter().filter_map(|part| part.media_type.as_deref()?.split(';').next()).peekable();
    let published = if types.peek().is_some() { published(agent) } else { Value::Null };
    let Some(mut taken) = modes(&published, "defaultInputModes") else { return Ok(()) };
    taken.extend(
        published["skills"].as_array().into_iter().flatten().filter_map(|skill| modes(skill, "inputModes")).flatten(),
    );
    // Cards often say `text` for `text/*`.
    let covers = |mode: &String, kind: &str| {
        mode == "*/*"
            || [kind, kind.split('/').next().unwrap_or_default()]
                .iter()
                .any(|own| own.trim().eq_ignore_ascii_case(mode.trim_end_matches("/*")))
    };
    match types.all(|kind| taken.iter().any(|mode| covers(mode, kind))) {
        true => Ok(()),
        false => Err(A2AError::new(
            a2a::error_code::CONTENT_TYPE_NOT_SUPPORTED,
            format!("this agent takes only {}", taken.join(", ")),
        )
        .into()),
    }
}
