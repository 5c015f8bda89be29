//! Cursor. Nothing wakes it when idle, so it is told at the start of a session, after each tool and at the end of a turn.

use anyhow::Result;
use serde_json::json;

use super::{
    Host, USUAL, Wiring,
    edit::{Change, Edit},
    hook::Moment,
};
use crate::os;

pub const HOST: Host = Host {
    key: "cursor",
    title: "Cursor",
    client: "cursor",
    program: "cursor",
    folder: || Ok(os::home_dir()?.join(".cursor")),
    edits,
    steps: &["Turn the kizuna server on in Cursor's MCP settings, if it asks."],
    events: &[
        ("sessionStart", Moment::SessionStart),
        // Its hook there can add no text, but shows that a person has spoken.
        ("beforeSubmitPrompt", Moment::SilentTurnStart),
        ("postToolUse", Moment::AfterTool),
        ("stop", Moment::TurnEnd),
    ],
    add_context: |_, text| json!({ "additional_context": text }),
    go_on: |text| json!({ "followup_message": text }),
    ..USUAL
};

fn edits(wiring: &Wiring) -> Result<Vec<Edit>> {
    let command = wiring.hook_with_home()?;
    let mut hooks = wiring.hooks(&wiring.folder.join("hooks.json"), |_| json!({ "command": command }));
    if let Change::JsonHooks { version, .. } = &mut hooks.change {
        *version = Some(1);
    }
    Ok(vec![
        wiring.server(
            &wiring.folder.join("mcp.json"),
            &["mcpServers"],
            wiring.with_home(json!({ "command": wiring.program, "args": [] })),
        ),
        hooks,
    ])
}
