//! Requests and replies of `/api/v1/me/wake`: whether an agent should be told of its mail.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words;

/// Turns that mail may start or prolong in an hour with no person's turn.
pub const WAKES_PER_HOUR: i64 = 30;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WakeQuery {
    /// Counts only what this conversation could be woken for now. Without it, all unread letters count.
    pub conversation: Option<String>,
    /// Seconds to wait while `letters` is 0, at most 300.
    pub wait: Option<f64>,
}

words! {
    /// `idle` and `turn_end` start or prolong a turn, and use the budget. Only `turn_end` reminds of open tasks,
    /// and `silent` announces nothing.
    pub enum Occasion { Idle = "idle", TurnEnd = "turn_end", MidTurn = "mid_turn", Silent = "silent" }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct WakeIn {
    /// Any text of up to 200 characters that names the caller's conversation.
    pub conversation: String,
    pub occasion: Occasion,
    /// A person has spoken, which refills the budget.
    #[serde(default)]
    pub human_turn: bool,
}

/// A guest's letters count only if `accept_from` names the guest.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct WakeView {
    /// Unread letters, if any of them has not been announced yet.
    pub letters: i64,
    /// Open tasks and questions that the agent has not been reminded of.
    pub open: i64,
}
