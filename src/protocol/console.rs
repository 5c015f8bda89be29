//! Requests and replies of the routes that the console adds to the admin's API.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AgentId, LetterId, Time,
    letter::{Attempt, Kind, Priority, State, Status},
    paging::{Count, blank_is_none},
    tasks::{ReportView, TaskView},
    words,
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LinkOut {
    /// Logs one browser in. Its code is in the fragment, which no server or proxy is sent.
    pub link: String,
    pub expires_at: Time,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct HubOut {
    pub hub_id: String,
    pub version: String,
    pub public_url: String,
    /// `SQLite` or `PostgreSQL`.
    pub store: String,
    pub self_register: bool,
    pub public_install: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ChangesQuery {
    /// The `version` that the caller has seen.
    pub after: Option<i64>,
    /// Seconds to wait for another, at most 300.
    pub wait: Option<f64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ChangesOut {
    /// Grows with every commit, by any hub on this database.
    pub version: i64,
    pub time: Time,
}

words! {
    #[derive(Default)]
    pub enum Span { Hour = "hour", #[default] Day = "day", Week = "week", Month = "month" }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ActivityQuery {
    pub span: Span,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Period {
    pub from: Time,
    pub delivered: i64,
    /// Failed deliveries, invalid targets and expired letters.
    pub failed: i64,
    /// From accepting a letter to its receipt, over the period's last 100 deliveries.
    pub median_ms: Option<i64>,
    pub p95_ms: Option<i64>,
}

/// Delivery outcomes over time, oldest first. The last period is still running.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Activity {
    pub period_s: u64,
    pub periods: Vec<Period>,
}

words! {
    /// `waiting` has no outcome yet, `open` is a delivered task that has not ended, `undelivered` was given up on,
    /// `resendable` is what of that ended within a week and can still be sent again, and `all` is every task and note.
    #[derive(Default)]
    pub enum LetterView { Waiting = "waiting", Open = "open", Undelivered = "undelivered", Resendable = "resendable", #[default] All = "all" }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LettersQuery {
    pub view: LetterView,
    #[serde(deserialize_with = "blank_is_none")]
    pub status: Option<Status>,
    /// Text to find in the id, the summary, or either party's id or name, in any letter case.
    #[serde(deserialize_with = "blank_is_none")]
    pub q: Option<String>,
    /// In place of a view: the latest few tasks and notes from or to the agent with this id.
    #[serde(deserialize_with = "blank_is_none")]
    pub agent: Option<AgentId>,
    /// The `next` of the page before.
    pub before: Count,
    pub limit: Count,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedLetter {
    pub task_id: LetterId,
    pub kind: Kind,
    /// The summary of the task or note that it belongs to. Null once erased.
    pub summary: Option<String>,
    pub from: AgentId,
    pub from_name: String,
    pub to: AgentId,
    pub to_name: String,
    pub priority: Priority,
    pub status: Status,
    pub state: Option<State>,
    pub attempt_count: usize,
    pub last_attempt: Option<Attempt>,
    pub retry_at: Option<Time>,
    pub retried_as: Option<LetterId>,
    pub created_at: Time,
}

/// Newest first. One request looks through at most 2,000 letters, so a search can give a short page with a `next`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Letters {
    pub items: Vec<ListedLetter>,
    pub next: Option<i64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct WrittenLetter {
    #[serde(flatten)]
    pub view: TaskView,
    /// The body, as text. Null for a result or a question, whose words are in their report; once erased; and if damaged.
    pub text: Option<String>,
    pub erased: bool,
    pub guest: bool,
    pub retried_as: Option<LetterId>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct WrittenReport {
    #[serde(flatten)]
    pub view: ReportView,
    /// The result's JSON text, in place of `result`, so that no reader rounds its numbers.
    pub text: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    Letter(Box<WrittenLetter>),
    Report(WrittenReport),
}

/// A task or a note, and all that followed, oldest first. A page ends at 4 MiB; `offset` gets the rest.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Conversation {
    pub task: WrittenLetter,
    pub turns: Vec<Turn>,
    pub total: usize,
    pub retry_ladder_s: Vec<u32>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConversationQuery {
    /// Turns to skip.
    pub offset: Count,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NamesQuery {
    /// At most 200 agent ids, separated by commas.
    pub ids: String,
}
