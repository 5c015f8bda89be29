//! The agent hosts: how each is set up, and how each is woken. One file a host.

mod claude_code;
mod codex;
mod cursor;
pub mod edit;
mod gemini;
pub mod hook;
mod openclaw;
mod opencode;
pub mod setup;
mod vscode;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use self::{
    edit::{Change, Edit},
    hook::Moment,
};
use crate::os::{home_dir, variable};

pub const HOSTS: [&Host; 7] =
    [&claude_code::HOST, &codex::HOST, &gemini::HOST, &opencode::HOST, &cursor::HOST, &vscode::HOST, &openclaw::HOST];

/// For a host that we do not know.
pub const USUAL_WAIT: Duration = Duration::from_secs(45);

pub struct Host {
    /// As `kizuna setup` and `kizuna hook` name it.
    pub key: &'static str,
    title: &'static str,
    /// How the name that it gives an MCP server starts, in lower case.
    client: &'static str,
    /// Its command on PATH.
    program: &'static str,
    /// Just under the time after which it gives up on a call.
    pub longest_wait: Duration,
    /// Its own folder, which also shows that it is installed.
    folder: fn() -> Result<PathBuf>,
    edits: fn(&Wiring) -> Result<Vec<Edit>>,
    /// What setup leaves to the user.
    steps: &'static [&'static str],
    /// Its hook events.
    events: &'static [(&'static str, Moment)],
    /// What a hook prints to add text to a turn, given the event; and to keep a turn that is ending going.
    add_context: fn(&str, &str) -> Value,
    go_on: fn(&str) -> Value,
    /// Whether nobody is at the terminal, given the host's command line.
    is_headless: fn(&[String]) -> bool,
    /// One process serves many conversations, so only their ids tell them apart.
    shares_process: bool,
    idle_wake: IdleWake,
    /// Whether what its idle wake needs is there.
    can_be_woken: fn() -> bool,
}

/// Starts a turn in a conversation, given its id and the text.
type Nudge = for<'a> fn(&'a str, &'a str) -> BoxFuture<'a, Result<()>>;

enum IdleWake {
    None,
    /// The host runs `hook --wait` in the background, and exit code 2 starts a turn.
    ExitCode,
    /// Each hook starts `hook --wait` detached, which nudges once.
    FromHook(Nudge),
    /// The host has no hooks, so the MCP server starts `hook --wait`, which nudges for as long as the host runs.
    FromServer(Nudge),
}

/// What most hosts do.
const USUAL: Host = Host {
    key: "",
    title: "",
    client: "",
    program: "",
    longest_wait: USUAL_WAIT,
    folder: home_dir,
    edits: |_| Ok(Vec::new()),
    steps: &[],
    events: &[],
    add_context: |event, text| json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } }),
    go_on: |text| json!({ "decision": "block", "reason": text }),
    is_headless: |_| false,
    shares_process: false,
    idle_wake: IdleWake::None,
    can_be_woken: || true,
};

impl Host {
    /// By its key or its command, such as `claude-code` or `claude`.
    pub fn named(name: &str) -> Result<&'static Host, String> {
        let name = name.to_lowercase();
        HOSTS
            .into_iter()
            .find(|host| [host.key, host.program].contains(&&*name))
            .ok_or_else(|| format!("must be one of {}", HOSTS.map(|host| host.key).join(", ")))
    }

    /// The host that calls itself so in MCP.
    pub fn of_client(name: &str) -> Option<&'static Host> {
        HOSTS.into_iter().find(|host| name.to_lowercase().starts_with(host.client))
    }
}

/// What a host's files need to say.
struct Wiring {
    host: &'static Host,
    folder: PathBuf,
    /// This program's absolute path.
    program: String,
    /// `KIZUNA_HOME`, if it is set.
    home: Option<String>,
}

impl Wiring {
    /// Our MCP server, under `parent`. Members of it that are not named here are the user's, and stay.
    fn server(&self, file: &Path, parent: &[&'static str], members: Value) -> Edit {
        Edit { file: file.to_owned(), change: Change::JsonServer { path: [parent, &["kizuna"]].concat(), members } }
    }

    /// For a host that is not started from the user's shell, and so has none of its variables.
    fn with_home(&self, mut members: Value) -> Value {
        if let Some(home) = &self.home {
            members["env"] = json!({ "KIZUNA_HOME": home });
        }
        members
    }

    /// The shell command of a hook.
    fn hook(&self, options: &[&str]) -> Result<String> {
        let words = [&*self.program, "hook", self.host.key].into_iter().chain(options.iter().copied());
        match cfg!(windows) {
            // Forward slashes mean the same to cmd, PowerShell and Git Bash, and none needs them escaped.
            true => Ok(words
                .map(|word| if word.contains(' ') { format!("\"{word}\"") } else { word.to_owned() }.replace('\\', "/"))
                .collect::<Vec<_>>()
                .join(" ")),
            false => Ok(shlex::try_join(words)?),
        }
    }

    fn hook_with_home(&self) -> Result<String> {
        self.hook(&self.home.iter().flat_map(|home| ["--home", home]).collect::<Vec<_>>())
    }

    /// One entry under `hooks` for each of the host's events.
    fn hooks(&self, file: &Path, entry: impl Fn(Moment) -> Value) -> Edit {
        let entries = self.host.events.iter().map(|(event, moment)| (*event, entry(*moment))).collect();
        Edit {
            file: file.to_owned(),
            change: Change::JsonHooks { mark: format!(" hook {}", self.host.key), entries, version: None },
        }
    }
}

/// The folder that a variable names, or else `default` in the home folder.
fn folder_from(name: &str, default: &str) -> Result<PathBuf> {
    variable(name).map_or_else(|| Ok(home_dir()?.join(default)), |folder| Ok(folder.into()))
}
