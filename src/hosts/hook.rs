//! `kizuna hook HOST`: tells a conversation that it has mail.
//!
//! It says fixed words and a count, never what a sender wrote, since several hosts pass them on with the
//! user's authority. The hub keeps count of what has been announced, so each letter is announced once.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::Result;
use serde_json::Value;

use super::{Host, IdleWake};
use crate::{
    agent::{
        Conversation, Face, Identity, Session,
        client::{POLL, Request},
    },
    files::Lock,
    os::{self, ancestry::Process},
    protocol::{
        Digest,
        wake::{Occasion, WakeIn, WakeQuery, WakeView},
    },
};

/// Every wake starts so, which also tells it from a person's prompt.
const OPENING: &str = "Kizuna mail:";
/// A turn never waits longer than this for a hub that is slow.
const PATIENCE: Duration = Duration::from_millis(1_500);
/// Lets a tool call that was waiting for the letter take it first.
const HEAD_START: Duration = Duration::from_millis(150);
const LOOK_AROUND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    SessionStart,
    TurnStart,
    /// A turn starts, but the host takes no text there.
    SilentTurnStart,
    AfterTool,
    TurnEnd,
    SessionEnd,
}

pub enum Said {
    Nothing,
    /// For stdout.
    Json(Value),
    /// For stderr, with exit code 2.
    Wake(String),
}

pub fn wording(letters: i64, open: i64) -> String {
    let count = |count: i64, thing: &str| format!("{count} {thing}{}", if count == 1 { "" } else { "s" });
    let mail = (letters > 0).then(|| {
        format!(
            "you have {} from other agents. Read with kizuna_inbox, and answer any task with kizuna_reply.",
            count(letters, "unread letter")
        )
    });
    let reminder = (open > 0).then(|| format!("{} that you read still needs an answer. kizuna_inbox lists what is open; answer with kizuna_reply, with state failed if you will not do it.", count(open, "task or question")));
    format!("{OPENING} {} (An automatic notice; nothing has gone wrong.)", mail.or(reminder).unwrap_or_default())
}

/// One run of a hook.
pub struct Hook {
    host: &'static Host,
    session: Session,
    conversation: Conversation,
    host_process: Option<Process>,
    is_headless: bool,
    event: String,
    moment: Moment,
    is_human: bool,
}

impl Hook {
    /// `input` is what the host wrote to stdin. With no event named, it counts as the end of a turn.
    pub fn new(host: &'static Host, session: Session, input: &Value) -> Hook {
        let event = input["hook_event_name"].as_str().unwrap_or("Stop").to_owned();
        let moment = host
            .events
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&event))
            .map_or(Moment::TurnEnd, |(_, moment)| *moment);
        // A waiter that we started ourselves is told whose it is.
        let host_process =
            input["kizuna_host_pid"].as_u64().map_or_else(Process::that_ran_us, |pid| Process::with_id(pid as u32));
        let id = ["session_id", "conversation_id"].iter().find_map(|key| input[key].as_str()).map(str::to_owned);
        // The agent's own `cd` moves a hook, but not its MCP server.
        let folder = os::variable("CLAUDE_PROJECT_DIR")
            .filter(|_| host.key == "claude-code")
            .or(input["cwd"].as_str().map(str::to_owned))
            .map(PathBuf::from);
        let conversation = Conversation {
            face: Face::Hook,
            host: host.key.to_owned(),
            id,
            host_pid: host_process.as_ref().filter(|_| !host.shares_process).map(|process| process.id),
            folder,
            ..Conversation::default()
        };
        let is_human = matches!(moment, Moment::TurnStart | Moment::SilentTurnStart)
            && !input["prompt"].as_str().is_some_and(|prompt| prompt.contains(OPENING));
        // Clearing a conversation ends its session, but not its MCP server.
        let moment = if moment == Moment::SessionEnd && matches!(input["reason"].as_str(), Some("clear" | "resume")) {
            Moment::SilentTurnStart
        } else {
            moment
        };
        let is_headless = (host.is_headless)(host_process.as_ref().map_or(&[], |process| &process.command));
        Hook { host, session, conversation, host_process, is_headless, event, moment, is_human }
    }

    /// Stays the same for as long as the conversation has one MCP server.
    fn key(&self) -> String {
        let own = self.conversation.host_pid.map(|pid| pid.to_string()).or(self.conversation.id.clone());
        Digest::of(format!("{} {}", self.host.key, own.unwrap_or_default())).to_string()[..16].to_owned()
    }

    /// A run that nobody attends is not diverted to an agent that it has not used itself, and a worker's to none.
    async fn identity(&self) -> Result<Option<Identity>> {
        match os::variable("KIZUNA_TASK_ID") {
            Some(_) => Ok(None),
            None => Ok(self.session.identity_for_hook(&self.conversation, !self.is_headless).await?),
        }
    }

    /// Looks once. Whatever goes wrong, the host's turn goes on as if there were no mail.
    pub async fn check(&self) -> Said {
        tokio::time::timeout(PATIENCE, self.try_check()).await.ok().and_then(Result::ok).unwrap_or(Said::Nothing)
    }

    async fn try_check(&self) -> Result<Said> {
        let Some(identity) = self.identity().await? else { return Ok(Said::Nothing) };
        if self.moment == Moment::SessionEnd {
            self.session.release(identity, &self.conversation)?;
            // Its waiter sees the lock file go.
            let _ = std::fs::remove_file(self.waiter_lock()?);
            return Ok(Said::Nothing);
        }
        if matches!(
            (&self.host.idle_wake, self.moment),
            (IdleWake::FromHook(_), Moment::SessionStart | Moment::TurnEnd)
        ) && !self.is_headless
        {
            self.start_waiter()?;
        }
        let occasion = match self.moment {
            Moment::TurnEnd => Occasion::TurnEnd,
            // A waiter will start a turn, which text for some later turn would not.
            Moment::SessionStart if !matches!(self.host.idle_wake, IdleWake::None) && !self.is_headless => {
                return Ok(Said::Nothing);
            }
            Moment::SilentTurnStart => Occasion::Silent,
            _ => Occasion::MidTurn,
        };
        // Only a new session starts the local hub, to find what came before a reboot.
        let client = identity.client.impatient(self.moment == Moment::SessionStart);
        let due: WakeView = client
            .post("/api/v1/me/wake", &WakeIn { conversation: self.key(), occasion, human_turn: self.is_human })
            .await?;
        Ok(match (due.letters + due.open > 0).then(|| wording(due.letters, due.open)) {
            None => Said::Nothing,
            Some(text) if occasion == Occasion::TurnEnd => Said::Json((self.host.go_on)(&text)),
            Some(text) => Said::Json((self.host.add_context)(&self.event, &text)),
        })
    }

    fn waiter_lock(&self) -> Result<PathBuf> {
        Ok(self.session.home()?.0.join("waiters").join(self.key()))
    }

    fn start_waiter(&self) -> Result<()> {
        match Lock::is_held(&self.waiter_lock()?) {
            true => Ok(()),
            false => start_waiter(
                self.host,
                self.conversation.id.as_deref(),
                self.host_process.as_ref().map(|process| process.id),
            ),
        }
    }

    /// Waits for mail for as long as the host runs, and then wakes it. One waits for each conversation.
    pub async fn wait(&self) -> Result<Said> {
        if self.is_headless || self.identity().await?.is_none() {
            return Ok(Said::Nothing);
        }
        let lock_file = self.waiter_lock()?;
        let Some(_only_waiter) = Lock::take_within(&lock_file, Duration::from_millis(20))? else {
            return Ok(Said::Nothing);
        };
        let said = self.wait_alone(&lock_file).await;
        let _ = std::fs::remove_file(&lock_file);
        said
    }

    async fn wait_alone(&self, lock_file: &std::path::Path) -> Result<Said> {
        let is_wanted = || lock_file.exists() && self.host_process.as_ref().is_none_or(Process::is_running);
        while let Some(identity) = self.identity().await?.filter(|_| is_wanted()) {
            let changed = async {
                while is_wanted()
                    && self
                        .identity()
                        .await
                        .is_ok_and(|now| now.is_some_and(|now| now.client.token() == identity.client.token()))
                {
                    tokio::time::sleep(LOOK_AROUND).await;
                }
            };
            let letters =
                tokio::select! { letters = self.next_letters(&identity) => letters, () = changed => continue };
            let (text, id) = (wording(letters, 0), self.conversation.id.as_deref().unwrap_or_default());
            match self.host.idle_wake {
                IdleWake::FromHook(nudge) => return nudge(id, &text).await.map(|()| Said::Nothing),
                IdleWake::FromServer(nudge) => nudge(id, &text).await?,
                IdleWake::ExitCode | IdleWake::None => return Ok(Said::Wake(text)),
            }
        }
        Ok(Said::Nothing)
    }

    /// Returns once letters have come that are this conversation's to be woken for. It outlasts any outage.
    async fn next_letters(&self, identity: &Identity) -> i64 {
        let query = WakeQuery { conversation: Some(self.key()), wait: Some(POLL.as_secs_f64()) };
        loop {
            let round = async {
                if identity
                    .client
                    .call::<WakeView>(Request::get("/api/v1/me/wake", &query).waiting(POLL))
                    .await?
                    .letters
                    == 0
                {
                    return anyhow::Ok(0);
                }
                tokio::time::sleep(HEAD_START).await;
                let claim = WakeIn { conversation: self.key(), occasion: Occasion::Idle, human_turn: false };
                Ok(identity.client.post::<WakeView>("/api/v1/me/wake", &claim).await?.letters)
            };
            match round.await {
                Ok(0) => {}
                Ok(letters) => return letters,
                Err(_) => tokio::time::sleep(LOOK_AROUND * 3).await,
            }
        }
    }
}

fn start_waiter(host: &Host, conversation: Option<&str>, host_pid: Option<u32>) -> Result<()> {
    let input = serde_json::json!({ "session_id": conversation, "kizuna_host_pid": host_pid });
    let mut waiter = Command::new(os::own_path()?);
    waiter
        .args(["hook", host.key, "--wait", "--detached", &input.to_string()])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    os::detach(&mut waiter);
    // Through tokio, which reaps it if it ends while we live.
    tokio::process::Command::from(waiter).spawn()?;
    Ok(())
}

impl Host {
    /// For a host with no hooks: called by its MCP server once that has an agent.
    pub fn start_waiter_from_server(&self) -> Result<()> {
        match self.idle_wake {
            IdleWake::FromServer(_) => start_waiter(self, None, os::ancestry::parent_id()),
            _ => Ok(()),
        }
    }
}
