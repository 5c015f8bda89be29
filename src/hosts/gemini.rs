//! Gemini CLI. Nothing wakes it when idle, so it is told at the start and the end of a turn, and after each tool.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{Host, USUAL, Wiring, edit::Edit, folder_from, hook::Moment};

pub const HOST: Host = Host {
    key: "gemini",
    title: "Gemini CLI",
    client: "gemini-cli",
    program: "gemini",
    longest_wait: Duration::from_secs(590),
    folder: || Ok(folder_from("GEMINI_CLI_HOME", "")?.join(".gemini")),
    edits,
    steps: &[
        "Gemini CLI starts no MCP server in a folder that you have not trusted.",
        "To run Kizuna's tools without being asked, and with -p, add \"trust\": true to its entry in settings.json.",
    ],
    events: &[("BeforeAgent", Moment::TurnStart), ("AfterTool", Moment::AfterTool), ("AfterAgent", Moment::TurnEnd)],
    go_on: |text| json!({ "decision": "deny", "reason": text }),
    is_headless: |command| {
        command.iter().any(|word| word == "-p" || word == "--prompt" || word.starts_with("--prompt="))
    },
    ..USUAL
};

fn edits(wiring: &Wiring) -> Result<Vec<Edit>> {
    let (file, check) = (
        wiring.folder.join("settings.json"),
        json!({ "type": "command", "name": "kizuna", "command": wiring.hook(&[])?, "timeout": 10_000 }),
    );
    // It drops any inherited variable whose name holds TOKEN.
    let server =
        json!({ "command": wiring.program, "args": [], "env": { "KIZUNA_AGENT_TOKEN": "$KIZUNA_AGENT_TOKEN" } });
    Ok(vec![wiring.server(&file, &["mcpServers"], server), wiring.hooks(&file, |_| json!({ "hooks": [check] }))])
}
