//! Requests and replies of `/api/v1/tasks`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AgentId, Digest, Error, LetterId, Result, Time,
    agents::Presence,
    is_false,
    letter::{Attempt, Category, Content, Format, Kind, Priority, RawJson, State, Status},
    limits,
    paging::{Count, blank_is_none},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ContentIn {
    /// A string, an object or an array. With the other fields, at most 524,288 bytes as JSON.
    pub body: RawJson,
    #[schemars(length(max = 500))]
    pub title: Option<String>,
    pub format: Option<Format>,
    pub priority: Option<Priority>,
    /// An RFC 3339 time, or a span such as `30m`. The task fails if it has not ended by then.
    pub deadline: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SendIn {
    /// An id, a name, `tag:NAME`, or `all` for a note. Only a followup may leave it out.
    pub to: Option<String>,
    /// Whom the admin sends as. An agent's is ignored.
    pub from: Option<String>,
    pub content: ContentIn,
    /// The caller's own open task makes this a followup. Any other task is linked to the new one.
    pub reply_to: Option<LetterId>,
    /// Only informs: no answer is expected, and a tag reaches every agent that has it.
    pub note: Option<bool>,
    /// The task that the caller is working on. A chain deeper than 16 is refused.
    pub parent: Option<LetterId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Addressed {
    /// The id of this recipient's letter.
    pub task_id: LetterId,
    pub agent_id: AgentId,
    pub name: String,
    pub status: Presence,
}

/// The letter is synced to disk.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SendOut {
    /// The letter's id; the first one's, for a note to several agents.
    pub task_id: LetterId,
    pub status: Status,
    pub enqueued_at: Time,
    pub kind: Kind,
    pub reply_to: Option<LetterId>,
    /// Null for a note.
    pub state: Option<State>,
    pub recipients: Vec<Addressed>,
    /// Questions that this followup has answered, although the caller had not acked them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread_questions: Vec<LetterId>,
}

/// A letter, with its delivery and, for a task, its work.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskView {
    pub task_id: LetterId,
    pub kind: Kind,
    pub from: AgentId,
    pub to: AgentId,
    pub from_name: String,
    pub to_name: String,
    pub to_status: Presence,
    pub title: Option<String>,
    /// The title, or else the start of the body. Null once erased.
    pub summary: Option<String>,
    /// Given until the delivery has an outcome.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Content>,
    pub format: Option<Format>,
    pub priority: Priority,
    pub deadline: Option<String>,
    pub status: Status,
    /// Whether the delivery has its outcome.
    pub finalized: bool,
    pub attempt_count: usize,
    pub attempts: Vec<Attempt>,
    pub next_action_at: Option<Time>,
    pub created_at: Time,
    pub enqueued_at: Time,
    pub dequeued_at: Option<Time>,
    pub log_id: Option<String>,
    pub read_at: Option<Time>,
    pub reply_to: Option<LetterId>,
    /// Null for a letter that is not a task.
    pub state: Option<State>,
    /// The latest report. Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<ReportView>,
    /// A wait ended early because a task or a question has come for the caller.
    #[serde(default, skip_serializing_if = "is_false")]
    pub mail_arrived: bool,
    /// On a retry: whether an earlier attempt may have reached the recipient.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub may_have_arrived: Option<bool>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WaitQuery {
    /// Seconds to wait, at most 300.
    pub wait: Option<f64>,
    /// Also stop waiting when a task or question, sent after what is waited for, lies unread for the caller.
    pub or_mail: bool,
    /// Go on waiting while a task is interrupted by a question.
    pub until_end: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TasksQuery {
    #[serde(deserialize_with = "blank_is_none")]
    pub status: Option<Status>,
    #[serde(deserialize_with = "blank_is_none")]
    pub from: Option<AgentId>,
    #[serde(deserialize_with = "blank_is_none")]
    pub to: Option<AgentId>,
    pub limit: Count,
    pub offset: Count,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SentTask {
    pub task_id: LetterId,
    pub to: AgentId,
    pub to_name: String,
    pub summary: Option<String>,
    pub status: Status,
    pub state: State,
    pub created_at: Time,
    /// The latest report, if the task is interrupted or has ended.
    pub report: Option<ReportView>,
}

/// The caller's own tasks.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SentOut {
    /// The oldest 100.
    pub unfinished: Vec<SentTask>,
    pub unfinished_total: i64,
    /// The last ten, newest first.
    pub finished: Vec<SentTask>,
    pub mail_arrived: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReportIn {
    pub state: State,
    /// At most 262,144 bytes.
    pub message: Option<String>,
    /// Any JSON, at most 262,144 bytes.
    pub result: Option<RawJson>,
    /// Records the report, but sends the task's sender no result letter.
    pub suppress_reply: Option<bool>,
}

impl ReportIn {
    pub fn failed(message: String) -> ReportIn {
        ReportIn { state: State::Failed, message: Some(message), result: None, suppress_reply: None }
    }

    /// Checks all that can be without the task.
    pub fn check(&self) -> Result<()> {
        if self.state == State::Submitted {
            return Err(Error::invalid("state", "must be working, input-required, completed, failed or canceled"));
        }
        limits::check_bytes("message", self.message.as_deref().unwrap_or_default(), limits::REPORT_BYTES)?;
        self.result.iter().try_for_each(|result| {
            limits::check_bytes("result", result.get(), limits::REPORT_BYTES)?;
            limits::check_depth("result", result)
        })
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Relayed {
    pub task_id: LetterId,
    pub to: AgentId,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReportOut {
    pub ok: bool,
    pub task_id: LetterId,
    pub state: State,
    pub category: Category,
    pub recorded_at: Time,
    /// The letter that tells the sender.
    pub relayed: Option<Relayed>,
    /// The task had already ended another way. The report is kept and passed on.
    pub late: bool,
    pub unread_followups: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReportView {
    pub state: State,
    pub category: Category,
    pub message: Option<String>,
    pub result: Option<RawJson>,
    pub content_digest: Digest,
    /// The recipient, `admin`, or `hub` for an ending that nobody reported.
    pub reported_by: AgentId,
    /// The letter that told the sender.
    pub relayed_to: Option<LetterId>,
    pub reported_at: Time,
    pub late: bool,
    pub unread_followups: usize,
    /// The message and result were removed, 30 days after the task was last touched.
    pub erased: bool,
    /// In a task's `report`: the letter in `relayed_to` is the caller's, and it has not read it.
    #[serde(default, skip_serializing_if = "is_false")]
    pub unread: bool,
    /// In a task's `report`: its words are a guest's.
    #[serde(default, skip_serializing_if = "is_false")]
    pub guest: bool,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReportsQuery {
    /// Reports to skip.
    pub offset: Count,
    /// Leaves out results, and cuts each message to 200 characters.
    pub brief: bool,
}

/// A task's reports, oldest first. A page ends at 4 MiB; `offset` gets the rest.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReportsOut {
    pub task_id: LetterId,
    pub items: Vec<ReportView>,
    pub total: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CancelOut {
    pub ok: bool,
    pub task_id: LetterId,
    /// The delivery's outcome, which stays `delivered_confirmed` if the task had arrived.
    pub outcome: Status,
    pub state: Option<State>,
}
