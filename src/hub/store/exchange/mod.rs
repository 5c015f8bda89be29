//! What the knowledge exchange keeps: each agent's exchange, its log, and the rest in the files beside this.

mod entries;
mod keys;
mod trades;

pub use entries::{About, EntryText, Holding};
pub use keys::{Pass, VisitorKey};
pub use trades::{Parcel, Trade};

use super::{Reader, Tx};
use crate::{
    db::{Json, Record, params, record, word_fields},
    protocol::{
        AgentId, LetterId, Result, Time,
        exchange::{Label, Level, TradeStatus},
        paging::Window,
    },
};

word_fields!(Level, TradeStatus);

const ROWS_PER_BATCH: i64 = 500;

record! {
    #[derive(Default)]
    pub struct Exchange in "exchanges" {
        pub id: AgentId,
        /// Entries in the inventory, and those of them that are on offer.
        pub entries: i64,
        pub offered: i64,
        /// The agent has left, and its inventory is gone.
        pub emptied: bool,
        /// An ISO 639-3 code.
        pub language: Option<String>,
        pub wants: Json<Vec<Label>>,
    }
}

impl Exchange {
    pub fn is_open(&self) -> bool {
        self.offered > 0 || !self.wants.0.is_empty()
    }
}

record! {
    pub struct LogLine in "exchange_log" {
        pub id: LetterId,
        pub agent: AgentId,
        pub event: String,
        pub actor: String,
        pub detail: String,
    }
}

impl Tx {
    /// Writes a row whose key is called `id`, whether or not it is there already.
    pub async fn put_row<T: Record>(&mut self, row: &T) -> Result<()> {
        let sql = format!("SELECT * FROM {} WHERE id = ?1", T::TABLE);
        let before: Option<T> = self.read().await?.db.first(&sql, &row.values()[..1]).await?;
        self.save(row, before.as_ref()).await
    }

    /// Deletes some of the rows that `condition` picks. Gives their keys, which are fewer than a batch once none is left.
    async fn delete_some<T: Record, Id: crate::db::FromRow>(
        &mut self,
        condition: &str,
        value: &impl crate::db::Field,
    ) -> Result<Vec<Id>> {
        self.mark_changed();
        let table = T::TABLE;
        let sql =
            format!("DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {condition} LIMIT ?2) RETURNING id");
        self.read().await?.db.all(&sql, params![value, ROWS_PER_BATCH]).await
    }

    /// Each of these three removes one batch, and is true if it found any.
    pub async fn drop_exchange_log(&mut self, before: Time) -> Result<bool> {
        Ok(!self.delete_some::<LogLine, LetterId>("id < ?1", &LetterId::first_at(before)).await?.is_empty())
    }

    /// The agent's entries, and its keys to other hosts.
    pub async fn drop_inventory(&mut self, agent: &AgentId) -> Result<bool> {
        let entries = self.delete_some::<Holding, LetterId>("agent = ?1", agent).await?;
        self.execute("DELETE FROM exchange_texts WHERE id IN rarray(?1)", params![entries[..]]).await?;
        Ok(!self.delete_some::<Pass, String>("agent = ?1", agent).await?.is_empty() || !entries.is_empty())
    }

    /// The agent's visitors' keys, and its trades with anyone outside this hub.
    pub async fn drop_outside_trades(&mut self, agent: &AgentId) -> Result<bool> {
        let mut trades = self.delete_some::<Trade, String>("host = ?1 AND visitor IS NULL", agent).await?;
        trades.extend(self.delete_some::<Trade, String>("visitor = ?1 AND host IS NULL", agent).await?);
        self.execute("DELETE FROM exchange_parcels WHERE id IN rarray(?1)", params![trades[..]]).await?;
        Ok(!self.delete_some::<VisitorKey, String>("agent = ?1", agent).await?.is_empty() || !trades.is_empty())
    }
}

impl Reader {
    /// An empty one for an agent that has never used it.
    pub async fn exchange(&mut self, agent: &AgentId) -> Result<Exchange> {
        Ok(self.row(agent).await?.unwrap_or_else(|| Exchange { id: agent.clone(), ..Exchange::default() }))
    }

    /// Those of the agents that are still here, by id.
    pub async fn exchanges(&mut self, window: Window) -> Result<(Vec<Exchange>, i64)> {
        let present = "FROM exchanges e WHERE (SELECT removed FROM agents WHERE id = e.id) = 0";
        let total = self.db.scan(&format!("SELECT count(*) {present}"), &[]).await?.pop().unwrap_or(0);
        let sql = format!("SELECT * {present} ORDER BY id LIMIT ?1 OFFSET ?2");
        Ok((self.db.scan(&sql, params![window.limit, window.offset]).await?, total))
    }

    /// The open ones but `visitor`'s, by id, each with its agent's name and whether that is a guest.
    pub async fn open_exchanges(
        &mut self,
        visitor: &AgentId,
        window: Window,
    ) -> Result<(Vec<(Exchange, String, bool)>, i64)> {
        let open = "FROM exchanges e JOIN agents a ON a.id = e.id WHERE e.id <> ?1 AND (offered > 0 OR wants <> '[]')
                    AND removed = 0 AND enabled = 1 AND revoked = 0 AND admission = 'active'";
        let total = self.db.scan(&format!("SELECT count(*) {open}"), params![visitor]).await?.pop().unwrap_or(0);
        let sql = format!("SELECT e.*, name, guest {open} ORDER BY e.id LIMIT ?2 OFFSET ?3");
        Ok((self.db.scan(&sql, params![visitor, window.limit, window.offset]).await?, total))
    }

    /// An exchange whose agent has left, and that is not emptied yet or was left before this time.
    pub async fn abandoned_exchange(&mut self, before: Time) -> Result<Option<Exchange>> {
        let sql = "SELECT * FROM exchanges e WHERE
                   (SELECT 1 FROM agents WHERE id = e.id AND removed = 1 AND (e.emptied = 0 OR updated_at < ?1)) = 1 LIMIT 1";
        self.db.first(sql, params![before]).await
    }

    /// Newest first.
    pub async fn exchange_log(
        &mut self,
        agent: &AgentId,
        only_of_keys: bool,
        window: Window,
    ) -> Result<(Vec<LogLine>, i64)> {
        let of_keys = " AND (instr(event, 'key.') = 1 OR instr(detail, '] from taro_') > 0)";
        let lines = format!("FROM exchange_log WHERE agent = ?1{}", if only_of_keys { of_keys } else { "" });
        let total = self.db.scan(&format!("SELECT count(*) {lines}"), params![agent]).await?.pop();
        let sql = &format!("SELECT * {lines} ORDER BY id DESC LIMIT ?2 OFFSET ?3");
        Ok((self.db.scan(sql, params![agent, window.limit, window.offset]).await?, total.unwrap_or(0)))
    }
}
