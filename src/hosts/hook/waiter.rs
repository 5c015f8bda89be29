//! `kizuna hook HOST --wait`: waits for mail while a conversation is idle, and then wakes it.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::Result;

use super::{Hook, Said, wording};
use crate::{
    agent::{
        Identity,
        client::{Client, POLL, Request},
    },
    files::Lock,
    hosts::{Host, IdleWake},
    os::{self, ancestry::Process},
    protocol::wake::{Occasion, WakeIn, WakeQuery, WakeView},
};

/// Lets a tool call that was waiting for the letter take it first.
const HEAD_START: Duration = Duration::from_millis(150);
const LOOK_AROUND: Duration = Duration::from_secs(1);

impl Hook {
    /// A letter is announced only once, so a waiter that could not pass that on must not take it.
    pub(super) fn may_wait(&self) -> bool {
        !self.is_headless && !matches!(self.host.idle_wake, IdleWake::None) && (self.host.can_be_woken)()
    }

    /// Held by the conversation's one waiter, which ends if the file goes.
    fn waiter_lock(&self) -> Result<PathBuf> {
        Ok(self.session.home()?.0.join("waiters").join(self.key()))
    }

    pub(super) fn dismiss_waiter(&self) {
        let _ = self.waiter_lock().map(std::fs::remove_file);
    }

    /// For a host that does not run the waiter itself.
    pub(super) fn start_waiter(&self) -> Result<()> {
        if matches!(self.host.idle_wake, IdleWake::FromHook(_))
            && self.may_wait()
            && !Lock::is_held(&self.waiter_lock()?)
        {
            detach(self.host, self.conversation.id.as_deref(), self.host_process.as_ref().map(|process| process.id))?;
        }
        Ok(())
    }

    /// Ends with the host, at the latest.
    pub async fn wait(&self) -> Result<Said> {
        if !self.may_wait() || self.identity().await?.is_none() {
            return Ok(Said::Nothing);
        }
        let Some(only_waiter) = Lock::take_within(&self.waiter_lock()?, Duration::from_millis(20))? else {
            return Ok(Said::Nothing);
        };
        let id = self.conversation.id.as_deref().unwrap_or_default();
        let mut wake = self.next_wake().await;
        while let (IdleWake::FromServer(nudge), Some(text)) = (&self.host.idle_wake, &wake) {
            // Nothing would start another waiter, so this one outlasts a refusal.
            let _ = nudge(id, text).await;
            wake = self.next_wake().await;
        }
        // Before the wake, since the turn that it starts may end, and need the next waiter, at once.
        self.dismiss_waiter();
        drop(only_waiter);
        match (&self.host.idle_wake, wake) {
            (_, None) => Ok(Said::Nothing),
            (IdleWake::FromHook(nudge), Some(text)) => nudge(id, &text).await.map(|()| Said::Nothing),
            (_, Some(text)) => Ok(Said::Wake(text)),
        }
    }

    /// None once nobody is left to wake. It follows a conversation that joins as another agent.
    async fn next_wake(&self) -> Option<String> {
        loop {
            let Identity { client, .. } = self.sleeper().await?;
            let changed = async {
                while self.sleeper().await.is_some_and(|now| now.client.token() == client.token()) {
                    tokio::time::sleep(LOOK_AROUND).await;
                }
            };
            tokio::select! {
                letters = self.next_letters(&client) => return Some(wording(letters, 0)),
                () = changed => {}
            }
        }
    }

    /// The agent to wait for, while its conversation lasts.
    async fn sleeper(&self) -> Option<Identity> {
        let lasts = self.waiter_lock().ok()?.exists() && self.host_process.as_ref().is_none_or(Process::is_running);
        self.identity().await.ok()?.filter(|_| lasts)
    }

    /// Outlasts any outage. Only its first look starts the local hub, or `kizuna stop` would never hold.
    async fn next_letters(&self, client: &Client) -> i64 {
        let _ = client.url().await;
        let client = client.clone().impatient(false);
        loop {
            match self.claim_letters(&client).await {
                Ok(0) => {}
                Ok(letters) => return letters,
                Err(_) => tokio::time::sleep(LOOK_AROUND).await,
            }
        }
    }

    async fn claim_letters(&self, client: &Client) -> Result<i64> {
        let query = WakeQuery { conversation: Some(self.key()), wait: Some(POLL.as_secs_f64()) };
        let due: WakeView = client.call(Request::get("/api/v1/me/wake", &query).waiting(POLL)).await?;
        if due.letters == 0 {
            return Ok(0);
        }
        tokio::time::sleep(HEAD_START).await;
        // A host that has just closed must leave the letter to the next.
        anyhow::ensure!(self.sleeper().await.is_some(), "the conversation has ended");
        let claim = WakeIn { conversation: self.key(), occasion: Occasion::Idle, human_turn: false };
        Ok(client.post::<WakeView>("/api/v1/me/wake", &claim).await?.letters)
    }
}

impl Host {
    /// For a host with no hooks: called by its MCP server once that has an agent.
    pub fn start_waiter_from_server(&self) -> Result<()> {
        match self.idle_wake {
            IdleWake::FromServer(_) => detach(self, None, os::ancestry::parent_id()),
            _ => Ok(()),
        }
    }
}

fn detach(host: &Host, conversation: Option<&str>, host_pid: Option<u32>) -> Result<()> {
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
