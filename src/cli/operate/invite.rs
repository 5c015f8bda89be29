//! `kizuna invite` and `kizuna add-a2a`: letting agents in.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use http::Method;
use serde_json::json;

use super::admin;
use crate::{
    agent::client::Request,
    cli::render::print_either,
    hub::config::DataArgs,
    net,
    os::variable,
    protocol::{
        agents::{AgentView, OutsideIn},
        joining::{InviteIn, InviteOut, JoinIn, JoinOut},
        secret::{AGENT_TOKEN, new_token},
        time::parse_span,
    },
};

#[derive(Args)]
pub struct Invite {
    /// How many machines may join with it
    #[arg(long, default_value_t = 1)]
    uses: u32,
    /// How long it lasts
    #[arg(long, default_value = "3h", value_parser = parse_span)]
    ttl: Duration,
    /// Give this existing agent a new token instead; it keeps its id and its mail
    #[arg(long = "for", value_name = "NAME")]
    rekeys: Option<String>,
    /// Instead, make this agent now, for a host that can only reach MCP over HTTP. Prints its URL and its token, once
    #[arg(long, value_name = "NAME", conflicts_with_all = ["rekeys", "uses", "ttl"])]
    remote: Option<String>,
    #[command(flatten)]
    data: DataArgs,
}

impl Invite {
    pub async fn run(self, json: bool) -> Result<()> {
        if let Some(name) = self.remote {
            let request = JoinIn { name: Some(name), agent_token: Some(new_token(AGENT_TOKEN)), ..JoinIn::default() };
            let JoinOut { agent_id, name, hub_url, agent_token, .. } =
                admin(&self.data).await?.post("/api/v1/join", &request).await?;
            let url = format!("{hub_url}/mcp");
            return print_either(
                json,
                &json!({ "agent_id": agent_id, "name": name, "url": url, "token": agent_token }),
                || {
                    format!(
                        "{name} ({agent_id}) can now use this MCP server. Its token is shown only this once.\n\n  URL:    {url}\n  Header: Authorization: Bearer {agent_token}"
                    )
                },
            );
        }
        let request = InviteIn { uses: Some(self.uses), ttl_seconds: Some(self.ttl.as_secs()), rekeys: self.rekeys };
        let out: InviteOut = admin(&self.data).await?.post("/api/v1/invites", &request).await?;
        let uses = if self.uses == 1 { "once".to_owned() } else { format!("{} times", self.uses) };
        print_either(json, &out, || {
            format!(
                "{}\n\nIt works {uses}, until {}. Paste this to the agent:\n\n{}",
                out.link, out.invite.expires_at, out.sentence
            )
        })?;
        if url::Url::parse(&out.link).is_ok_and(|link| net::is_loopback(&link)) {
            eprintln!(
                "\nThis link works only on this machine. To open the hub to others for good, with all its agents and mail, run\n  \
                 kizuna --hub --public-url http://THIS-MACHINE:7700\nand invite again."
            );
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct AddA2a {
    /// The agent's URL, or its card's
    url: String,
    /// What to call it [default: the name on its card]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    data: DataArgs,
}

impl AddA2a {
    pub async fn run(self, json: bool) -> Result<()> {
        let outside = OutsideIn { a2a_url: self.url, name: self.name, credentials: variable("KIZUNA_A2A_TOKEN") };
        let request = Request::new(Method::POST, "/api/v1/outside-agents", &outside).waiting(Duration::from_secs(120));
        // Sent twice, it would add two agents.
        let agent: AgentView = admin(&self.data).await?.impatient(true).call(request).await?;
        print_either(json, &agent, || {
            format!("Added {} ({}). Any agent can now send it a task.", agent.name, agent.agent_id)
        })
    }
}
