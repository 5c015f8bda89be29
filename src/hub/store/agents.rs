//! Agents, their names and their running totals.

use std::sync::Arc;

use super::{Agent, Head, Mailbox, Name, Reader, StoredSettings, Tag, Tx};
use crate::{
    db::{Field, Json, Value, params},
    protocol::{
        AgentId, Digest, Result, Time,
        agents::{ActivationFilter, Presence},
        audit::AgentCounts,
        names::fold,
        paging::Window,
        settings::Settings,
    },
};

impl Tx {
    /// Also gives an agent that has been removed.
    pub async fn agent(&mut self, id: &AgentId) -> Result<Option<Arc<Agent>>> {
        if !self.kept.agents.contains_key(id)
            && id.is_agent()
            && let Some(agent) = self.link.reader()?.agent(id).await?
        {
            self.kept.agents.insert(id.clone(), Arc::new(agent));
        }
        Ok(self.kept.agents.get(id).cloned())
    }

    /// The agent whose id or name this is. The id of a removed agent still answers.
    pub async fn agent_named(&mut self, folded: &str) -> Result<Option<Arc<Agent>>> {
        if !self.kept.names.contains_key(folded)
            && let Some(id) = self.link.reader()?.id_named(folded).await?
        {
            self.kept.names.insert(folded.to_owned(), id);
        }
        match self.kept.names.get(folded).cloned() {
            Some(id) => self.agent(&id).await,
            None => Ok(None),
        }
    }

    /// Writes a new or changed agent, with its names and tags.
    pub async fn put_agent(&mut self, mut agent: Agent) -> Result<Arc<Agent>> {
        let before = self.agent(&agent.id).await?;
        agent.search = fold(&[&*agent.id, &agent.name, &agent.tags.0.join("\n"), &agent.capabilities].join("\n"));
        self.save(&agent, before.as_deref()).await?;
        self.head.directory_version += 1;
        let joined = i64::from(agent.is_listed()) - i64::from(before.as_deref().is_some_and(Agent::is_listed));
        self.head.agents += joined;
        if joined < 0 && self.mailbox(&agent.id).await?.last_seen_at.is_some() {
            self.head.agents_seen -= 1;
        }

        let id = &agent.id;
        let (old_names, old_tags) = before.as_deref().map(labels).unwrap_or_default();
        let (names, tags) = labels(&agent);
        for folded in old_names.iter().filter(|name| !names.contains(name)) {
            self.kept.names.remove(folded);
            self.execute("DELETE FROM names WHERE folded = ?1", params![folded]).await?;
        }
        for folded in old_tags.iter().filter(|tag| !tags.contains(tag)) {
            self.execute("DELETE FROM tags WHERE folded = ?1 AND agent = ?2", params![folded, id]).await?;
        }
        for folded in names.into_iter().filter(|name| !old_names.contains(name)) {
            self.save(&Name { folded, agent: id.clone() }, None).await?;
        }
        for folded in tags.into_iter().filter(|tag| !old_tags.contains(tag)) {
            self.save(&Tag { folded, agent: id.clone() }, None).await?;
        }
        if before.is_none() {
            self.put_mailbox(Mailbox::empty(id.clone()));
        }
        // A wait must not outlive the token that began it.
        self.work.effects.rung.insert(id.clone());
        let agent = Arc::new(agent);
        self.kept.agents.insert(agent.id.clone(), agent.clone());
        Ok(agent)
    }

    pub async fn mailbox(&mut self, agent: &AgentId) -> Result<Mailbox> {
        if let Some(mailbox) = self.kept.mailboxes.get(agent) {
            return Ok(mailbox.clone());
        }
        let mailbox = self.link.reader()?.mailbox(agent).await?;
        self.kept.mailboxes.adopt(agent.clone(), mailbox.clone());
        Ok(mailbox)
    }

    pub fn put_mailbox(&mut self, mailbox: Mailbox) {
        self.mark_changed();
        let was_seen = self.kept.mailboxes.get(&mailbox.agent).is_some_and(|before| before.last_seen_at.is_some());
        self.head.agents_seen += i64::from(mailbox.last_seen_at.is_some() && !was_seen);
        self.kept.mailboxes.put(mailbox.agent.clone(), mailbox);
    }

    pub async fn put_settings(&mut self, settings: Settings) -> Result<()> {
        self.execute("DELETE FROM settings", &[]).await?;
        self.save(&StoredSettings { id: 1, json: Json(settings.clone()) }, None).await?;
        self.head.directory_version += 1;
        self.kept.room.clear();
        self.settings = Arc::new(settings);
        Ok(())
    }
}

/// The folded names and tags under which an agent is found.
fn labels(agent: &Agent) -> (Vec<String>, Vec<String>) {
    let mut names = vec![fold(&agent.id)];
    if agent.removed {
        return (names, Vec::new());
    }
    names.push(fold(&agent.name));
    names.dedup();
    (names, agent.tags.0.iter().map(|tag| fold(tag)).collect())
}

pub struct AgentFilter {
    /// Folded, as is `tag`.
    pub text: Option<String>,
    pub tag: Option<String>,
    pub presence: Option<Presence>,
    pub online_since: Time,
    pub enabled: Option<bool>,
    pub activation: ActivationFilter,
}

impl AgentFilter {
    fn to_sql(&self) -> (String, Vec<Value<'_>>) {
        let (mut sql, mut values) = ("FROM agents a WHERE removed = 0 AND demo = 0".to_owned(), Vec::new());
        let seen = "(SELECT last_seen_at FROM mailboxes WHERE agent = a.id)";
        let since = Some(self.online_since.to_value());
        let conditions = [
            (self.activation == ActivationFilter::Active).then(|| ("admission = 'active'".to_owned(), None)),
            (self.activation == ActivationFilter::Pending).then(|| ("admission <> 'active'".to_owned(), None)),
            self.enabled.as_ref().map(|enabled| ("enabled = ?".to_owned(), Some(enabled.to_value()))),
            self.text.as_ref().map(|text| ("instr(search, ?) > 0".to_owned(), Some(text.to_value()))),
            self.tag
                .as_ref()
                .map(|tag| ("id IN (SELECT agent FROM tags WHERE folded = ?)".to_owned(), Some(tag.to_value()))),
            self.presence.map(|presence| match presence {
                Presence::Online => (format!("{seen} >= ?"), since),
                Presence::Offline => (format!("{seen} < ?"), since),
                Presence::Unknown => (format!("{seen} IS NULL"), None),
            }),
        ];
        for (condition, value) in conditions.into_iter().flatten() {
            values.extend(value);
            sql += &format!(" AND {}", condition.replace('?', &format!("?{}", values.len())));
        }
        (sql, values)
    }
}

impl Reader {
    pub(super) async fn agent(&mut self, id: &AgentId) -> Result<Option<Agent>> {
        self.db.first("SELECT * FROM agents WHERE id = ?1", params![id]).await
    }

    pub async fn agent_with_token(&mut self, token: Digest) -> Result<Option<Agent>> {
        self.db.first("SELECT * FROM agents WHERE token = ?1", params![token]).await
    }

    pub async fn id_named(&mut self, folded: &str) -> Result<Option<AgentId>> {
        self.db.first("SELECT agent FROM names WHERE folded = ?1", params![folded]).await
    }

    pub async fn mailbox(&mut self, agent: &AgentId) -> Result<Mailbox> {
        let found = self.db.first("SELECT * FROM mailboxes WHERE agent = ?1", params![agent]).await?;
        Ok(found.unwrap_or_else(|| Mailbox::empty(agent.clone())))
    }

    /// A page of the directory, newest first, and how many agents match.
    pub async fn directory(&mut self, filter: &AgentFilter, window: Window) -> Result<(Vec<(Agent, Mailbox)>, i64)> {
        let (matching, values) = filter.to_sql();
        let newest = format!("SELECT serial {matching} ORDER BY serial DESC");
        let Window { limit, offset } = window;
        let (page, total): (Vec<i64>, _) = if values.is_empty() && filter.presence.is_none() {
            let pending = "SELECT count(*) FROM agents WHERE removed = 0 AND demo = 0 AND admission <> 'active'";
            let (all, pending) = (self.head().await?.agents, self.db.number(pending, &[]).await?);
            let total = match filter.activation {
                ActivationFilter::Active => all - pending,
                ActivationFilter::Pending => pending,
                ActivationFilter::All => all,
            };
            (self.db.scan(&format!("{newest} LIMIT ?1 OFFSET ?2"), params![limit, offset]).await?, total)
        } else {
            // A search reads every agent, so one pass serves both the page and the count.
            let serials: Vec<i64> = self.db.scan(&newest, &values).await?;
            (serials.iter().copied().skip(offset as usize).take(limit as usize).collect(), serials.len() as i64)
        };
        let sql = "SELECT a.*, m.* FROM agents a JOIN mailboxes m ON m.agent = a.id
                   WHERE removed = 0 AND demo = 0 AND serial IN rarray(?1) ORDER BY serial DESC";
        Ok((self.db.all(sql, params![page[..]]).await?, total))
    }

    /// Agents with a tag: online ones first, then the least busy, then whoever has waited longest for a task.
    pub async fn tagged(&mut self, tag: &str, online_since: Time) -> Result<Vec<AgentId>> {
        let sql = "SELECT m.agent FROM tags t JOIN mailboxes m ON m.agent = t.agent WHERE t.folded = ?1
                   ORDER BY CASE WHEN last_seen_at >= ?2 THEN 0 ELSE 1 END, backlog, last_task, m.agent";
        self.db.all(sql, params![tag, online_since]).await
    }

    /// Every listed agent that can be written to, oldest first.
    pub async fn everyone(&mut self, with_guests: bool) -> Result<Vec<(AgentId, String)>> {
        let sql = "SELECT id, name FROM agents
                   WHERE removed = 0 AND demo = 0 AND enabled = 1 AND admission = 'active' AND guest <= ?1 ORDER BY serial";
        self.db.scan(sql, params![with_guests]).await
    }

    pub async fn tags_in_use(&mut self) -> Result<Vec<String>> {
        self.db.scan("SELECT DISTINCT folded FROM tags", &[]).await
    }

    pub async fn agent_counts(&mut self, online_since: Time) -> Result<AgentCounts> {
        let sql = "SELECT count(*) FROM mailboxes m WHERE last_seen_at >= ?1
                   AND (SELECT enabled * (1 - removed) FROM agents WHERE id = m.agent) = 1";
        let online = self.db.scan(sql, params![online_since]).await?.pop().unwrap_or(0);
        let Head { agents: total, agents_seen: seen, .. } = self.head().await?;
        Ok(AgentCounts { total, online, offline: seen - online, unknown: total - seen })
    }
}
