//! Claude Code. An `asyncRewake` hook waits in the background, and wakes it by exiting 2.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{Host, IdleWake, USUAL, Wiring, edit::Edit, folder_from, hook::Moment};
use crate::os::variable;

/// The events that Codex and VS Code also have.
pub const EVENTS: [(&str, Moment); 5] = [
    ("SessionStart", Moment::SessionStart),
    ("UserPromptSubmit", Moment::TurnStart),
    ("PostToolUse", Moment::AfterTool),
    ("Stop", Moment::TurnEnd),
    ("SessionEnd", Moment::SessionEnd),
];

const A_WEEK_S: u32 = 604_800;

pub const HOST: Host = Host {
    key: "claude-code",
    title: "Claude Code",
    client: "claude-code",
    program: "claude",
    longest_wait: Duration::from_secs(1_740),
    folder: || folder_from("CLAUDE_CONFIG_DIR", ".claude"),
    edits,
    steps: &[
        "So that a woken agent need not wait for your approval, add \"mcp__kizuna\" to the allow list in /permissions. \
         With -p, pass --allowedTools mcp__kizuna.",
    ],
    events: &EVENTS,
    // Under -p a background hook holds the run up, as it would in another host that reads these settings.
    is_headless: |_| {
        variable("CLAUDE_CODE_ENTRYPOINT").is_none_or(|entry| entry.starts_with("sdk"))
            || variable("CLAUDE_CODE_SESSION_ATTENDED").is_some_and(|attended| attended == "0")
    },
    idle_wake: IdleWake::ExitCode,
    ..USUAL
};

fn edits(wiring: &Wiring) -> Result<Vec<Edit>> {
    let check = json!({ "type": "command", "command": wiring.hook(&[])?, "timeout": 10 });
    let wait =
        json!({ "type": "command", "command": wiring.hook(&["--wait"])?, "asyncRewake": true, "timeout": A_WEEK_S });
    Ok(vec![
        wiring.server(
            &folder_from("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"),
            &["mcpServers"],
            json!({ "type": "stdio", "command": wiring.program, "args": [] }),
        ),
        wiring.hooks(&wiring.folder.join("settings.json"), |moment| match moment {
            Moment::SessionStart => json!({ "hooks": [wait] }),
            Moment::TurnEnd => json!({ "hooks": [check, wait] }),
            _ => json!({ "hooks": [check] }),
        }),
    ])
}
