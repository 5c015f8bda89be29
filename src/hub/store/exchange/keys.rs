//! Keys: those that visitors hold to an exchange here, and those that agents here hold to other hosts.

use crate::{
    db::{params, record},
    hub::store::Reader,
    protocol::{AgentId, Digest, LetterId, Result, exchange::Level, paging::Window},
};

record! {
    pub struct VisitorKey in "exchange_keys" {
        pub id: String,
        pub agent: AgentId,
        pub serial: LetterId,
        /// Of the whole key.
        pub digest: Digest,
        pub level: Level,
        pub revoked: bool,
        /// It tried to propose while it could only read.
        pub asking: bool,
        /// It was granted more than `read` at some time, so it may have trades.
        pub trusted: bool,
        pub name: String,
        pub url: Option<String>,
    }
}

record! {
    /// An agent's key to another host.
    pub struct Pass in "exchange_passes" {
        /// The digest of the agent's id and the host's URL.
        pub id: String,
        pub agent: AgentId,
        pub key_id: String,
        /// It has to be sent, so it cannot be stored hashed. It is never shown.
        pub secret: String,
    }
}

impl Reader {
    /// Those that ask for `write` first, then the newest.
    pub async fn visitor_keys(&mut self, agent: &AgentId, window: Window) -> Result<Vec<VisitorKey>> {
        let sql = "SELECT * FROM exchange_keys WHERE agent = ?1 ORDER BY asking DESC, serial DESC LIMIT ?2 OFFSET ?3";
        self.db.all(sql, params![agent, window.limit, window.offset]).await
    }

    /// All of them, and those that ask for `write`.
    pub async fn count_visitor_keys(&mut self, agent: &AgentId) -> Result<(i64, i64)> {
        let sql = "SELECT count(*), count(CASE WHEN asking = 1 THEN 1 END) FROM exchange_keys WHERE agent = ?1";
        Ok(self.db.first(sql, params![agent]).await?.unwrap_or_default())
    }

    /// The oldest key that has nothing to lose.
    pub async fn spare_visitor_key(&mut self, agent: &AgentId) -> Result<Option<String>> {
        let sql =
            "SELECT id FROM exchange_keys WHERE agent = ?1 AND (trusted = 0 OR revoked = 1) ORDER BY serial LIMIT 1";
        self.db.first(sql, params![agent]).await
    }
}
