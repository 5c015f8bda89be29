//! Inventories. A search reads only the narrow rows, so all else about an entry is kept apart.

use serde::{Deserialize, Serialize};

use crate::{
    db::{Field, Json, Value, params, record},
    hub::store::Reader,
    protocol::{AgentId, LetterId, Result, exchange::Translation, paging::Window},
};

record! {
    /// An entry in one agent's inventory.
    pub struct Holding in "exchange_entries" {
        /// Also says when it was added.
        pub id: LetterId,
        pub agent: AgentId,
        pub offered: bool,
        /// The topic and the tags: folded, one a line. A translation's come first, between a blank line and a tab.
        pub search: String,
        /// The id that the content gives it.
        pub entry: String,
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct About {
    pub topic: String,
    pub tags: Vec<String>,
    /// None for the agent's own, since its hub's URL can change.
    pub source: Option<String>,
    pub created: String,
    pub confidence: f64,
    pub bytes: i64,
    pub trade_id: Option<String>,
    pub received_from: Option<String>,
    pub translated: bool,
}

record! {
    pub struct EntryText in "exchange_texts" {
        /// The holding's.
        pub id: LetterId,
        pub about: Json<About>,
        pub content: String,
        pub translation: Option<Json<Translation>>,
    }
}

impl Reader {
    pub async fn holding(&mut self, agent: &AgentId, entry: &str) -> Result<Option<(Holding, EntryText)>> {
        let sql = "SELECT e.*, t.* FROM exchange_entries e JOIN exchange_texts t ON t.id = e.id WHERE agent = ?1 AND entry = ?2";
        self.db.first(sql, params![agent, entry]).await
    }

    /// Which of these entries the agent has.
    pub async fn held_among(&mut self, agent: &AgentId, entries: &[&str]) -> Result<Vec<String>> {
        let sql = "SELECT entry FROM exchange_entries WHERE agent = ?1 AND entry IN rarray(?2)";
        self.db.scan(sql, params![agent, entries]).await
    }

    /// Newest first, without their content.
    pub async fn holdings(&mut self, ids: &[LetterId]) -> Result<Vec<(Holding, Json<About>)>> {
        let sql = "SELECT e.*, t.about FROM exchange_entries e JOIN exchange_texts t ON t.id = e.id
                   WHERE e.id IN rarray(?1) ORDER BY e.id DESC";
        self.db.scan(sql, params![ids]).await
    }

    /// A page of the entries that have all of the folded `words`, newest first, and how many there are.
    pub async fn search_entries(
        &mut self,
        agent: &AgentId,
        only_offered: bool,
        words: &[String],
        window: Window,
    ) -> Result<(Vec<(Holding, Json<About>)>, i64)> {
        let has_word = |number| {
            let has = format!(" AND instr(search, ?{number}) > 0");
            // A catalogue is public, and a translation is not.
            let in_original =
                format!(" AND (search >= ' ' OR instr(substr(search, instr(search, '\t')), ?{number}) > 0)");
            if only_offered { has + &in_original } else { has }
        };
        let conditions: String = (4..words.len() + 4).map(has_word).collect();
        let matching = format!("FROM exchange_entries WHERE agent = ?1 AND offered >= ?2{conditions}");
        let values = |third: i64| -> Vec<Value> {
            let first = [agent.to_value(), only_offered.to_value(), Value::Int(third)];
            first.into_iter().chain(words.iter().map(Field::to_value)).collect()
        };
        let end = window.offset.saturating_add(window.limit);
        let ids: Vec<LetterId> =
            self.db.scan(&format!("SELECT id {matching} ORDER BY id DESC LIMIT ?3"), &values(end)).await?;
        let total = match ids.last().filter(|_| ids.len() as i64 == end) {
            None => ids.len() as i64,
            Some(_) if words.is_empty() => {
                self.exchange(agent).await.map(|counts| if only_offered { counts.offered } else { counts.entries })?
            }
            // The count goes on from where the page ended, so the two together make one pass.
            Some(last) => {
                let rest =
                    self.db.scan(&format!("SELECT count(*) {matching} AND id < ?3"), &values(last.0)).await?.pop();
                end + rest.unwrap_or(0)
            }
        };
        Ok((self.holdings(ids.get(window.offset as usize..).unwrap_or_default()).await?, total))
    }

    /// The `search` text of the next offers older than `before`.
    pub async fn offered_labels(&mut self, agent: &AgentId, before: LetterId) -> Result<Vec<(LetterId, String)>> {
        let sql = "SELECT id, search FROM exchange_entries WHERE agent = ?1 AND offered >= 1 AND id < ?2
                   ORDER BY id DESC LIMIT 5000";
        self.db.scan(sql, params![agent, before]).await
    }
}
