//! OpenClaw. The MCP server starts a waiter, which wakes it through its gateway's `/hooks/wake`.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::{Host, IdleWake, USUAL, Wiring, edit::Edit, folder_from};
use crate::os::variable;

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
    can_be_woken: || gateway().is_ok(),
    ..USUAL
};

fn edits(wiring: &Wiring) -> Result<Vec<Edit>> {
    Ok(vec![wiring.server(
        &wiring.folder.join(CONFIG),
        &["mcp", "servers"],
        wiring.with_home(json!({ "command": wiring.program, "args": [] })),
    )])
}

/// The URL that wakes it, and the token for that.
fn gateway() -> Result<(String, String)> {
    let config: serde_json::Value = crate::files::read_edited_json(&(HOST.folder)()?.join(CONFIG))?.unwrap_or_default();
    let hooks = &config["hooks"];
    let token = hooks["token"].as_str().filter(|_| hooks["enabled"] == true).and_then(|token| {
        let name = token.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        name.map_or(Some(token.to_owned()), variable)
    });
    let port = config["gateway"]["port"].as_u64().unwrap_or(18_789);
    let path = hooks["path"].as_str().unwrap_or("hooks").trim_matches('/');
    Ok((format!("http://127.0.0.1:{port}/{path}/wake"), token.context("its hooks are off")?))
}

async fn wake(text: &str) -> Result<()> {
    let (url, token) = gateway()?;
    let client = crate::net::client(false).no_proxy().timeout(Duration::from_secs(10)).build()?;
    let request = client.post(url).bearer_auth(token).header("content-type", "application/json");
    request.body(json!({ "text": text, "mode": "now" }).to_string()).send().await?.error_for_status()?;
    Ok(())
}
