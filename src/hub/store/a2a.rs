//! What the A2A adapter keeps beside the letters.

use serde::{Deserialize, Serialize};

use super::{Letter, Reader, Report, Tx, letters::SENT};
use crate::{
    db::{params, record},
    protocol::{AgentId, LetterId, Result, Time, letter::State},
};

record! {
    /// A task that came in by A2A.
    pub struct InwardTask in "a2a_tasks" { pub id: LetterId, pub context: String }
}

record! {
    /// A push notification config, and how far its task's events have been sent.
    pub struct Push in "a2a_pushes" {
        /// The task's id, a space, and the config's.
        pub id: String,
        pub task: LetterId,
        /// The config as JSON. It holds the receiver's credentials.
        pub config: String,
        pub sent_through: LetterId,
        /// Failures since the last success.
        pub failures: i64,
        pub due_at: Option<Time>,
    }
}

impl Push {
    pub const HAS_NEWS: &str = "sent_through < (SELECT report FROM letters WHERE letters.id = task)";
}

record! {
    /// A task that was sent to an outside agent.
    pub struct OutwardTask in "a2a_outward" {
        pub id: LetterId,
        /// None if the agent answered with a bare message.
        pub remote_id: Option<String>,
        pub context: Option<String>,
        /// The last of the task's letters that the agent has taken, and when.
        pub sent_through: LetterId,
        pub sent_at: Time,
        /// What the agent said, until that has been reported.
        pub unreported: Option<String>,
        /// Names the status that was reported last.
        pub reported: String,
        pub due_at: Option<Time>,
    }
}

/// How to reach an outside agent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    pub uses_json_rpc: bool,
    pub tenant: Option<String>,
    /// The value of the `Authorization` header. It is never shown.
    pub authorization: Option<String>,
}

impl Tx {
    pub fn add_inward_task(&mut self, task: InwardTask) {
        self.mark_changed();
        self.work.new_inward.push(task);
    }
}

pub struct InwardFilter {
    pub caller: AgentId,
    pub agent: AgentId,
    pub context: Option<String>,
    pub state: Option<State>,
    pub since: Time,
}

/// The ids after the first, up to the second.
type Span = (LetterId, LetterId);

impl Reader {
    /// When each matching task's status last changed, and its id; newest first.
    pub async fn inward_tasks(&mut self, filter: &InwardFilter) -> Result<Vec<(Time, LetterId)>> {
        let sql = format!(
            "SELECT CASE WHEN ended_at > 0 THEN ended_at ELSE coalesce(heard_at, created_at) END, id FROM {SENT}
             WHERE kind = 'task' AND recipient || '' = ?2 AND erased = 0 AND state = coalesce(?3, state)
             AND EXISTS (SELECT 1 FROM a2a_tasks a WHERE a.id = sent.id AND context = coalesce(?4, context))"
        );
        let mut tasks: Vec<(Time, LetterId)> =
            self.db.scan(&sql, params![filter.caller, filter.agent, filter.state, filter.context]).await?;
        tasks.retain(|(changed_at, _)| *changed_at >= filter.since);
        tasks.sort_unstable_by(|one, other| other.cmp(one));
        Ok(tasks)
    }

    /// Every letter and report up to this id has been committed.
    pub async fn last_id(&mut self) -> Result<LetterId> {
        Ok(self.db.first("SELECT last_id FROM head", &[]).await?.unwrap_or_default())
    }

    pub async fn followups_in(&mut self, task: LetterId, (after, through): Span) -> Result<Vec<Letter>> {
        let sql = "SELECT * FROM letters WHERE reply_to = ?1 AND id > ?2 AND id <= ?3 AND kind = 'followup'";
        self.db.all(sql, params![task, after, through]).await
    }

    /// Leaves out late ones, which came after the task had ended.
    pub async fn task_reports_in(&mut self, task: LetterId, (after, through): Span) -> Result<Vec<Report>> {
        let sql = "SELECT * FROM reports WHERE task = ?1 AND id > ?2 AND id <= ?3 AND late = 0";
        self.db.all(sql, params![task, after, through]).await
    }

    /// Not a late one.
    pub async fn last_task_report(&mut self, task: LetterId) -> Result<Option<LetterId>> {
        self.db
            .first("SELECT id FROM reports WHERE task = ?1 AND late = 0 ORDER BY id DESC LIMIT 1", params![task])
            .await
    }

    pub async fn pushes(&mut self, task: LetterId) -> Result<Vec<Push>> {
        self.db.all("SELECT * FROM a2a_pushes WHERE task = ?1 ORDER BY id", params![task]).await
    }
}
