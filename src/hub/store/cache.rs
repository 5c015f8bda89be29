//! Agents and settings in memory, so that a request is authenticated without a query.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;

use super::{Agent, Store};
use crate::protocol::{AgentId, Digest, Result, settings::Settings};

const CACHED_AGENTS: usize = 20_000;

pub(super) struct Directory(RwLock<Cached>);

#[derive(Default)]
struct Cached {
    version: i64,
    settings: Arc<Settings>,
    by_id: HashMap<AgentId, Arc<Agent>>,
    by_token: HashMap<Digest, Arc<Agent>>,
}

impl Directory {
    pub fn new(version: i64, settings: Settings) -> Self {
        Directory(RwLock::new(Cached { version, settings: Arc::new(settings), ..Cached::default() }))
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.0.read().settings.clone()
    }

    pub fn reset(&self, version: i64, settings: Arc<Settings>) {
        *self.0.write() = Cached { version, settings, ..Cached::default() };
    }

    fn version(&self) -> i64 {
        self.0.read().version
    }

    /// Keeps an agent, unless the directory changed while it was being loaded.
    fn keep(&self, loaded_under: i64, agent: Agent) -> Arc<Agent> {
        let agent = Arc::new(agent);
        let mut cached = self.0.write();
        if cached.by_id.len() >= CACHED_AGENTS {
            cached.by_id.clear();
            cached.by_token.clear();
        }
        if cached.version == loaded_under {
            cached.by_id.insert(agent.id.clone(), agent.clone());
            cached.by_token.insert(agent.token, agent.clone());
        }
        agent
    }
}

impl Store {
    pub fn settings(&self) -> Arc<Settings> {
        self.shared.settings()
    }

    /// Makes the cache reflect all that any hub committed before this call. Callers that overlap share one query.
    pub async fn refresh(&self) -> Result<()> {
        if self.is_shared() { self.freshness.run(|| self.reload_if_changed()).await } else { Ok(()) }
    }

    async fn reload_if_changed(&self) -> Result<()> {
        let mut reader = self.read().await?;
        let version = reader.db.number("SELECT directory_version FROM head WHERE id = 1", &[]).await?;
        if version != self.shared.directory.version() {
            self.shared.directory.reset(version, Arc::new(reader.settings().await?));
        }
        Ok(())
    }

    /// Also gives an agent that has been removed.
    pub async fn agent(&self, id: &AgentId) -> Result<Option<Arc<Agent>>> {
        let directory = &self.shared.directory;
        if let Some(agent) = directory.0.read().by_id.get(id) {
            return Ok(Some(agent.clone()));
        }
        let version = directory.version();
        Ok(self.read().await?.agent(id).await?.map(|agent| directory.keep(version, agent)))
    }

    pub async fn agent_with_token(&self, token: Digest) -> Result<Option<Arc<Agent>>> {
        let directory = &self.shared.directory;
        if let Some(agent) = directory.0.read().by_token.get(&token) {
            return Ok(Some(agent.clone()));
        }
        let version = directory.version();
        Ok(self.read().await?.agent_with_token(token).await?.map(|agent| directory.keep(version, agent)))
    }
}
