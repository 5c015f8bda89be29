//! Which conversation holds which agent, and which project an agent belongs to.

use std::{
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};

use super::{
    Conversation, Face, Session,
    home::{AgentFile, Holder, Home, Place},
};
use crate::{
    files::{self, Lock},
    protocol::{
        ids::random_id,
        time::{HOUR, MINUTE},
    },
};

/// A lock file that shows others that this process is alive.
pub struct Process {
    name: String,
    _lock: Lock,
}

fn processes(home: &Home) -> PathBuf {
    home.0.join("processes")
}

/// The folder that this process works in.
pub fn folder() -> Result<PathBuf> {
    std::env::current_dir().context("cannot tell the current folder")
}

/// The repository around a folder, which is the same for all its worktrees; or else the folder.
pub fn project(folder: &Path) -> String {
    let repository = folder.ancestors().map(|dir| dir.join(".git")).find(|git| git.exists()).map(|git| {
        let line_of = |file: &Path| std::fs::read_to_string(file).ok().map(|text| text.trim().to_owned());
        let own = line_of(&git)
            .and_then(|link| Some(files::folder_of(&git).join(link.strip_prefix("gitdir:")?.trim())))
            .unwrap_or(git);
        let common = line_of(&own.join("commondir")).map_or(own.clone(), |common| own.join(common));
        let common = common.canonicalize().unwrap_or(common);
        if common.ends_with(".git") { files::folder_of(&common).to_owned() } else { common }
    });
    repository.as_deref().unwrap_or(folder).to_string_lossy().into_owned()
}

impl Conversation {
    pub(super) fn place(&self) -> Result<Place> {
        let folder = self
            .folder
            .as_ref()
            .and_then(|folder| folder.canonicalize().ok())
            .map_or_else(|| folder()?.canonicalize().context("cannot tell the current folder"), Ok)?;
        Ok(Place { host: self.host.clone(), folder: folder.to_string_lossy().into_owned() })
    }

    /// Tells this process's conversations apart.
    pub(super) fn key(&self) -> String {
        self.id.clone().unwrap_or_default()
    }
}

impl Holder {
    pub(super) fn is_alive(&self, home: &Home) -> bool {
        !self.process.is_empty() && Lock::is_held(&processes(home).join(&self.process))
    }
}

impl AgentFile {
    fn idle_for(&self) -> Duration {
        self.used_at.elapsed().unwrap_or_default()
    }

    /// Keeps the hold alive. Once a minute is enough.
    pub(super) fn touch(&mut self) {
        if self.idle_for() > MINUTE {
            self.used_at = SystemTime::now();
            let _ =
                std::fs::File::options().append(true).open(&self.path).and_then(|file| file.set_modified(self.used_at));
        }
    }
}

impl Session {
    /// Whether the agent was last held by this conversation, in this process or an earlier one.
    pub(super) fn is_mine(&self, file: &AgentFile, conversation: &Conversation) -> bool {
        let own_process = || self.process.lock().as_ref().map(|process| process.name.clone());
        file.agent.holder.as_ref().is_some_and(|holder| {
            conversation.id.clone().or_else(own_process).is_some_and(|id| id == holder.conversation)
        })
    }

    /// A hold ends with its process, or after an hour with no call.
    pub(super) fn is_held_by_another(&self, home: &Home, file: &AgentFile, conversation: &Conversation) -> bool {
        !self.is_mine(file, conversation)
            && file.idle_for() < HOUR
            && file.agent.holder.as_ref().is_some_and(|holder| holder.is_alive(home))
    }

    /// Notes in `file`, which is not saved yet, that the conversation uses the agent. The caller holds the home's lock.
    pub(super) fn sit(&self, home: &Home, file: &mut AgentFile, conversation: &Conversation) -> Result<()> {
        let place = conversation.place()?;
        if !file.agent.used_from.contains(&place) {
            file.agent.used_from.push(place);
        }
        // A command is over in a moment, so it holds nothing; but inside a conversation it speaks for that.
        if conversation.face == Face::Tool || (conversation.id.is_some() && !self.is_mine(file, conversation)) {
            let process = self.own_process(home)?;
            file.agent.holder = Some(Holder {
                conversation: conversation.id.clone().unwrap_or(process.clone()),
                process,
                host_pid: conversation.host_pid,
            });
        } else if self.is_held_by_another(home, file, conversation) {
            file.agent.holder = None;
        }
        Ok(())
    }

    pub(super) fn remember(&self, file: &AgentFile, conversation: &Conversation) {
        self.seats.lock().insert(conversation.key(), file.path.clone());
    }

    fn own_process(&self, home: &Home) -> Result<String> {
        let mut own = self.process.lock();
        if let Some(process) = &*own {
            return Ok(process.name.clone());
        }
        for dead in std::fs::read_dir(processes(home))
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| !Lock::is_held(&entry.path()))
        {
            let _ = std::fs::remove_file(dead.path());
        }
        let name = random_id("P-", 12);
        *own = Some(Process { _lock: Lock::wait_for(&processes(home).join(&name))?, name: name.clone() });
        Ok(name)
    }
}
