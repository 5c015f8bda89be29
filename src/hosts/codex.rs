//! Codex. A detached waiter wakes it with `codex queue`.
//!
//! Its daemon runs the hooks of every terminal, and ends a thread a minute after its terminal has closed.

use std::{process::Stdio, time::Duration};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    Host, IdleWake, USUAL, Wiring, claude_code,
    edit::{Change, Edit},
    folder_from,
};

/// Codex gives an MCP server only a few basic variables, unless they are named.
const FORWARDED: &[&str] = &[
    "KIZUNA_HOME",
    "KIZUNA_AGENT",
    "KIZUNA_HUB_URL",
    "KIZUNA_AGENT_TOKEN",
    "KIZUNA_BOX_CONFIG",
    "KIZUNA_TASK_ID",
    "KIZUNA_PORT",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
];

pub const HOST: Host = Host {
    key: "codex",
    title: "Codex",
    client: "codex",
    program: "codex",
    longest_wait: Duration::from_secs(290),
    folder: || folder_from("CODEX_HOME", ".codex"),
    edits,
    steps: &[
        "Codex runs new hooks only once you trust them: start it, and accept Kizuna's when it asks, or under /hooks.",
    ],
    events: &claude_code::EVENTS,
    is_headless: |command| command.iter().any(|word| ["exec", "e", "review"].contains(&&**word)),
    shares_process: true,
    idle_wake: IdleWake::FromHook(|thread, text| Box::pin(queue(thread, text))),
    can_be_woken: || which::which(HOST.program).is_ok(),
    ..USUAL
};

fn edits(wiring: &Wiring) -> Result<Vec<Edit>> {
    let check = json!({ "type": "command", "command": wiring.hook(&[])? });
    Ok(vec![
        Edit {
            file: wiring.folder.join("config.toml"),
            change: Change::TomlServer { command: wiring.program.clone(), forwarded: FORWARDED },
        },
        wiring.hooks(&wiring.folder.join("hooks.json"), |_| json!({ "hooks": [check] })),
    ])
}

async fn queue(thread: &str, text: &str) -> Result<()> {
    let output = tokio::process::Command::new(which::which(HOST.program)?)
        .args(["queue", &format!("--thread={thread}"), "--message", text])
        .stdin(Stdio::null())
        .output()
        .await?;
    ensure!(output.status.success(), "codex queue failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}
