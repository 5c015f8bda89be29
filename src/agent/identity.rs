//! Which agent a call acts as.

use std::path::PathBuf;

use serde::Deserialize;

use super::{
    Conversation, Face, Session,
    client::{Client, Target},
    home::{AgentFile, Home},
    seats,
};
use crate::{
    files,
    os::variable,
    protocol::{Code, Error, Result, agents::AgentView, joining::parse_link},
};

pub struct Identity {
    pub name: String,
    pub client: Client,
    /// None for credentials from the environment or from the original's config file.
    pub file: Option<AgentFile>,
    pub endpoint_secret: Option<String>,
}

/// The original's `config.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct BoxConfig {
    hub_url: String,
    agent_token: String,
    endpoint_secret: Option<String>,
}

fn box_config() -> Result<BoxConfig> {
    let path = variable("KIZUNA_BOX_CONFIG")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::home_dir()?.join(".kizuna-box/config.json")));
    Ok(path.map(|path| files::read_json(&path)).transpose()?.flatten().unwrap_or_default())
}

fn hub_url(source: &str, text: &str) -> Result<String> {
    Ok(parse_link(text).map_err(|problem| Error::invalid(source, problem))?.0)
}

impl Session {
    /// The first of: what was pinned, what this conversation joined as, the only agent that this host has
    /// used from this folder, and the original's config file.
    pub async fn identify(&self, conversation: &Conversation) -> Result<Identity> {
        if let Some(identity) = self.identity_from_environment().await? {
            return Ok(identity);
        }
        let home = self.home()?;
        if let Some(file) = self
            .current_seat(conversation)?
            .map_or_else(|| self.take_seat(home, conversation), |file| Ok(Some(file)))?
        {
            return self.identity_of(file).await;
        }
        let agents = home.agents()?;
        if agents.is_empty() && self.pinned.is_none() {
            let config = box_config()?;
            if !config.agent_token.is_empty() {
                let url = hub_url("hub_url in the box's config file", &config.hub_url)?;
                // The token goes only to the hub that issued it.
                if variable("KIZUNA_HUB_URL")
                    .is_none_or(|named| hub_url("KIZUNA_HUB_URL", &named).is_ok_and(|named| named == url))
                {
                    return self.identity_at(url, config.agent_token, config.endpoint_secret).await;
                }
            }
        }
        Err(self.not_joined(home, agents, conversation).await?)
    }

    pub(super) async fn identity_from_environment(&self) -> Result<Option<Identity>> {
        let (None, Some(token)) = (&self.pinned, variable("KIZUNA_AGENT_TOKEN")) else { return Ok(None) };
        let url = variable("KIZUNA_HUB_URL").map_or_else(|| box_config().map(|config| config.hub_url), Ok)?;
        self.identity_at(hub_url("KIZUNA_HUB_URL, which KIZUNA_AGENT_TOKEN needs,", &url)?, token, None).await.map(Some)
    }

    async fn identity_at(&self, url: String, token: String, endpoint_secret: Option<String>) -> Result<Identity> {
        let client = Client::new(self.hubs.clone(), Target::Remote { url, hub_id: None }, Some(token));
        let name = client.get::<AgentView>("/api/v1/me", &()).await?.name;
        Ok(Identity { name, client, file: None, endpoint_secret })
    }

    pub(super) fn client_of(&self, file: &AgentFile) -> Result<Client> {
        Ok(Client::new(
            self.hubs.clone(),
            Target::of(&file.agent.hub, self.home()?),
            Some(file.agent.agent_token.clone()),
        ))
    }

    pub async fn identity_of(&self, mut file: AgentFile) -> Result<Identity> {
        if file.agent.previous_token.is_some() {
            file = self.finish_rotation(file).await?;
        }
        let (name, endpoint_secret) = (file.agent.name.clone(), Some(file.agent.endpoint_secret.clone()));
        Ok(Identity { name, client: self.client_of(&file)?, file: Some(file), endpoint_secret })
    }

    /// The agent that this conversation used last, as its file is now.
    pub(super) fn current_seat(&self, conversation: &Conversation) -> Result<Option<AgentFile>> {
        let Some(path) = self.seats.lock().get(&conversation.key()).cloned() else { return Ok(None) };
        let Some(mut file) = AgentFile::read(&path)? else { return Ok(None) };
        if self.is_mine(&file, conversation) {
            file.touch();
        } else if self.pinned.is_none() && conversation.face == Face::Tool {
            return Err(Code::NotJoined.because(format!(
                "Another conversation has taken over the agent {:?}. Call kizuna_join with another name, or with takeover to have it back.",
                file.agent.name
            )));
        }
        Ok(Some(file))
    }

    fn take_seat(&self, home: &Home, conversation: &Conversation) -> Result<Option<AgentFile>> {
        if home.agents()?.is_empty() {
            return Ok(None);
        }
        let _lock = home.lock()?;
        let (place, mut agents) = (conversation.place()?, home.agents()?);
        agents.retain(|file| file.agent.agent_id.is_some());
        let used_here: Vec<&AgentFile> = agents.iter().filter(|file| file.agent.used_from.contains(&place)).collect();
        let found = match (&self.pinned, &used_here[..]) {
            (Some(name), _) => agents.iter().find(|file| file.is_called(name)),
            (None, used_here) => agents.iter().find(|file| self.is_mine(file, conversation)).or(match used_here {
                [only] if !self.is_held_by_another(home, only, conversation) => Some(only),
                _ => None,
            }),
        };
        let Some(mut file) = found.cloned() else { return Ok(None) };
        if conversation.face == Face::Tool && !self.is_held_by_another(home, &file, conversation) {
            self.sit(home, &mut file, conversation)?;
            file.save()?;
        }
        self.remember(&file, conversation);
        Ok(Some(file))
    }

    /// Lists this folder's agents, with their unread counts.
    async fn not_joined(&self, home: &Home, agents: Vec<AgentFile>, conversation: &Conversation) -> Result<Error> {
        let project = seats::project(&seats::folder()?);
        let describe = async |file: &AgentFile| {
            let unread = async { self.client_of(file)?.peeking().get::<AgentView>("/api/v1/me", &()).await };
            let unread = unread
                .await
                .ok()
                .and_then(|me| me.private)
                .map_or("its hub did not answer".to_owned(), |me| format!("{} unread", me.unread));
            let held =
                if self.is_held_by_another(home, file, conversation) { ", in use by another conversation" } else { "" };
            format!("{:?} ({unread}{held})", file.agent.name)
        };
        let here = agents.iter().filter(|file| file.agent.project == project && file.agent.agent_id.is_some()).take(12);
        let listed = futures_util::future::join_all(here.map(describe)).await.join(", ");

        let problem = match &self.pinned {
            Some(name) => format!("Not joined: {} has no agent called {name:?}.", home.0.display()),
            None => "Not joined.".to_owned(),
        };
        let advice = match (conversation.face, listed.is_empty()) {
            (Face::Tool, true) => "Call kizuna_join with a name for yourself.".to_owned(),
            (Face::Tool, false) => format!(
                "This folder's agents are {listed}. Call kizuna_join with the name that is yours, or with a new one."
            ),
            (Face::Command, true) => "Run `kizuna join NAME`.".to_owned(),
            (Face::Command, false) => {
                format!("This folder's agents are {listed}. Pick one with --as NAME, or run `kizuna join NAME`.")
            }
        };
        Ok(Code::NotJoined.because(problem).and(advice))
    }
}
