//! What the console reads across all agents. No query here costs more as the audit grows.

use std::{cmp::Reverse, collections::BTreeSet, time::Duration};

use super::{Letter, MailRange, Reader, Stage, letters::SENT};
use crate::{
    db::params,
    protocol::{
        AgentId, LetterId, Result, Time,
        console::LetterView,
        letter::{Kind, Priority, Status},
        paging::Window,
    },
};

/// The outcomes that count as failures.
pub const FAILURES: [Status; 3] = [Status::Failed, Status::InvalidTarget, Status::Expired];

impl Reader {
    /// How many deliveries had this outcome in each of `count` periods from `from`.
    pub async fn count_by_period(
        &mut self,
        outcome: Status,
        from: Time,
        period: Duration,
        count: u32,
    ) -> Result<Vec<i64>> {
        // A record knows its position within its class, so a period's count is the difference between two of them.
        let sql = "WITH RECURSIVE edges (edge) AS (
                       SELECT CAST(?2 AS BIGINT) UNION ALL SELECT edge + ?3 FROM edges WHERE edge < ?4)
                   SELECT coalesce(
                       (SELECT nth FROM audit WHERE class = ?1 AND written_at >= edge ORDER BY written_at, seq LIMIT 1),
                       (SELECT nth + 1 FROM audit WHERE class = ?1 ORDER BY written_at DESC, seq DESC LIMIT 1), 0)
                   FROM edges ORDER BY edge";
        let (step, until) = (period.as_millis() as i64, from + period * count);
        let positions: Vec<i64> = self.db.all(sql, params![outcome, from, step, until]).await?;
        Ok(positions.windows(2).map(|pair| pair[1] - pair[0]).collect())
    }

    /// How many milliseconds each of a period's last deliveries took, shortest first.
    pub async fn delivery_times(&mut self, from: Time, until: Time, limit: i64) -> Result<Vec<i64>> {
        let sql = "SELECT written_at - coalesce(enqueued_at, written_at) FROM audit
                   WHERE class = ?1 AND written_at >= ?2 AND written_at < ?3 ORDER BY written_at DESC, seq DESC LIMIT ?4";
        let mut times: Vec<i64> = self.db.all(sql, params![Status::Delivered, from, until, limit]).await?;
        times.sort_unstable();
        Ok(times)
    }

    /// The newest letters of a view whose position is below `before`, each with that position.
    pub async fn survey(
        &mut self,
        view: LetterView,
        status: Option<Status>,
        before: i64,
        limit: i64,
    ) -> Result<Vec<(i64, LetterId)>> {
        let mut found: Vec<(i64, LetterId)> = Vec::new();
        match view {
            LetterView::Waiting => {
                let sql = "SELECT id, id FROM mail WHERE settled_at IS NULL AND priority = ?1 AND id < ?2
                           AND status = coalesce(?3, status) ORDER BY id DESC LIMIT ?4";
                for priority in [Priority::High, Priority::Normal] {
                    found.append(&mut self.db.scan(sql, params![priority, before, status, limit]).await?);
                }
            }
            LetterView::Open => {
                // `+ 0` keeps the planner from walking all letters by id.
                let sql = "SELECT id, id FROM mail WHERE stage IN ('unread', 'open', 'claimed') AND id + 0 < ?1
                           AND kind = 'task' AND ended_at = 0 ORDER BY id + 0 DESC LIMIT ?2";
                found = self.db.scan(sql, params![before, limit]).await?;
            }
            LetterView::Undelivered | LetterView::Resendable => {
                let until = self.db.first("SELECT written_at FROM audit WHERE seq = ?1", params![before]).await?;
                let sql = "SELECT seq, letter FROM audit WHERE class = ?1 AND written_at <= ?2 AND seq + 0 < ?3
                           ORDER BY written_at DESC, seq DESC LIMIT ?4";
                for outcome in FAILURES.into_iter().filter(|outcome| status.is_none_or(|status| status == *outcome)) {
                    found.append(
                        &mut self.db.scan(sql, params![outcome, until.unwrap_or(Time::MAX), before, limit]).await?,
                    );
                }
            }
            LetterView::All => {
                let sql = "SELECT id, id FROM letters WHERE id < ?1 ORDER BY id DESC LIMIT ?2";
                found = self.db.all(sql, params![before, limit]).await?;
            }
        }
        found.sort_unstable_by_key(|(position, _)| Reverse(*position));
        found.truncate(limit as usize);
        Ok(found)
    }

    /// Like `survey`, for the latest letters that wait for an agent, came to it or were sent by it.
    pub async fn survey_agent(&mut self, agent: &AgentId, before: i64) -> Result<Vec<(i64, LetterId)>> {
        let range =
            MailRange { after: LetterId(0), window: Window { limit: 10, offset: 0 }, newest_first: true, within: None };
        let (waiting, [received, sent]) = (self.mail(agent, &[Stage::New], &range).await?, self.recent(agent).await?);
        let mut ids: BTreeSet<LetterId> = [waiting, received, sent].iter().flatten().map(|letter| letter.id).collect();
        let unfinished = format!("SELECT id FROM {SENT} WHERE kind = ?2 AND ended_at = 0 ORDER BY id DESC LIMIT 10");
        for kind in [Kind::Task, Kind::Note] {
            ids.extend(self.db.all::<LetterId>(&unfinished, params![agent, kind]).await?);
        }
        Ok(ids.range(..LetterId(before)).rev().map(|id| (id.0, *id)).collect())
    }

    /// Those of these letters that are still stored, each with the summary of the task or note that it belongs to.
    pub async fn summarised(&mut self, ids: &[LetterId]) -> Result<Vec<(Letter, Option<String>)>> {
        let sql = "SELECT l.*, (SELECT summary FROM contents
                       WHERE id = CASE WHEN l.kind IN ('task', 'note') THEN l.id ELSE l.reply_to END)
                   FROM letters l WHERE l.id IN rarray(?1)";
        self.db.scan(sql, params![ids]).await
    }

    /// The questions, followups, results and notices about a task.
    pub async fn letters_about(&mut self, task: LetterId) -> Result<Vec<Letter>> {
        self.db.scan("SELECT * FROM letters WHERE reply_to = ?1 AND kind NOT IN ('task', 'note')", params![task]).await
    }
}
