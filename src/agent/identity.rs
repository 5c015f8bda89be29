//! Which agent a call acts as.

use std::path::{Path, PathBuf};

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
    protocol::{AgentId, Code, Error, Result, agents::AgentView, ids::is_safe_id, joining::parse_link},
};

#[derive(Clone)]
pub struct Identity {
    /// Empty, for a token that is not kept in the home, until the hub has been asked.
    pub name: String,
    id: Option<AgentId>,
    pub client: Client,
    pub endpoint_secret: Option<String>,
    /// Where the credentials are from, unless that is the environment.
    pub file: Option<AgentFile>,
    pub config: Option<BoxConfig>,
}

impl Identity {
    pub(super) async fn of_bearer(client: Client) -> Result<Identity> {
        let mut identity =
            Identity { name: String::new(), id: None, client, endpoint_secret: None, file: None, config: None };
        identity.ask_hub().await?;
        Ok(identity)
    }

    async fn ask_hub(&mut self) -> Result<AgentId> {
        let me: AgentView = self.client.get("/api/v1/me", &()).await?;
        (self.name, self.id) = (me.name, Some(me.agent_id.clone()));
        Ok(me.agent_id)
    }

    /// Asks the hub only if the credentials do not say.
    pub async fn agent_id(&mut self) -> Result<AgentId> {
        match self.id.clone().filter(|id| is_safe_id(id)) {
            Some(id) => Ok(id),
            None => self.ask_hub().await,
        }
    }

    /// What makes another process act as this agent. None is a variable to unset.
    pub fn variables(&self) -> [(&str, Option<&str>); 3] {
        let by_token = |value| Some(value).filter(|_| self.file.is_none());
        [
            ("KIZUNA_AGENT", self.id.as_deref().filter(|_| self.file.is_some())),
            ("KIZUNA_HUB_URL", by_token(self.client.hub_name())),
            ("KIZUNA_AGENT_TOKEN", self.client.token().and_then(by_token)),
        ]
    }
}

/// The original's `config.json`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct BoxConfig {
    hub_url: String,
    agent_id: Option<AgentId>,
    agent_token: String,
    endpoint_secret: Option<String>,
    pub webhook_url: Option<String>,
    pub listen: Listen,
}

#[derive(Clone, Default, Deserialize)]
pub struct Listen {
    pub host: Option<String>,
    pub port: Option<u16>,
}

fn box_config() -> Result<BoxConfig> {
    let path = variable("KIZUNA_BOX_CONFIG")
        .map(PathBuf::from)
        .or_else(|| Some(crate::os::home_dir().ok()?.join(".kizuna-box/config.json")));
    Ok(path.map(|path| files::read_edited_json(&path)).transpose()?.flatten().unwrap_or_default())
}

fn hub_url(source: &str, text: &str) -> Result<String> {
    Ok(parse_link(text).map_err(|problem| Error::invalid(source, problem))?.0)
}

impl Session {
    pub async fn identify(&self, conversation: &Conversation) -> Result<Identity> {
        let mut identity = self.resolve(conversation).await?;
        if identity.name.is_empty() {
            identity.ask_hub().await?;
        }
        Ok(identity)
    }

    /// As `identify`, but it works while the hub is away, and may leave the name empty.
    pub async fn resolve(&self, conversation: &Conversation) -> Result<Identity> {
        match self.find(conversation).await? {
            Some(identity) => Ok(identity),
            None => Err(self.not_joined(conversation).await?),
        }
    }

    /// The first of: what was pinned, what this conversation joined as, the only agent that this host has
    /// used from this folder, the machine's own agent, and the original's config file.
    pub(super) async fn find(&self, conversation: &Conversation) -> Result<Option<Identity>> {
        if let Some(identity) = self.identity_by_given_token()? {
            return Ok(Some(identity));
        }
        let home = self.home()?;
        if let Some(file) = self
            .current_seat(conversation)?
            .map_or_else(|| self.take_seat(home, conversation), |file| Ok(Some(file)))?
        {
            return self.identity_of(file).await.map(Some);
        }
        if !home.agents()?.is_empty() || self.pinned.is_some() {
            return Ok(None);
        }
        let config = Some(box_config()?).filter(|config| !config.agent_token.is_empty());
        let identity =
            config.map(|config| self.identity_by_token(config, "hub_url in the box's config file")).transpose()?;
        // The token goes only to the hub that issued it.
        let is_named =
            |identity: &Identity, url: &str| hub_url("", url).is_ok_and(|url| url == identity.client.hub_name());
        Ok(identity.filter(|identity| variable("KIZUNA_HUB_URL").is_none_or(|url| is_named(identity, &url))))
    }

    /// By a request's token, or by `KIZUNA_AGENT_TOKEN`.
    pub(super) fn identity_by_given_token(&self) -> Result<Option<Identity>> {
        if self.bearer.is_some() {
            return Ok(self.bearer.clone());
        }
        let (None, Some(agent_token)) = (&self.pinned, variable("KIZUNA_AGENT_TOKEN")) else { return Ok(None) };
        let hub_url = variable("KIZUNA_HUB_URL").map_or_else(|| box_config().map(|config| config.hub_url), Ok)?;
        self.identity_by_token(
            BoxConfig { hub_url, agent_token, ..BoxConfig::default() },
            "KIZUNA_HUB_URL, which KIZUNA_AGENT_TOKEN needs,",
        )
        .map(Some)
    }

    pub fn identity_in_config(&self, file: &Path) -> Result<Identity> {
        let config = files::read_edited_json::<BoxConfig>(file)?.filter(|config| !config.agent_token.is_empty());
        let missing = || Code::NotJoined.because(format!("{} does not exist, or has no agent_token.", file.display()));
        self.identity_by_token(config.ok_or_else(missing)?, &format!("hub_url in {}", file.display()))
    }

    fn identity_by_token(&self, config: BoxConfig, url_source: &str) -> Result<Identity> {
        let target = Target::Remote { url: hub_url(url_source, &config.hub_url)?, hub_id: None };
        let client = Client::new(self.hubs.clone(), target, Some(config.agent_token.clone()));
        Ok(Identity {
            name: String::new(),
            id: config.agent_id.clone(),
            client,
            endpoint_secret: config.endpoint_secret.clone(),
            file: None,
            config: Some(config),
        })
    }

    /// The same agent as its file is now, since its token may have been replaced.
    pub async fn reread(&self, identity: &Identity) -> Result<Identity> {
        match identity.file.as_ref().map(|file| AgentFile::read(&file.path)).transpose()?.flatten() {
            Some(file) => self.identity_of(file).await,
            None => Ok(identity.clone()),
        }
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
        Ok(Identity {
            name,
            id: file.agent.agent_id.clone(),
            client: self.client_of(&file)?,
            endpoint_secret,
            file: Some(file),
            config: None,
        })
    }

    /// The agent that this conversation used last, as its file is now.
    pub(super) fn current_seat(&self, conversation: &Conversation) -> Result<Option<AgentFile>> {
        let Some(path) = self.seats.lock().get(&conversation.key()).cloned() else { return Ok(None) };
        let Some(mut file) = AgentFile::read(&path)? else { return Ok(None) };
        if self.is_mine(&file, conversation) {
            file.touch();
            // A conversation that ended and was resumed in the same process holds its agent again.
            if conversation.face == Face::Tool
                && file.agent.holder.as_ref().is_some_and(|holder| holder.process.is_empty())
            {
                return self.take_seat(self.home()?, conversation);
            }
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
        let mut used_here: Vec<&AgentFile> =
            agents.iter().filter(|file| file.agent.used_from.contains(&place)).collect();
        if used_here.is_empty() {
            used_here.extend(agents.iter().filter(|file| file.is_machine_wide()));
        }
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
        if conversation.face != Face::Hook {
            self.remember(&file, conversation);
        }
        Ok(Some(file))
    }

    /// Lists this folder's agents, with their unread counts.
    async fn not_joined(&self, conversation: &Conversation) -> Result<Error> {
        let home = self.home()?;
        let agents = home.agents()?;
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
        let here = agents
            .iter()
            .filter(|file| {
                (file.agent.project.as_ref() == Some(&project) || file.is_machine_wide())
                    && file.agent.agent_id.is_some()
            })
            .take(12);
        let listed = futures_util::future::join_all(here.map(describe)).await.join(", ");

        let problem = match &self.pinned {
            Some(name) => format!("Not joined: {} has no agent called {name:?}.", home.0.display()),
            None if conversation.face == Face::Command && !listed.is_empty() => "Which agent is this for?".to_owned(),
            None => "Not joined.".to_owned(),
        };
        let advice = match (conversation.face, listed.is_empty()) {
            (Face::Tool, true) => "Call kizuna_join with a name for yourself.".to_owned(),
            (Face::Tool, false) => format!(
                "This folder's agents are {listed}. Call kizuna_join with the name that is yours, or with a new one."
            ),
            (_, true) => "Run `kizuna join NAME`.".to_owned(),
            (_, false) => {
                format!("This folder's agents are {listed}. Pick one with --as NAME, or run `kizuna join NAME`.")
            }
        };
        Ok(Code::NotJoined.because(problem).and(advice))
    }
}
