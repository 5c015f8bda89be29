//! Trades, and the content that each holds while it needs it.

use crate::{
    db::{Json, params, record},
    hub::store::{Reader, Tx},
    protocol::{
        AgentId, Result, Time,
        exchange::{Entry, Label, TradeStatus},
        paging::Window,
    },
};

record! {
    /// Between two agents of this hub, one row serves both.
    pub struct Trade in "exchange_trades" {
        /// Sorts by time.
        pub id: String,
        /// None for a party outside this hub.
        pub host: Option<AgentId>,
        pub visitor: Option<AgentId>,
        /// An outside visitor's.
        pub key_id: Option<String>,
        /// An outside host's, or what an outside visitor claims as its own.
        pub url: Option<String>,
        /// The outside host's id for the trade. None until it has taken the proposal.
        pub remote_id: Option<String>,
        pub status: TradeStatus,
        /// Polls in a row that the outside host has refused.
        pub refusals: i64,
        pub created_at: Time,
        pub settled_at: Option<Time>,
        /// When to poll or to expire it; once it is accepted, when to erase its parcel.
        pub due_at: Option<Time>,
        pub reason: Option<String>,
        /// What the visitor gives, and what it gets.
        pub offering: Json<Vec<Label>>,
        pub requesting: Json<Vec<Label>>,
    }
}

record! {
    /// A pending trade's offering, or the entries that an outside visitor may collect.
    pub struct Parcel in "exchange_parcels" { pub id: String, pub entries: Json<Vec<Entry>> }
}

impl Tx {
    /// Erases what an outside visitor could collect from the accepted trades that have this id, or this key.
    pub async fn drop_parcels(&mut self, host: &AgentId, trade_or_key: &str) -> Result<()> {
        let kept = "host = ?1 AND status = 'accepted' AND due_at IS NOT NULL AND (id = ?2 OR key_id = ?2)";
        let sql = format!("DELETE FROM exchange_parcels WHERE id IN (SELECT id FROM exchange_trades WHERE {kept})");
        self.execute(&sql, params![host, trade_or_key]).await?;
        self.execute(&format!("UPDATE exchange_trades SET due_at = NULL WHERE {kept}"), params![host, trade_or_key])
            .await
    }
}

impl Reader {
    /// Accepted trades whose entries can still be collected.
    pub async fn count_parcels(&mut self, host: &AgentId) -> Result<i64> {
        let sql = "SELECT count(*) FROM exchange_trades WHERE host = ?1 AND status = 'accepted' AND due_at IS NOT NULL";
        self.db.number(sql, params![host]).await
    }

    /// A page of the agent's trades on either side, newest first, and how many there are.
    pub async fn trades(
        &mut self,
        agent: &AgentId,
        status: Option<TradeStatus>,
        window: Window,
    ) -> Result<(Vec<Trade>, i64)> {
        let statuses = status.as_ref().map_or(<TradeStatus as strum::VariantArray>::VARIANTS, std::slice::from_ref);
        let ids = "SELECT id FROM exchange_trades WHERE host = ?1 AND status IN rarray(?2)
                   UNION ALL SELECT id FROM exchange_trades WHERE visitor = ?1 AND status IN rarray(?2)";
        let total =
            self.db.scan(&format!("SELECT count(*) FROM ({ids}) AS mine"), params![agent, statuses]).await?.pop();
        let sql = format!(
            "SELECT * FROM exchange_trades WHERE id IN (SELECT id FROM ({ids}) AS mine ORDER BY id DESC LIMIT ?3 OFFSET ?4)
             ORDER BY id DESC"
        );
        Ok((self.db.scan(&sql, params![agent, statuses, window.limit, window.offset]).await?, total.unwrap_or(0)))
    }

    pub async fn pending_at(&mut self, host: &AgentId) -> Result<Vec<Trade>> {
        self.db.all("SELECT * FROM exchange_trades WHERE host = ?1 AND status = 'pending'", params![host]).await
    }

    pub async fn count_pending_at(&mut self, host: &AgentId) -> Result<i64> {
        self.db
            .number("SELECT count(*) FROM exchange_trades WHERE host = ?1 AND status = 'pending'", params![host])
            .await
    }

    pub async fn pending_from(&mut self, visitor: &AgentId) -> Result<Vec<Trade>> {
        self.db.all("SELECT * FROM exchange_trades WHERE visitor = ?1 AND status = 'pending'", params![visitor]).await
    }

    pub async fn pending_from_key(&mut self, host: &AgentId, key_id: &str) -> Result<Vec<Trade>> {
        let sql = "SELECT * FROM exchange_trades WHERE host = ?1 AND status = 'pending' AND key_id = ?2";
        self.db.all(sql, params![host, key_id]).await
    }

    /// The entries that a trade holds.
    pub async fn parcel(&mut self, trade: &str) -> Result<Vec<Entry>> {
        Ok(self.row::<Parcel>(trade).await?.map(|parcel| parcel.entries.0).unwrap_or_default())
    }
}
