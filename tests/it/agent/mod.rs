//! What an agent sees, through MCP and the command line.

mod commands;
mod conversations;
mod exchange;
mod hooks;
mod identity;
mod input;
mod local_hub;
mod over_http;
mod reading;
mod remote;
mod schemas;
mod setup;
mod waiters;

use crate::support::*;

/// Two joined agents on the local hub of one machine.
async fn pair() -> (Sandbox, Mcp, Mcp) {
    let machine = Sandbox::new();
    let (coder, reviewer) = (Mcp::joined(&machine, "coder").await, Mcp::joined(&machine, "reviewer").await);
    (machine, coder, reviewer)
}
