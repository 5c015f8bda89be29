//! OpenCode. It has no hooks, but a plugin: that runs the hook, and starts a turn through OpenCode's own API.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{
    Host, IdleWake, USUAL, Wiring, claude_code,
    edit::{Change, Edit},
    folder_from,
};

pub const HOST: Host = Host {
    key: "opencode",
    title: "OpenCode",
    client: "opencode",
    program: "opencode",
    longest_wait: Duration::from_secs(55),
    folder: || Ok(folder_from("XDG_CONFIG_HOME", ".config")?.join("opencode")),
    edits,
    // The plugin speaks as Claude Code's hooks do.
    events: &claude_code::EVENTS,
    is_headless: |command| command.iter().take(3).any(|word| word == "run"),
    idle_wake: IdleWake::ExitCode,
    ..USUAL
};

fn edits(wiring: &Wiring) -> Result<Vec<Edit>> {
    let [commented, plain] = ["opencode.jsonc", "opencode.json"].map(|name| wiring.folder.join(name));
    let file = if plain.exists() && !commented.exists() { plain } else { commented };
    let plugin = include_str!("opencode.js").replacen(
        "\"kizuna\"; // set by kizuna setup",
        &format!("{};", json!(wiring.program)),
        1,
    );
    Ok(vec![
        wiring.server(&file, &["mcp"], json!({ "type": "local", "command": [wiring.program] })),
        Edit { file: wiring.folder.join("plugins/kizuna.js"), change: Change::OwnFile(plugin) },
    ])
}
