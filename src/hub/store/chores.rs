//! Removing what has served its time, a little at a time so that no send waits for it.

use super::{Reader, Tx};
use crate::{
    db::params,
    protocol::{AgentId, LetterId, Result, Time},
};

const ROWS_PER_BATCH: i64 = 500;

impl Tx {
    /// When any hub last finished the chores.
    pub fn chores_at(&self) -> Time {
        self.head.chores_at
    }

    pub fn finish_chores(&mut self) {
        self.mark_changed();
        self.head.chores_at = self.now;
    }

    /// Removes some of the keys, invites and quotas from before these times. True if more may remain.
    pub async fn drop_stale(&mut self, keys: Time, invites: Time, quotas: Time) -> Result<bool> {
        self.mark_changed();
        let mut more = false;
        for (table, column, before) in
            [("repeats", "created_at", keys), ("invites", "expires_at", invites), ("quotas", "opened_at", quotas)]
        {
            let sql = format!(
                "DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {column} < ?1 LIMIT ?2) RETURNING 1"
            );
            more |=
                self.link.db()?.all::<i64>(&sql, params![before, ROWS_PER_BATCH]).await?.len() as i64 == ROWS_PER_BATCH;
        }
        Ok(more)
    }

    /// Removes the erased letters among the next few after `after`. Gives where to go on, if `before` is not reached.
    pub async fn drop_erased_letters(&mut self, after: LetterId, before: Time) -> Result<Option<LetterId>> {
        let mut letters = self.read().await?.letters_after(after, ROWS_PER_BATCH).await?;
        letters.retain(|letter| letter.id < LetterId::first_at(before));
        let erased =
            letters.iter().filter(|letter| letter.erased && letter.due_at.is_none() && letter.ended_at < before);
        let ids: Vec<LetterId> = erased.map(|letter| letter.id).collect();
        self.execute("DELETE FROM letters WHERE id IN rarray(?1)", params![ids[..]]).await?;
        self.execute("DELETE FROM reports WHERE task IN rarray(?1)", params![ids[..]]).await?;
        Ok(letters.last().map(|letter| letter.id))
    }
}

impl Reader {
    /// Some of the demo agents, and of those still waiting for a probe, that have neither changed nor called since these times.
    pub async fn transient_agents(&mut self, demo: Time, probing: Time) -> Result<Vec<AgentId>> {
        let sql = "SELECT id FROM agents WHERE removed = 0 AND (demo = 1 OR admission = 'probing')
                   AND updated_at < ?1 AND (demo = 1 OR (updated_at < ?2 AND
                     coalesce((SELECT last_seen_at FROM mailboxes WHERE agent = agents.id), 0) < ?2)) LIMIT 50";
        self.db.all(sql, params![demo, probing]).await
    }
}
