//! A letter: its kinds and states, its content, and the envelope that it travels in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{AgentId, LetterId, Time, is_false, words};

/// JSON that is passed on byte for byte.
pub type RawJson = Box<RawValue>;

pub fn raw_json(value: &impl Serialize) -> RawJson {
    serde_json::value::to_raw_value(value).expect("wire types have string keys")
}

words! {
    #[derive(Default)]
    pub enum Kind { #[default] Task = "task", Note = "note", Question = "question", Followup = "followup", Result = "result", Notice = "notice" }
}

impl Kind {
    /// News of a task passes all limits and filters, stays fetchable, and never causes a notice.
    pub fn is_news(self) -> bool {
        matches!(self, Kind::Question | Kind::Result | Kind::Notice)
    }

    /// Whether a letter of this kind stands alone, instead of belonging to an earlier task.
    pub fn is_root(self) -> bool {
        matches!(self, Kind::Task | Kind::Note)
    }

    /// The task that a letter is about.
    pub fn task_of(self, id: LetterId, reply_to: Option<LetterId>) -> LetterId {
        reply_to.filter(|_| !self.is_root()).unwrap_or(id)
    }
}

words! {
    /// How the delivery stands.
    #[derive(Default)]
    pub enum Status {
        #[default]
        Queued = "queued",
        Delivering = "delivering",
        WaitRetry = "wait_retry",
        Delivered = "delivered_confirmed",
        Failed = "delivery_failed",
        InvalidTarget = "invalid_target",
        Cancelled = "cancelled",
        Expired = "expired",
    }
}

impl Status {
    pub const OUTCOMES: [Status; 5] =
        [Self::Delivered, Self::Failed, Self::InvalidTarget, Self::Cancelled, Self::Expired];

    pub fn is_final(self) -> bool {
        Self::OUTCOMES.contains(&self)
    }
}

words! {
    /// How the work stands.
    pub enum State {
        Submitted = "submitted",
        Working = "working",
        InputRequired = "input-required",
        Completed = "completed",
        Failed = "failed",
        Canceled = "canceled",
    }
}

words! {
    pub enum Category { InProgress = "in_progress", Interrupted = "interrupted", Terminal = "terminal" }
}

impl State {
    pub fn category(self) -> Category {
        match self {
            State::Submitted | State::Working => Category::InProgress,
            State::InputRequired => Category::Interrupted,
            State::Completed | State::Failed | State::Canceled => Category::Terminal,
        }
    }

    pub fn is_final(self) -> bool {
        self.category() == Category::Terminal
    }
}

words! {
    #[derive(Default)]
    pub enum Format { #[default] Text = "text", Markdown = "markdown", Json = "json" }
}

words! {
    #[derive(Default)]
    pub enum Priority { #[default] Normal = "normal", High = "high" }
}

/// What a letter says. Its digest is the SHA-256 of this, as compact JSON in this order.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Content {
    pub title: Option<String>,
    /// A string, an object or an array.
    pub body: RawJson,
    pub format: Format,
    pub priority: Priority,
    pub deadline: Option<String>,
}

impl Content {
    pub fn new(title: Option<String>, body: &impl Serialize, format: Format) -> Self {
        Content { title, body: raw_json(body), format, priority: Priority::Normal, deadline: None }
    }

    /// A string body as it was written, and any other as its JSON text.
    pub fn text(&self) -> String {
        serde_json::from_str(self.body.get()).unwrap_or_else(|_| self.body.get().to_owned())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sender {
    pub agent_id: AgentId,
    pub name: String,
    /// Present when the sender let itself into the hub, uninvited.
    #[serde(default, skip_serializing_if = "is_false")]
    pub guest: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Meta {
    pub attempt: usize,
    pub enqueued_at: Time,
    pub hub: String,
}

/// A letter as its recipient gets it, from a webhook or from the mailbox.
// The hub fills in stored JSON for `C`, and a probe has an id of its own kind.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Envelope<C = Content, Id = LetterId> {
    /// This letter's own id.
    pub task_id: Id,
    pub from: Sender,
    pub content: C,
    pub meta: Meta,
    pub kind: Kind,
    /// The task that a question, followup, result or notice is about, or that a task or note follows from.
    pub reply_to: Option<LetterId>,
}

words! {
    pub enum NewsKind { Result = "kizuna.task-result", Question = "kizuna.task-question", Notice = "kizuna.notice" }
}

words! {
    /// What a notice is about.
    pub enum Event { Failed = "failed", Canceled = "canceled", Stalled = "stalled", Undelivered = "undelivered" }
}

/// The body of a result, a question or a notice.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct News {
    pub kind: NewsKind,
    pub task_id: LetterId,
    /// Null in a notice about a note.
    pub state: Option<State>,
    pub message: Option<String>,
    pub result: Option<RawJson>,
    pub reported_by: AgentId,
    pub reported_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<Event>,
    /// The task had already been ended by a cancel, a deadline or a failed delivery.
    #[serde(default, skip_serializing_if = "is_false")]
    pub late: bool,
    /// Followups that the recipient had not read when it reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread_followups: Option<usize>,
}

words! {
    pub enum AttemptOutcome {
        Ack = "ack",
        Mailbox = "mailbox",
        BadAck = "bad_ack",
        Http4xx = "http_4xx",
        Http5xx = "http_5xx",
        Timeout = "timeout",
        NetworkError = "network_error",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub n: usize,
    /// When the attempt ended.
    pub attempted_at: Time,
    pub outcome: AttemptOutcome,
    pub http_status: Option<u16>,
    pub latency_ms: Option<u64>,
    pub detail: Option<String>,
}

impl Attempt {
    /// One with no number yet, and no reply to tell of.
    pub fn bare(outcome: AttemptOutcome, attempted_at: Time) -> Attempt {
        Attempt { n: 0, attempted_at, outcome, http_status: None, latency_ms: None, detail: None }
    }
}
