//! Invites, homes and the public quotas.

use super::{Home, Invite, Reader, Tx};
use crate::{
    db::params,
    protocol::{AgentId, Digest, Result, Time, paging::Window, time::MINUTE},
};

impl Tx {
    pub async fn put_invite(&mut self, invite: &Invite, before: Option<&Invite>) -> Result<()> {
        self.save(invite, before).await
    }

    pub async fn put_home(&mut self, home: &Home, before: Option<&Home>) -> Result<()> {
        self.save(home, before).await
    }

    /// Counts one use in the minute that the first use opened. Gives the uses so far, and when that was.
    pub async fn use_quota(&mut self, id: &str) -> Result<(i64, Time)> {
        let now = self.now;
        self.execute("DELETE FROM quotas WHERE id = ?1 AND opened_at <= ?2", params![id, now - MINUTE]).await?;
        let sql = "INSERT INTO quotas VALUES (?1, ?2, 1) ON CONFLICT (id) DO UPDATE SET used = quotas.used + 1 RETURNING used, opened_at";
        Ok(self.link.db()?.first(sql, params![id, now]).await?.unwrap_or((1, now)))
    }
}

impl Reader {
    pub async fn invite_with_token(&mut self, token: Digest) -> Result<Option<Invite>> {
        self.db.first("SELECT * FROM invites WHERE token = ?1", params![token]).await
    }

    pub async fn invite(&mut self, id: &str) -> Result<Option<Invite>> {
        self.db.first("SELECT * FROM invites WHERE id = ?1", params![id]).await
    }

    /// The admin's invites and enroll tokens that can still be used, newest first, and their number.
    pub async fn usable_invites(&mut self, now: Time, window: Window) -> Result<(Vec<Invite>, i64)> {
        let usable = "FROM invites WHERE guest = 0 AND uses_left > 0 AND expires_at > ?1";
        let page = format!("SELECT * {usable} ORDER BY created_at DESC, id LIMIT ?2 OFFSET ?3");
        let total = self.db.number(&format!("SELECT count(*) {usable}"), params![now]).await?;
        Ok((self.db.scan(&page, params![now, window.limit, window.offset]).await?, total))
    }

    pub async fn home_with_token(&mut self, token: Digest) -> Result<Option<Home>> {
        self.db.first("SELECT * FROM homes WHERE token = ?1", params![token]).await
    }

    pub async fn home(&mut self, id: &str) -> Result<Option<Home>> {
        self.db.first("SELECT * FROM homes WHERE id = ?1", params![id]).await
    }

    /// Homes, newest first, each with how many agents it has; and their number.
    pub async fn homes(&mut self, window: Window) -> Result<(Vec<(Home, i64)>, i64)> {
        let page = "SELECT h.*, (SELECT count(*) FROM agents WHERE home = h.id AND removed = 0) FROM homes h
                    ORDER BY created_at DESC, id LIMIT ?1 OFFSET ?2";
        let total = self.db.number("SELECT count(*) FROM homes", &[]).await?;
        Ok((self.db.scan(page, params![window.limit, window.offset]).await?, total))
    }

    pub async fn agents_of_home(&mut self, home: &str) -> Result<Vec<AgentId>> {
        self.db.all("SELECT id FROM agents WHERE home = ?1 AND removed = 0", params![home]).await
    }
}
