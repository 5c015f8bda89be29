//! The webhook queue. A lease is on a recipient, not on a letter, so its attempts run one at a time on one hub.

use super::{Letter, Reader, Store, Tx};
use crate::{
    db::{Connection, params},
    protocol::{AgentId, Result, Time},
};

impl Store {
    /// Leases up to `limit` lanes that are due, or whose lease has run out.
    pub async fn claim_lanes(&self, lease: String, now: Time, until: Time, limit: i64) -> Result<Vec<AgentId>> {
        let claim = async move |db: &mut Connection| {
            let locking = if db.is_postgres() { "FOR UPDATE SKIP LOCKED" } else { "" };
            let sql = format!(
                "WITH due AS MATERIALIZED (SELECT agent FROM lanes WHERE due_at <= ?1 ORDER BY due_at LIMIT ?2 {locking})
                 UPDATE lanes SET lease = ?3, due_at = ?4 WHERE agent IN (SELECT agent FROM due) RETURNING agent"
            );
            db.all(&sql, params![now, limit, lease, until]).await
        };
        match self.is_shared() {
            // Outside any batch, so that hubs claim side by side and wait for nobody.
            true => claim(&mut self.read().await?.db).await,
            false => self.write(async move |tx| claim(tx.link.db()?).await).await,
        }
    }
}

impl Tx {
    /// Makes a lane due now. If it is leased, its holder finds the new work by itself.
    pub fn wake_lane(&mut self, agent: &AgentId) {
        self.mark_changed();
        self.work.woken_lanes.insert(agent.clone());
    }

    pub(super) async fn flush_lanes(&mut self) -> Result<()> {
        for agent in std::mem::take(&mut self.work.woken_lanes) {
            self.schedule_lane(&agent, self.now).await?;
        }
        Ok(())
    }

    /// Makes a lane due at `at`, unless it is leased or due sooner.
    pub async fn schedule_lane(&mut self, agent: &AgentId, at: Time) -> Result<()> {
        self.mark_changed();
        self.work.effects.lanes_changed = true;
        let sql = "INSERT INTO lanes VALUES (?1, ?2, NULL)
                   ON CONFLICT (agent) DO UPDATE SET due_at = ?2 WHERE lanes.lease IS NULL AND lanes.due_at > ?2";
        self.link.db()?.execute(sql, params![agent, at]).await
    }

    /// Leases the lane of an agent that has none yet.
    pub async fn lease_new_lane(&mut self, agent: &AgentId, lease: &str, until: Time) -> Result<()> {
        self.execute("INSERT INTO lanes VALUES (?1, ?2, ?3)", params![agent, until, lease]).await
    }

    /// False if the lease has passed to someone else. This is the fence against a hub that stalled.
    pub async fn renew_lease(&mut self, agent: &AgentId, lease: &str, until: Time) -> Result<bool> {
        self.mark_changed();
        let sql = "UPDATE lanes SET due_at = ?3 WHERE agent = ?1 AND lease = ?2 RETURNING 1";
        Ok(self.link.db()?.number(sql, params![agent, lease, until]).await? == 1)
    }

    /// Gives up a lease. With no time, the lane has no more work.
    pub async fn release_lane(&mut self, agent: &AgentId, next: Option<Time>) -> Result<()> {
        self.mark_changed();
        self.work.effects.lanes_changed |= next.is_some();
        let db = self.link.db()?;
        match next {
            Some(at) => {
                db.execute("UPDATE lanes SET lease = NULL, due_at = ?2 WHERE agent = ?1", params![agent, at]).await
            }
            None => db.execute("DELETE FROM lanes WHERE agent = ?1", params![agent]).await,
        }
    }

    /// Letters whose retry falls due by `until`.
    pub async fn retries_due(&mut self, recipient: &AgentId, until: Time) -> Result<Vec<Letter>> {
        let sql = "SELECT * FROM letters WHERE recipient = ?1 AND push_at > 0 AND push_at <= ?2 ORDER BY push_at";
        self.select_letters(sql, params![recipient, until]).await
    }

    /// The first letter that is ready, by priority and then age; or else the one whose retry is nearest.
    pub async fn first_to_push(&mut self, recipient: &AgentId) -> Result<Option<Letter>> {
        let sql =
            "SELECT * FROM letters WHERE recipient = ?1 AND push_at IS NOT NULL ORDER BY push_at, priority, id LIMIT 1";
        Ok(self.select_letters(sql, params![recipient]).await?.pop())
    }
}

impl Reader {
    pub async fn next_lane_due(&mut self) -> Result<Option<Time>> {
        self.db.first("SELECT due_at FROM lanes ORDER BY due_at LIMIT 1", &[]).await
    }
}
