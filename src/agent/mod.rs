//! What an agent can do, written once for MCP and the command line.

pub mod account;
mod budget;
pub mod client;
pub mod home;
mod hooked;
mod identity;
pub mod lenient;
pub mod local_hub;
mod seats;
pub mod tools;

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

pub use identity::Identity;
use parking_lot::Mutex;

use self::{
    client::{Client, Hubs, InProcess, Target},
    home::Home,
};
use crate::protocol::{
    Code, LetterId, Result,
    mailbox::{AckIn, AckOut},
};

/// One process that acts for agents. It does nothing until its first call, so that it starts at once.
pub struct Session {
    /// The error, if there is no home, is for the first call that needs one.
    home: Result<Home>,
    /// From `--as` or `KIZUNA_AGENT`.
    pinned: Option<String>,
    /// The agent of a request to `/mcp`.
    bearer: Option<Identity>,
    /// `KIZUNA_TASK_ID`: a worker runs us for this task.
    task: Option<String>,
    /// The agent's file that each of this process's conversations has used.
    seats: Mutex<HashMap<String, PathBuf>>,
    process: Mutex<Option<seats::Process>>,
    hubs: Arc<Hubs>,
    /// The letter that was last shown cut, and to whom. Fetching all of it for each piece would take its size squared.
    last_cut: Mutex<Option<(String, Arc<tools::inbox::Letter>)>>,
}

/// Who is calling.
#[derive(Clone, Default)]
pub struct Conversation {
    pub face: Face,
    /// The agent host's name, or `cli`.
    pub host: String,
    /// The host's thread or session id.
    pub id: Option<String>,
    /// The host's process, unless that serves many conversations.
    pub host_pid: Option<u32>,
    /// Where it works, if that is not where this process does.
    pub folder: Option<PathBuf>,
    pub longest_wait: Duration,
    /// An agent that it joins as belongs to the machine, not to this folder's project.
    pub machine_wide: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Face {
    /// Results are kept to a model's budget, and the conversation holds its agent.
    Tool,
    #[default]
    Command,
    /// It looks afresh each time, and changes nothing.
    Hook,
}

impl Session {
    pub fn new(home: Result<Home>, act_as: Option<String>) -> Self {
        let pinned = act_as.or_else(|| crate::os::variable("KIZUNA_AGENT"));
        Session {
            home,
            pinned,
            bearer: None,
            task: crate::os::variable("KIZUNA_TASK_ID"),
            seats: Mutex::default(),
            process: Mutex::default(),
            hubs: Arc::default(),
            last_cut: Mutex::default(),
        }
    }

    /// Acts as the agent whose token this is, whatever the hub's own home and variables say.
    /// With `task`, it keeps to that task's conversation.
    pub async fn inside_hub(hub: InProcess, token: String, task: Option<String>) -> Result<Self> {
        let bearer = Identity::of_bearer(Client::new(Arc::default(), Target::InProcess(hub), Some(token))).await?;
        let no_home = Err(Code::NotJoined.because("Over HTTP, you are the agent whose token you hold."));
        Ok(Session { pinned: None, bearer: Some(bearer), task, ..Session::new(no_home, None) })
    }

    pub fn is_pinned(&self) -> bool {
        self.pinned.is_some()
    }

    pub fn home(&self) -> Result<&Home> {
        self.home.as_ref().map_err(Clone::clone)
    }
}

/// Letters that a result shows. They count as read only once that result has been written out.
pub struct Shown {
    client: Client,
    letters: Vec<LetterId>,
}

impl Shown {
    pub async fn ack(&self) -> Result<()> {
        let ack = AckIn { task_ids: self.letters.clone(), read: None };
        self.client.post::<AckOut>("/api/v1/mailbox/ack", &ack).await.map(drop)
    }
}
