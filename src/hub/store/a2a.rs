//! What the A2A adapter keeps beside the letters.

use serde::{Deserialize, Serialize};

use super::{Letter, Reader, Report, Tx, letters::SENT, listings::within};
use crate::{
    db::{Value, params, record},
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
    pub within: Option<LetterId>,
}

impl InwardFilter {
    /// For finished tasks and for open ones: when the status last changed, and the SQL from `FROM` on.
    /// The two are read apart, since only the finished ones, which are the many, lie in that order in an index.
    fn halves() -> [(&'static str, String); 2] {
        [("ended_at", "ended_at > 0"), ("coalesce(heard_at, created_at)", "ended_at = 0")].map(|(changed, half)| {
            let matching = format!(
                "FROM {SENT} WHERE kind = 'task' AND {half} AND recipient || '' = ?2 AND erased = 0
                 AND state = coalesce(?3, state) AND {changed} >= ?5 AND {}
                 AND EXISTS (SELECT 1 FROM a2a_tasks a WHERE a.id = sent.id AND context = coalesce(?4, context))",
                within(6)
            );
            (changed, matching)
        })
    }

    fn values(&self) -> Vec<Value<'_>> {
        let within = self.within.as_ref().unwrap_or(&LetterId(0));
        params![self.caller, self.agent, self.state, self.context, self.since, *within].to_vec()
    }
}

/// A place in a list of tasks: when a task's status last changed, and its id.
type Position = (Time, LetterId);

/// The ids after the first, up to the second.
type Span = (LetterId, LetterId);

impl Reader {
    /// The matching tasks that follow `after`, newest status first.
    pub async fn inward_tasks(&mut self, filter: &InwardFilter, after: Position, limit: i64) -> Result<Vec<Position>> {
        let mut tasks: Vec<Position> = Vec::new();
        for (changed, matching) in InwardFilter::halves() {
            let sql = format!(
                "SELECT {changed}, id {matching} AND {changed} <= ?7 AND ({changed} < ?7 OR id < ?8)
                 ORDER BY 1 DESC, 2 DESC LIMIT ?9"
            );
            tasks.extend(
                self.db
                    .scan::<Position>(&sql, &[&filter.values()[..], params![after.0, after.1, limit]].concat())
                    .await?,
            );
        }
        tasks.sort_unstable_by(|one, other| other.cmp(one));
        tasks.truncate(limit as usize);
        Ok(tasks)
    }

    pub async fn count_inward_tasks(&mut self, filter: &InwardFilter) -> Result<i64> {
        let mut count = 0;
        for (_, matching) in InwardFilter::halves() {
            count += self.db.scan(&format!("SELECT count(*) {matching}"), &filter.values()).await?.pop().unwrap_or(0);
        }
        Ok(count)
    }

    /// The first followup or report on a task that came after this id. Late reports are left out.
    pub async fn next_step(&mut self, task: LetterId, after: LetterId) -> Result<Option<LetterId>> {
        let sql = "SELECT id FROM reports WHERE task = ?1 AND id > ?2 AND late = 0 UNION ALL
                   SELECT id FROM letters WHERE reply_to = ?1 AND id > ?2 AND kind = 'followup' ORDER BY id LIMIT 1";
        self.db.first(sql, params![task, after]).await
    }

    /// The state that the report with this id gave, if there is one.
    pub async fn reported_state(&mut self, report: LetterId) -> Result<Option<State>> {
        self.db.first("SELECT state FROM reports WHERE id = ?1", params![report]).await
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
