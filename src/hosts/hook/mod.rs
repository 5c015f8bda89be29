//! `kizuna hook HOST`: tells a conversation that it has mail.
//!
//! It says fixed words and a count, never what a sender wrote, since several hosts pass them on with the
//! user's authority. The hub keeps count of what has been announced, so each letter is announced once.

mod waiter;

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use serde_json::Value;

use super::Host;
use crate::{
    agent::{Conversation, Face, Identity, Session},
    os::{self, ancestry::Process},
    protocol::{
        Digest,
        wake::{Occasion, WakeIn, WakeView},
    },
};

/// Every wake starts so, which also tells it from a person's prompt.
const OPENING: &str = "Kizuna mail:";
/// A turn never waits longer than this for a hub that is slow.
const PATIENCE: Duration = Duration::from_millis(1_500);

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    SessionStart,
    TurnStart,
    /// A turn starts, but the host takes no text there.
    SilentTurnStart,
    AfterTool,
    TurnEnd,
    SessionEnd,
    /// Nothing to do.
    Passing,
}

impl Moment {
    fn of(host: &Host, event: &str, input: &Value) -> Moment {
        let named = host.events.iter().find(|(name, _)| name.eq_ignore_ascii_case(event));
        match named.map_or(Moment::TurnEnd, |(_, moment)| *moment) {
            // Clearing a conversation ends its session, but not its MCP server.
            Moment::SessionEnd if matches!(input["reason"].as_str(), Some("clear" | "resume")) => Moment::Passing,
            // What a subagent is told never reaches the conversation, and its prompt is no person's.
            _ if input["agent_id"].is_string() => Moment::Passing,
            moment => moment,
        }
    }
}

pub enum Said {
    Nothing,
    /// For stdout.
    Json(Value),
    /// For stderr, with exit code 2.
    Wake(String),
}

/// Tells of unread letters, or else of open tasks.
pub fn wording(letters: i64, open: i64) -> String {
    let news = match (letters, open) {
        (0, _) => format!(
            "of the tasks and questions that you read, {open} still {} an answer. kizuna_inbox lists them. \
             Answer with kizuna_reply, with state failed for what you will not do.",
            if open == 1 { "needs" } else { "need" }
        ),
        _ => format!(
            "you have {letters} unread {} from other agents. Read with kizuna_inbox, and answer any task with \
             kizuna_reply.",
            if letters == 1 { "letter" } else { "letters" }
        ),
    };
    format!("{OPENING} {news} (An automatic notice; nothing has gone wrong.)")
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
        let moment = Moment::of(host, &event, input);
        // A waiter that we started ourselves is told whose it is.
        let host_process =
            input["kizuna_host_pid"].as_u64().map_or_else(Process::that_ran_us, |pid| Some(Process::known(pid as u32)));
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
            self.dismiss_waiter();
            return Ok(Said::Nothing);
        }
        if matches!(self.moment, Moment::SessionStart | Moment::TurnEnd) {
            self.start_waiter()?;
        }
        let occasion = match self.moment {
            Moment::TurnEnd => Occasion::TurnEnd,
            // A waiter will start a turn, which text for some later turn would not.
            Moment::SessionStart if self.may_wait() => return Ok(Said::Nothing),
            Moment::Passing => return Ok(Said::Nothing),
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
}
