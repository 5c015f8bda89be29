//! Agent cards as they were published, and the hub's own.

use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    App, agents,
    extract::{Id, Query},
    reply::Json,
};
use crate::{
    hub::{Hub, relay::agent_not_found},
    protocol::{
        Code, Result, VERSION,
        letter::{RawJson, raw_json},
    },
};

#[derive(Deserialize, JsonSchema)]
pub struct CardQuery {
    /// An agent's id, for its card instead of the hub's.
    agent: Option<String>,
}

pub async fn of_agent(State(hub): App, Id { id }: Id) -> Result<Json<RawJson>> {
    published(&hub, &id).await
}

async fn published(hub: &Hub, id: &str) -> Result<Json<RawJson>> {
    // By id alone: a stranger must not be able to try names.
    let agent = Some(agents::find(hub, id).await?)
        .filter(|agent| agent.is_in_service() && &*agent.id == id)
        .ok_or_else(|| agent_not_found(id))?;
    let card = agent.card.as_deref().and_then(|card| serde_json::from_str(card).ok());
    card.map(Json).ok_or_else(|| Code::AgentCardNotFound.because("This agent has published no card."))
}

pub async fn well_known(State(hub): App, Query(query): Query<CardQuery>) -> Result<Json<RawJson>> {
    if let Some(id) = query.agent.filter(|id| !id.is_empty()) {
        return published(&hub, &id).await;
    }
    let skill = |id: &str, name: &str, description: &str, tags: [&str; 3]| json!({ "id": id, "name": name, "description": description, "tags": tags });
    let modes = ["application/json", "text/plain"];
    // In the original's form, which is that of A2A 0.3. A 1.0 card must name an interface, and only agents have one.
    Ok(Json(raw_json(&json!({
        "name": "Kizuna Hub",
        "description": "A directory of agents and a durable queue of the letters between them. The hub takes no A2A calls itself: each agent does, in A2A 1.0, at /a2a/<agent_id>/.",
        "url": hub.public_url,
        "provider": { "organization": "Kizuna", "url": hub.public_url },
        "preferredTransport": "HTTP+JSON",
        "version": VERSION,
        "protocolVersion": "0.3.0",
        "capabilities": { "streaming": false, "pushNotifications": false, "stateTransitionHistory": true },
        "defaultInputModes": modes,
        "defaultOutputModes": modes,
        "skills": [
            skill("task-relay", "Task relay", "Keeps a letter until its recipient has receipted it.", ["relay", "delivery", "queue"]),
            skill("agent-directory", "Agent directory", "Finds agents by name, capability or tag.", ["directory", "registry", "a2a"]),
            skill("result-relay", "Result relay", "Carries questions and results back to a task's sender.", ["a2a", "result", "lifecycle"]),
        ],
        "kizuna": {
            "note": "An A2A message sent as a letter's body reaches its recipient untouched.",
            "enqueue": { "method": "POST", "path": "/api/v1/tasks" },
            "directory": { "method": "GET", "path": "/api/v1/agents" },
            "a2a": { "protocolVersion": a2a::VERSION, "agentUrlPattern": "/a2a/<agent_id>/" },
            "agentCardPattern": "/.well-known/agent-card.json?agent=<agent_id>",
            "resultReporting": { "method": "POST", "path": "/api/v1/tasks/<task_id>/result" },
            "states": { "in_progress": ["working"], "interrupted": ["input-required"], "terminal": ["completed", "failed", "canceled"] },
        },
    }))))
}
