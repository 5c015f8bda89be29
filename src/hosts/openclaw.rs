//! OpenClaw. The MCP server starts a waiter, which wakes it through its gateway's `/hooks/wake`.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::{
    Host, IdleWake, USUAL, Wiring,
    edit::{Edit, read_lenient_json},
    folder_from,
};

const CONFIG: &str = "openclaw.json";

pub const HOST: Host = Host {
    key: "openclaw",
    title: "OpenClaw",
    client: "openclaw",
    program: "openclaw",
    longest_wait: Duration::from_secs(55),
    folder: || folder_from("OPENCLAW_STATE_DIR", ".openclaw"),
    edits,
    // That opens a way into the gateway, so it is the user's to do.
    steps: &[
        "For mail to wake it, set hooks.enabled to true and hooks.token to a secret in openclaw.json, and restart the gateway.",
    ],
    idle_wake: IdleWake::FromServer(|_, text| Box::pin(wake(text))),
    ..USUAL
};

fn edits(wiring: &Wiring) -> Result<Vec<Edit>> {
    Ok(vec![wiring.server(
        &wiring.folder.join(CONFIG),
        &["mcp", "servers"],
        wiring.with_home(json!({ "command": wiring.program, "args": [] })),
    )])
}

async fn wake(text: &str) -> Result<()> {
    let config = read_lenient_json(&(HOST.folder)()?.join(CONFIG))?;
    let hooks = &config["hooks"];
    let token = hooks["token"]
        .as_str()
        .filter(|_| hooks["enabled"] == true)
        .context("hooks.enabled and hooks.token are not set in openclaw.json")?;
    let (port, path) = (
        config["gateway"]["port"].as_u64().unwrap_or(18_789),
        hooks["path"].as_str().unwrap_or("hooks").trim_matches('/'),
    );
    let request = crate::net::client(false)
        .no_proxy()
        .timeout(Duration::from_secs(10))
        .build()?
        .post(format!("http://127.0.0.1:{port}/{path}/wake"));
    let body = json!({ "text": text, "mode": "now" }).to_string();
    request
        .bearer_auth(token)
        .header("content-type", "application/json")
        .body(body)
        .send()
        .await?
        .error_for_status()?;
    Ok(())
}
