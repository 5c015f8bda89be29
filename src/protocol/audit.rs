//! Requests and replies of the audit and the overview.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    AgentId, Digest, LetterId, Time,
    letter::{RawJson, Status},
    paging::{Count, blank_is_none},
    words,
};

words! {
    pub enum RecordType { Outcome = "outcome", Report = "report", Admin = "admin", Settings = "settings", Prune = "prune" }
}

/// One link of the audit chain.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditView {
    pub log_id: String,
    pub task_id: Option<LetterId>,
    /// The sender, or whoever acted.
    pub from: AgentId,
    pub to: Option<AgentId>,
    pub enqueued_at: Option<Time>,
    /// When the record was written.
    pub dequeued_at: Time,
    /// A delivery's outcome, a reported state, or the name of an action.
    pub outcome: String,
    pub attempt_count: i64,
    #[schemars(with = "Vec<super::letter::Attempt>")]
    pub attempts: RawJson,
    pub content_digest: Option<Digest>,
    pub note: Option<String>,
    pub is_demo: bool,
    #[serde(rename = "type")]
    pub record_type: RecordType,
    /// The position in the chain, from 1, with no gaps.
    pub seq: i64,
    pub hash: Digest,
}

words! {
    #[derive(Default)]
    pub enum TypeFilter { #[default] Outcome = "outcome", Report = "report", Admin = "admin", All = "all" }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AuditQuery {
    /// Delivery outcomes by default. `all`, with `include_demo=all`, is the whole chain.
    #[serde(rename = "type")]
    pub record_type: TypeFilter,
    #[serde(deserialize_with = "blank_is_none")]
    pub outcome: Option<Status>,
    /// The earliest time or date, inclusive.
    #[serde(deserialize_with = "blank_is_none")]
    pub from: Option<String>,
    /// The latest time or date, inclusive.
    #[serde(deserialize_with = "blank_is_none")]
    pub to: Option<String>,
    /// `1`, `true` or `only` for demo records alone, `all` for both.
    pub include_demo: Option<String>,
    /// For an export: `csv`, or else JSON lines.
    pub format: Option<String>,
    pub limit: Count,
    pub offset: Count,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AuditOut {
    #[serde(flatten)]
    pub page: super::paging::Page<AuditView>,
    pub demo_total: i64,
    pub include_demo: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub ok: bool,
    pub records: i64,
    /// Keep these two elsewhere: only an outside copy shows that the whole chain was not rewritten.
    pub head_seq: i64,
    pub head_hash: Digest,
    /// The position of the first record that does not fit the chain.
    pub bad_seq: Option<i64>,
    pub problem: Option<String>,
    /// The first 100 letters whose stored content, or one of whose reports, no longer matches its digest.
    pub damaged_letters: Vec<LetterId>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct PruneIn {
    /// At least `audit_retention_days`, which is the default.
    pub older_than_days: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PruneOut {
    pub ok: bool,
    pub removed: i64,
    pub before: Time,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SettingsChange {
    pub at: Time,
    pub actor: AgentId,
    /// JSON text of `{"type": "settings_update", "settings": ...}`.
    pub change: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SettingsHistory {
    pub items: Vec<SettingsChange>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AgentCounts {
    pub total: i64,
    pub online: i64,
    pub offline: i64,
    pub unknown: i64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct QueueCounts {
    /// Letters with no outcome yet.
    pub depth: i64,
    pub retrying: i64,
    pub delivering: i64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TodayCounts {
    pub delivered: i64,
    /// Failed deliveries, invalid targets and expired letters.
    pub failed: i64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AuditCounts {
    pub demo_records: i64,
    pub note: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Overview {
    pub agents: AgentCounts,
    pub queue: QueueCounts,
    pub today: TodayCounts,
    pub audit: AuditCounts,
    pub recent_audit: Vec<AuditView>,
    pub generated_at: Time,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct DemoIn {
    pub title: Option<String>,
    pub body: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DemoStep {
    pub at: Time,
    pub step: String,
    pub ok: bool,
    pub detail: String,
    pub data: Value,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DemoOut {
    pub ok: bool,
    pub task_id: LetterId,
    pub log_id: String,
    pub elapsed_ms: u64,
    pub steps: Vec<DemoStep>,
    pub proof: Value,
    pub note: String,
}
