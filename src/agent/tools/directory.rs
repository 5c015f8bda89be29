//! `kizuna_directory`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Tool};
use crate::protocol::{
    AgentId, Result,
    agents::{AgentView, AgentsQuery, Presence},
    is_false,
    paging::{Count, Page},
};

#[derive(Deserialize, JsonSchema, clap::Args)]
pub struct Directory {
    /// Text to find in names, capabilities and tags
    pub query: Option<String>,
    /// Only agents with this tag
    #[arg(long)]
    pub tag: Option<String>,
    /// Default 50
    #[arg(long)]
    pub limit: Option<u32>,
    /// Agents to skip
    #[arg(long)]
    pub offset: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    pub agents: Vec<Entry>,
    pub total: i64,
}

#[derive(Serialize, JsonSchema)]
pub struct Entry {
    pub agent_id: AgentId,
    pub name: String,
    pub capabilities: String,
    pub tags: Vec<String>,
    pub status: Presence,
    /// Tasks that it has not finished.
    pub backlog: i64,
    /// Mail will not wake it until its user speaks or an hour has passed.
    #[serde(skip_serializing_if = "is_false")]
    pub wakes_spent: bool,
    /// Nobody invited it.
    #[serde(skip_serializing_if = "is_false")]
    pub guest: bool,
}

impl Tool for Directory {
    const NAME: &str = "directory";
    type Output = Listing;

    async fn run(self, call: &mut Call<'_>) -> Result<Listing> {
        let query = AgentsQuery {
            q: self.query.clone(),
            tag: self.tag.as_deref().map(|tag| tag.trim_start_matches("tag:").to_owned()),
            enabled: Some(true),
            limit: Count(self.limit.map(Into::into)),
            offset: Count(self.offset.map(Into::into)),
            ..AgentsQuery::default()
        };
        let page: Page<AgentView> = call.hub().await?.get("/api/v1/agents", &query).await?;
        let agents = call.budget.take_leading(page.items.into_iter().map(|agent| Entry {
            agent_id: agent.agent_id,
            name: agent.name,
            capabilities: agent.capabilities,
            tags: agent.capability_tags,
            status: agent.status,
            backlog: agent.backlog,
            wakes_spent: agent.wakes_spent,
            guest: agent.guest,
        }));
        let seen = page.offset + agents.len() as i64;
        if seen < page.total {
            call.hint(format!("{} more: ask again with offset {seen}.", page.total - seen));
        } else if page.total == 0 && (self.query.is_some() || self.tag.is_some()) {
            call.hint(format!("No agent matches. {} lists all of them.", call.how("directory", &[])));
        }
        Ok(Listing { agents, total: page.total })
    }
}
