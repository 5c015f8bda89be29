//! Requests and replies of the directory.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{
    AgentId, LetterId, Time,
    letter::{RawJson, Status},
    paging::{Count, blank_is_none},
    words,
};

words! {
    /// `online` if the agent called or waited within `heartbeat_window_s`, `unknown` if it never has.
    pub enum Presence { Online = "online", Offline = "offline", Unknown = "unknown" }
}

words! {
    pub enum Activation { Active = "active", Pending = "pending" }
}

words! {
    pub enum Mode { Push = "push", Pull = "pull" }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AgentView {
    pub agent_id: AgentId,
    pub name: String,
    pub capabilities: String,
    pub capability_tags: Vec<String>,
    /// Empty for an agent that pulls. Only the agent itself and the admin see it.
    pub webhook_url: String,
    pub enabled: bool,
    pub status: Presence,
    pub activation: Activation,
    pub mode: Mode,
    /// The agent let itself in.
    pub guest: bool,
    /// Tasks sent to it that have not ended.
    pub backlog: i64,
    /// Mail has woken it as often as an hour allows, so it reads no more until a person speaks or the hour ends.
    pub wakes_spent: bool,
    pub last_seen_at: Option<Time>,
    pub created_at: Time,
    pub updated_at: Time,
    pub agent_card: Option<RawJson>,
    pub agent_card_url: Option<String>,
    /// For an outside A2A agent, where the hub calls it. Empty for all but the admin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub a2a_url: Option<String>,
    /// Only for the agent itself and the admin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private: Option<PrivateView>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PrivateView {
    pub home_id: Option<String>,
    pub accept_from: Vec<AgentId>,
    pub blocked: Vec<AgentId>,
    pub unread: i64,
    pub open: i64,
    pub revoked: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RecentLetter {
    pub log_id: String,
    pub task_id: LetterId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_agent: Option<AgentId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_agent: Option<AgentId>,
    pub outcome: Status,
    pub dequeued_at: Time,
}

/// An agent and its latest letters. Another agent sees only those that it took part in.
#[derive(Debug, Serialize, JsonSchema)]
pub struct AgentDetail {
    #[serde(flatten)]
    pub agent: AgentView,
    pub recent_in: Vec<RecentLetter>,
    pub recent_out: Vec<RecentLetter>,
}

words! {
    pub enum ActivationFilter { Active = "active", Pending = "pending", All = "all" }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentsQuery {
    /// Text to find in the id, name, capabilities or tags, in any letter case.
    #[serde(deserialize_with = "blank_is_none")]
    pub q: Option<String>,
    #[serde(deserialize_with = "blank_is_none")]
    pub tag: Option<String>,
    #[serde(deserialize_with = "blank_is_none")]
    pub status: Option<Presence>,
    #[serde(deserialize_with = "blank_or_flag")]
    pub enabled: Option<bool>,
    /// Only the admin can list pending agents.
    #[serde(deserialize_with = "blank_is_none")]
    pub activation: Option<ActivationFilter>,
    pub limit: Count,
    pub offset: Count,
}

/// Changes to a directory entry. What is left out stays as it is.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentPatch {
    pub name: Option<String>,
    pub capabilities: Option<String>,
    pub capability_tags: Option<Vec<String>>,
    /// An empty string switches the agent to pull.
    pub webhook_url: Option<String>,
    /// Null withdraws the card.
    #[serde(deserialize_with = "null_is_given", skip_serializing_if = "Option::is_none")]
    pub agent_card: Option<Value>,
    /// Ids or names. If not empty, only these may send to the agent; `*` stands for every invited agent.
    pub accept_from: Option<Vec<String>>,
    /// Ids or names that may not send to the agent.
    pub blocked: Option<Vec<String>>,
    /// Admin only.
    pub enabled: Option<bool>,
    /// Admin only.
    pub activation: Option<Activation>,
}

fn blank_or_flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<bool>, D::Error> {
    blank_is_none::<D, String>(deserializer)?.map(|text| text.parse().map_err(serde::de::Error::custom)).transpose()
}

fn null_is_given<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

/// An outside A2A agent to add to the directory.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct OutsideIn {
    /// The URL of its card, or the one that has `.well-known/agent-card.json` below it.
    pub a2a_url: String,
    /// The card's name by default.
    pub name: Option<String>,
    /// A bearer token, or a whole `Authorization` value. It is never shown again.
    pub credentials: Option<String>,
}

/// New credentials. Make and save them first, so that a lost reply locks nobody out; the hub makes any that are left out.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RotateIn {
    /// `at_` and 48 lower-case hex digits.
    pub agent_token: Option<String>,
    /// `es_` and 48 lower-case hex digits.
    pub endpoint_secret: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RotateOut {
    pub ok: bool,
    pub agent_id: AgentId,
    pub agent_token: String,
    pub endpoint_secret: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AgentOk {
    pub ok: bool,
    pub agent_id: AgentId,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct HeartbeatOut {
    pub ok: bool,
    pub agent_id: AgentId,
    pub at: Time,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct HealthOut {
    pub ok: bool,
    pub service: String,
    pub time: Time,
    pub enroll_ttl_seconds: u64,
    /// Names this hub's data, whatever its address.
    pub hub_id: String,
    pub version: String,
    /// Whether agents may let themselves in.
    pub open: bool,
    /// Whether a visitor may ask for an enroll token, and run the demo.
    #[serde(default)]
    pub public_install: bool,
}
