//! VS Code's agent. Nothing wakes it when idle, so it is told at the start of a session, after each tool and at the end of a turn.

use anyhow::Result;
use serde_json::json;

use super::{Host, USUAL, Wiring, edit::Edit, hook::Moment};
use crate::os;

pub const HOST: Host = Host {
    key: "vscode",
    title: "VS Code",
    client: "visual studio code",
    program: "code",
    folder: || Ok(os::config_dir()?.join("Code/User")),
    edits,
    steps: &[
        "Trust the kizuna server when VS Code first starts it. Its agent hooks are a preview, and may need turning on.",
    ],
    events: &[
        ("SessionStart", Moment::SessionStart),
        ("UserPromptSubmit", Moment::SilentTurnStart),
        ("PostToolUse", Moment::AfterTool),
        ("Stop", Moment::TurnEnd),
    ],
    go_on: |text| json!({ "hookSpecificOutput": { "hookEventName": "Stop", "decision": "block", "reason": text } }),
    ..USUAL
};

fn edits(wiring: &Wiring) -> Result<Vec<Edit>> {
    let (server, command) =
        (wiring.with_home(json!({ "type": "stdio", "command": wiring.program, "args": [] })), wiring.hook_with_home()?);
    Ok(vec![
        wiring.server(&wiring.folder.join("mcp.json"), &["servers"], server),
        wiring.hooks(
            &os::home_dir()?.join(".copilot/hooks/kizuna.json"),
            |_| json!({ "type": "command", "command": command }),
        ),
    ])
}
