//! The MCP face: the tools of `agent`, served on stdio.

pub mod catalogue;
mod receipts;
mod schema;

use std::{sync::Arc, time::Duration};

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
        ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    transport::{async_rw::AsyncRwTransport, io::stdio_pipes},
};

use self::receipts::Receipts;
use crate::{
    agent::{Conversation, Face, Session},
    os::variable,
    protocol::VERSION,
};

struct Server {
    session: Session,
    receipts: Arc<Receipts>,
}

/// Serves until the host closes stdin.
pub async fn serve_stdio(session: Session) -> anyhow::Result<()> {
    let (receipts, (stdin, stdout)) = (Arc::new(Receipts::default()), stdio_pipes());
    let transport = receipts.clone().watching(AsyncRwTransport::new_server(stdin, stdout));
    let serve = async {
        // A host that leaves before its first request is no failure.
        if let Ok(running) = (Server { session, receipts: receipts.clone() }).serve(transport).await {
            running.waiting().await?;
        }
        anyhow::Ok(())
    };
    let stop = crate::os::stop_signal()?;
    tokio::select! { served = serve => served?, () = stop => {} }
    receipts.settle().await;
    Ok(())
}

/// Just under the time after which each host gives up on a call.
fn longest_wait(host: &str) -> Duration {
    Duration::from_secs(match host {
        "claude-code" => 1_740,
        "gemini-cli-mcp-client" => 590,
        "codex-mcp-client" => 290,
        "opencode" => 55,
        _ => 45,
    })
}

fn conversation(context: &RequestContext<RoleServer>) -> Conversation {
    let host = context.client_info().map_or_else(|| "unknown".to_owned(), |client| client.name);
    // Codex serves many conversations from one process, and names the thread in each call. Another host
    // that Claude Code has started inherits its session's id, so that counts only for Claude Code itself.
    let thread = context.meta.get("threadId").and_then(|id| id.as_str()).map(str::to_owned);
    let id = thread.or_else(|| variable("CLAUDE_CODE_SESSION_ID").filter(|_| host == "claude-code"));
    Conversation { face: Face::Tool, longest_wait: longest_wait(&host), host, id, machine_wide: false }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("kizuna", VERSION))
            .with_instructions(include_str!("../../tools/instructions.md").trim())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(catalogue::tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let conversation = conversation(&context);
        let call = async {
            self.receipts.settle().await;
            catalogue::call(&self.session, &conversation, &request.name, request.arguments.unwrap_or_default()).await
        };
        // A call that is under way when the host leaves gets a moment to finish, but no wait goes on.
        let host_left = async {
            self.receipts.host_left.cancelled().await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        let finished = tokio::select! { called = call => Some(called), () = context.ct.cancelled() => None, () = host_left => None };
        let Some((result, shown)) = finished else {
            return Err(ErrorData::internal_error("the call was cancelled", None));
        };
        if let Some(shown) = shown {
            self.receipts.expect(context.id, shown);
        }
        Ok(result.into())
    }
}
