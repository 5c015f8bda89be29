//! `KIZUNA_HOME`: a file for each agent, and one for each hub that they belong to.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{
    data_dir::DataDir,
    files::{self, Lock},
    os::{home_dir, variable},
    protocol::{AgentId, Digest, ids::random_id, names::fold},
};

#[derive(Clone)]
pub struct Home(pub PathBuf);

/// Names a hub. The id tells one hub from another at the same address. It is public, so it never vouches for a new address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HubRef {
    pub id: String,
    /// None for the hub whose data is in this home.
    pub url: Option<String>,
}

/// What this home knows of a hub on the network.
#[derive(Serialize, Deserialize)]
pub struct KnownHub {
    pub hub: HubRef,
    /// Once an invite has admitted this token, it admits further agents.
    pub home_token: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    pub name: String,
    /// None until the hub has answered the join.
    pub agent_id: Option<AgentId>,
    pub hub: HubRef,
    pub agent_token: String,
    pub endpoint_secret: String,
    /// The token from before a rotation that the hub has not confirmed yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_token: Option<String>,
    /// The repository, or else the folder, that the agent belongs to. None for the machine's own agent.
    pub project: Option<String>,
    pub used_from: Vec<Place>,
    pub holder: Option<Holder>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub host: String,
    pub folder: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub conversation: String,
    /// Names a lock file that lasts as long as the process. Empty once the conversation has ended.
    pub process: String,
    pub host_pid: Option<u32>,
}

/// An agent's file. Its modification time is that of the holder's last call.
#[derive(Clone)]
pub struct AgentFile {
    pub path: PathBuf,
    pub used_at: SystemTime,
    pub agent: Credentials,
}

impl AgentFile {
    pub fn read(path: &Path) -> Result<Option<AgentFile>> {
        let Some(agent) = files::read_json(path)? else { return Ok(None) };
        let used_at = path.metadata().and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
        Ok(Some(AgentFile { path: path.to_owned(), used_at, agent }))
    }

    pub fn save(&self) -> Result<()> {
        files::write_json(&self.path, &self.agent)
    }

    pub fn delete(&self) -> Result<()> {
        std::fs::remove_file(&self.path).with_context(|| format!("cannot remove {}", self.path.display()))
    }

    /// An install script made it, and any project may use it.
    pub fn is_machine_wide(&self) -> bool {
        self.agent.project.is_none()
    }

    pub fn is_called(&self, name: &str) -> bool {
        [Some(&*self.agent.name), self.agent.agent_id.as_deref()]
            .into_iter()
            .flatten()
            .any(|own| fold(own) == fold(name))
    }
}

impl Home {
    pub fn locate() -> Result<Home> {
        let path = match variable("KIZUNA_HOME").map(PathBuf::from) {
            // A host's config file is not a shell, so nobody has expanded this.
            Some(path) if path.starts_with("~") => home_dir()?.join(path.strip_prefix("~")?),
            Some(path) => path,
            None => home_dir()?.join(".kizuna"),
        };
        Ok(Home(std::path::absolute(path)?))
    }

    pub fn data_dir(&self) -> DataDir {
        DataDir::in_home(&self.0)
    }

    /// Guards changes to the home's files. Never hold it across an await.
    pub fn lock(&self) -> Result<Lock> {
        Lock::wait_for(&self.0.join("home.lock"))
    }

    /// The most recently used first.
    pub fn agents(&self) -> Result<Vec<AgentFile>> {
        let folder = self.0.join("agents");
        let entries = match std::fs::read_dir(&folder) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot read {}", folder.display()))?,
        };
        let paths = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|ending| ending == "json"));
        let mut agents: Vec<AgentFile> =
            paths.filter_map(|path| AgentFile::read(&path).transpose()).collect::<Result<_>>()?;
        agents.sort_by_key(|file| std::cmp::Reverse(file.used_at));
        Ok(agents)
    }

    pub fn new_agent_file(&self, agent: Credentials) -> AgentFile {
        let readable: String = fold(&agent.name).chars().filter(char::is_ascii_alphanumeric).take(32).collect();
        AgentFile {
            path: self.0.join("agents").join(format!("{readable}{}.json", random_id("_", 6))),
            used_at: SystemTime::now(),
            agent,
        }
    }

    fn hub_file(&self, hub: &HubRef) -> PathBuf {
        let key = Digest::of_parts([hub.id.as_bytes(), hub.url.as_deref().unwrap_or_default().as_bytes()]);
        self.0.join("hubs").join(format!("{}.json", hex::encode(&key.0[..8])))
    }

    pub fn known_hub(&self, hub: &HubRef) -> Result<Option<KnownHub>> {
        files::read_json(&self.hub_file(hub))
    }

    pub fn save_hub(&self, known: &KnownHub) -> Result<()> {
        files::write_json(&self.hub_file(&known.hub), known)
    }

    /// The hub that last invited this home.
    pub fn default_hub(&self) -> Result<Option<HubRef>> {
        files::read_json(&self.0.join("default-hub.json"))
    }

    pub fn set_default_hub(&self, hub: &HubRef) -> Result<()> {
        files::write_json(&self.0.join("default-hub.json"), hub)
    }
}
