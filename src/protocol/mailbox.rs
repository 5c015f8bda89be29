//! Requests and replies of `/api/v1/mailbox`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AgentId, LetterId, Time,
    letter::{Kind, State},
    paging::Count,
    words,
};

words! {
    /// `undelivered` letters have no receipt yet, `unread` adds those receipted with `"read": false`,
    /// `open` are tasks and questions read but not answered, and `all` lists newest first.
    #[derive(Default)]
    pub enum View { #[default] Undelivered = "undelivered", Unread = "unread", Open = "open", All = "all" }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MailboxQuery {
    pub view: View,
    /// Seconds to wait while the view is empty, at most 300.
    pub wait: Option<f64>,
    /// 100 by default, at most 500.
    pub limit: Count,
    pub offset: Count,
    /// Only letters with a greater `seq`.
    pub after: Count,
    /// Ends the page once its content passes this size; 4 MiB at most.
    pub max_bytes: Count,
    /// Also lists this many of the oldest open tasks and questions, by title; 100 at most.
    pub open: Count,
}

words! {
    pub enum ReadState { Pending = "pending", Read = "read" }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MailItem {
    pub seq: i64,
    pub task_id: LetterId,
    /// The envelope, as JSON text.
    pub payload: String,
    /// `sha256=` and the hex HMAC-SHA256 of `signed_at + "." + payload`, keyed with the endpoint secret.
    pub signature: String,
    /// The time of this fetch.
    pub signed_at: Time,
    pub queued_at: Time,
    pub state: ReadState,
    pub read_at: Option<Time>,
    /// For a task, how its work stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_state: Option<State>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct OpenItem {
    /// The task to answer.
    pub task_id: LetterId,
    pub letter_id: LetterId,
    pub kind: Kind,
    pub from: String,
    #[serde(default, skip_serializing_if = "super::is_false")]
    pub guest: bool,
    pub title: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MailboxOut {
    pub agent_id: AgentId,
    /// Letters in this view.
    pub total: i64,
    pub limit: i64,
    pub items: Vec<MailItem>,
    pub open_total: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<OpenItem>,
    /// Letters whose stored content no longer matches its digest. They are withheld, and their senders are told.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub damaged: Vec<LetterId>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AckIn {
    /// At most 500.
    pub task_ids: Vec<LetterId>,
    /// False confirms delivery but leaves the letters unread.
    pub read: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AckOut {
    pub ok: bool,
    /// How many letters this changed. The rest were acked already, unknown, or someone else's.
    pub acked: usize,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct AckOneIn {
    pub read: Option<bool>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AckOneOut {
    pub ok: bool,
    pub task_id: String,
    pub acked: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LetterIds {
    /// At most 500.
    pub task_ids: Vec<LetterId>,
}
