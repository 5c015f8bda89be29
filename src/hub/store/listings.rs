//! Lists of letters: a mailbox, an agent's own tasks, and the queue.

use std::cmp::Reverse;

use strum::VariantArray;

use super::{Agent, Letter, Reader, Stage, letters::SENT};
use crate::{
    db::{Field, params},
    protocol::{
        AgentId, LetterId, Result,
        letter::{Kind, Priority, State, Status},
        paging::Window,
    },
};

pub struct MailRange {
    pub after: LetterId,
    pub window: Window,
    pub newest_first: bool,
    pub within: Option<LetterId>,
}

/// `Letter::is_within`, for the task in this parameter, which is zero for none.
pub(super) fn within(parameter: u8) -> String {
    format!(
        "(?{parameter} IN (CAST(0 AS BIGINT), id, parent) OR (reply_to = ?{parameter} AND kind NOT IN ('task', 'note')))"
    )
}

/// Letters with no outcome yet.
pub struct QueueFilter {
    /// Only letters from or to this agent.
    pub party: Option<AgentId>,
    pub status: Option<Status>,
    pub from: Option<AgentId>,
    pub to: Option<AgentId>,
    pub within: Option<LetterId>,
}

impl Reader {
    pub async fn mail(&mut self, recipient: &AgentId, stages: &[Stage], range: &MailRange) -> Result<Vec<Letter>> {
        let order = if range.newest_first { "DESC" } else { "ASC" };
        let sql = format!(
            "SELECT * FROM mail WHERE recipient = ?1 AND stage = ?2 AND id > ?3 AND {} ORDER BY id {order} LIMIT ?4",
            within(5)
        );
        // Each stage is in order in the index, so they are read apart and merged.
        let Window { limit, offset } = range.window;
        let mut letters: Vec<Letter> = Vec::new();
        for stage in stages {
            letters.extend(
                self.db
                    .all(&sql, params![recipient, stage, range.after, limit + offset, range.within.unwrap_or_default()])
                    .await?,
            );
        }
        letters.sort_by_key(|letter| if range.newest_first { -letter.id.0 } else { letter.id.0 });
        letters.dedup_by_key(|letter| letter.id);
        Ok(letters.into_iter().skip(offset as usize).take(limit as usize).collect())
    }

    /// How many of an agent's letters lie at each stage. The mailbox's running totals spare most of the counting.
    pub(super) async fn count_mail(
        &mut self,
        recipient: &AgentId,
        stages: &[Stage],
        task: Option<LetterId>,
    ) -> Result<Vec<i64>> {
        let (mut mailbox, mut counts) = (self.mailbox(recipient).await?, Vec::new());
        for stage in stages {
            counts.push(match mailbox.count(*stage) {
                Some(count) if task.is_none() || *count == 0 => *count,
                _ => {
                    let sql =
                        format!("SELECT count(*) FROM mail WHERE recipient = ?1 AND stage = ?2 AND {}", within(3));
                    self.db.scan(&sql, params![recipient, stage, task.unwrap_or_default()]).await?.pop().unwrap_or(0)
                }
            });
        }
        Ok(counts)
    }

    /// Those of an agent's letters that need nothing more from any of its readers.
    pub async fn settled(&mut self, recipient: &AgentId, ids: &[LetterId]) -> Result<Vec<LetterId>> {
        let letters: Vec<Letter> = self.db.all("SELECT * FROM letters WHERE id IN rarray(?1)", params![ids]).await?;
        let is_settled = |letter: &&Letter| {
            letter.recipient == *recipient && matches!(letter.stage, Stage::Claimed | Stage::Done | Stage::Gone)
        };
        Ok(letters.iter().filter(is_settled).map(|letter| letter.id).collect())
    }

    /// How many unread letters after `after` the agent trusts, as `Agent::trusts` has it, and the newest of them.
    pub async fn trusted_unread(&mut self, agent: &Agent, after: LetterId) -> Result<(i64, LetterId)> {
        let sql = "SELECT count(*), coalesce(max(id), 0) FROM mail WHERE recipient = ?1 AND stage IN ('new', 'unread') AND id > ?2
                   AND (guest = 0 OR sender = ?1 OR sender IN rarray(?3))";
        Ok(self.db.first(sql, params![agent.id, after, agent.accept_from.0[..]]).await?.unwrap_or_default())
    }

    /// Trusted letters that wait for the agent's answer, and that it has not been reminded of.
    pub async fn unreminded(&mut self, agent: &Agent) -> Result<Vec<LetterId>> {
        let sql = "SELECT * FROM mail WHERE recipient = ?1 AND stage = 'open' AND reminded = 0 LIMIT 500";
        let letters: Vec<Letter> = self.db.all(sql, params![agent.id]).await?;
        let waits = |letter: &&Letter| agent.trusts(letter) && letter.state != Some(State::InputRequired);
        Ok(letters.iter().filter(waits).map(|letter| letter.id).collect())
    }

    /// Whether a task or a question newer than `after` lies unread.
    pub async fn has_request_after(
        &mut self,
        recipient: &AgentId,
        after: LetterId,
        task: Option<LetterId>,
    ) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM mail WHERE recipient = ?1 AND stage IN ('new', 'unread') AND id > ?2
             AND kind IN ('task', 'question') AND {} LIMIT 1",
            within(3)
        );
        Ok(self.db.number(&sql, params![recipient, after, task.unwrap_or_default()]).await? == 1)
    }

    /// A sender's oldest unfinished tasks.
    pub async fn unfinished(&mut self, sender: &AgentId, task: Option<LetterId>, limit: i64) -> Result<Vec<Letter>> {
        let sql =
            format!("SELECT * FROM {SENT} WHERE kind = 'task' AND ended_at = 0 AND {} ORDER BY id LIMIT ?2", within(3));
        self.db.all(&sql, params![sender, limit, task.unwrap_or_default()]).await
    }

    pub async fn count_unfinished(&mut self, sender: &AgentId, task: Option<LetterId>) -> Result<i64> {
        let sql = format!("SELECT count(*) FROM {SENT} WHERE kind = 'task' AND ended_at = 0 AND {}", within(2));
        self.db.number(&sql, params![sender, task.unwrap_or_default()]).await
    }

    /// The ten letters of one kind that ended last, of those that a sender sent; newest first.
    pub async fn finished(&mut self, sender: &AgentId, kind: Kind, task: Option<LetterId>) -> Result<Vec<Letter>> {
        let sql = format!(
            "SELECT * FROM {SENT} WHERE kind = ?2 AND ended_at > ?4 AND {} ORDER BY ended_at DESC, id DESC LIMIT 10",
            within(3)
        );
        // What was sent from a task cannot have ended before that task began.
        let task = task.unwrap_or_default();
        self.db.all(&sql, params![sender, kind, task, task.day()]).await
    }

    /// The latest ten letters with an outcome that came to an agent, and the latest ten that it sent.
    pub async fn recent(&mut self, agent: &AgentId) -> Result<[Vec<Letter>; 2]> {
        let range =
            MailRange { after: LetterId(0), window: Window { limit: 40, offset: 0 }, newest_first: true, within: None };
        let received =
            self.mail(agent, &[Stage::Unread, Stage::Open, Stage::Claimed, Stage::Done, Stage::Gone], &range).await?;
        let working = format!("SELECT * FROM {SENT} WHERE kind = 'task' AND ended_at = 0 ORDER BY id DESC LIMIT 100");
        let mut sent: Vec<Letter> = self.db.all(&working, params![agent]).await?;
        for kind in Kind::VARIANTS {
            sent.extend(self.finished(agent, *kind, None).await?);
        }
        Ok([received, sent].map(|mut letters| {
            letters.retain(|letter| letter.audit_seq.is_some());
            letters.sort_by_key(|letter| Reverse(letter.audit_seq));
            letters.truncate(10);
            letters
        }))
    }

    /// A page of the queue, high priority first and then newest, and how many letters match.
    pub async fn queue(&mut self, filter: &QueueFilter, window: Window) -> Result<(Vec<Letter>, i64)> {
        // An agent's letters are found through its own two indexes, not by going through everyone's.
        let source = match filter.party {
            Some(_) => format!(
                "(SELECT * FROM mail WHERE recipient = ?1 AND stage = 'new' UNION ALL SELECT * FROM {SENT}
                  WHERE recipient <> ?1 AND ended_at = 0 AND kind IN ('task', 'note', 'question', 'followup', 'result')) AS own"
            ),
            None => "mail".to_owned(),
        };
        let mut matching = format!("FROM {source} WHERE settled_at IS NULL");
        let mut values: Vec<_> = filter.party.iter().map(Field::to_value).collect();
        for (condition, value) in [
            ("status = ?", filter.status.as_ref().map(Field::to_value)),
            ("coalesce(alias, sender) = ?", filter.from.as_ref().map(Field::to_value)),
            ("recipient = ? AND stage = 'new'", filter.to.as_ref().map(Field::to_value)),
        ] {
            if let Some(value) = value {
                values.push(value);
                matching += &format!(" AND {}", condition.replace('?', &format!("?{}", values.len())));
            }
        }
        if let Some(task) = &filter.within {
            values.push(task.to_value());
            matching += &format!(" AND {}", within(values.len() as u8));
        }
        let total = match values.is_empty() {
            true => self.head().await?.undelivered,
            false => self.db.scan(&format!("SELECT count(*) {matching}"), &values).await?.pop().unwrap_or(0),
        };
        let sql = format!(
            "SELECT id {matching} AND priority = ?{} ORDER BY id DESC LIMIT ?{}",
            values.len() + 1,
            values.len() + 2
        );
        let mut ids: Vec<LetterId> = Vec::new();
        for priority in [Priority::High, Priority::Normal] {
            let wanted = window.offset + window.limit - ids.len() as i64;
            ids.extend(self.db.scan::<LetterId>(&sql, &[&values[..], params![priority, wanted]].concat()).await?);
        }
        let page = ids.get(window.offset as usize..).unwrap_or_default();
        let sql = "SELECT * FROM letters WHERE id IN rarray(?1) ORDER BY priority, id DESC";
        Ok((self.db.all(sql, params![page]).await?, total))
    }
}
