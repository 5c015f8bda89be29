//! The console's sessions and login links.

use super::{Reader, Tx};
use crate::{
    db::{params, record},
    protocol::{Digest, Result, Time},
};

record! {
    pub struct Session in "sessions" {
        /// Of a session's key or a link's code. Each is digested in its own way, so neither serves as the other.
        pub id: Digest,
        /// The cookie that must come with the key.
        pub cookie: Option<Digest>,
        pub expires_at: Time,
    }
}

impl Tx {
    pub async fn add_session(&mut self, session: &Session) -> Result<()> {
        let now = self.now;
        self.execute("DELETE FROM sessions WHERE expires_at <= ?1", params![now]).await?;
        self.save(session, None).await
    }

    pub async fn end_session(&mut self, id: Digest) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE id = ?1", params![id]).await
    }
}

impl Reader {
    pub async fn session(&mut self, id: Digest, now: Time) -> Result<Option<Session>> {
        self.db.first("SELECT * FROM sessions WHERE id = ?1 AND expires_at > ?2", params![id, now]).await
    }
}
