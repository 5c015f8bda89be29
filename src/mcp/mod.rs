//! The MCP face: the tools of `agent`, served on stdio and over HTTP.

pub mod catalogue;
pub mod http;
mod receipts;
mod schema;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
        PaginatedRequestParams, RequestId, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    transport::{async_rw::AsyncRwTransport, io::stdio_pipes},
};
use tokio::sync::Semaphore;

use self::receipts::Receipts;
use crate::{
    agent::{Conversation, Face, Session},
    hosts::{Host, USUAL_WAIT},
    os::variable,
    protocol::VERSION,
};

/// Proxies and hosts give up on a response that has not begun within a minute.
const LONGEST_HTTP_WAIT: Duration = Duration::from_secs(55);

/// One JSON-RPC message: the largest letter, with every character escaped.
const MESSAGE_BYTES: usize = 4 << 20;
/// Each holds a socket, and further calls wait their turn. The hub lets only 128 of them be waits.
const CALLS_AT_ONCE: usize = 160;

struct Server {
    source: Source,
}

enum Source {
    Stdio(Box<Stdio>),
    /// Each request brings its own `http::Exchange`.
    Http,
}

struct Stdio {
    session: Session,
    receipts: Arc<Receipts>,
    has_waiter: AtomicBool,
    turns: Semaphore,
}

/// Serves until the host closes stdin.
pub async fn serve_stdio(session: Session) -> anyhow::Result<()> {
    let (receipts, (stdin, stdout)) = (Arc::new(Receipts::default()), stdio_pipes());
    let transport =
        receipts.clone().watching(AsyncRwTransport::new_server(stdin, stdout).with_max_line_length(MESSAGE_BYTES));
    let source = Source::Stdio(Box::new(Stdio {
        session,
        receipts: receipts.clone(),
        has_waiter: false.into(),
        turns: Semaphore::new(CALLS_AT_ONCE),
    }));
    let serve = async {
        // A host that leaves before its first request is no failure.
        if let Ok(running) = (Server { source }).serve(transport).await {
            running.waiting().await?;
        }
        anyhow::Ok(())
    };
    let stop = crate::os::stop_signal()?;
    tokio::select! { served = serve => served?, () = stop => {} }
    receipts.settle().await;
    Ok(())
}

fn conversation(context: &RequestContext<RoleServer>) -> Conversation {
    let client = context.client_info().map_or_else(|| "unknown".to_owned(), |client| client.name);
    let known = Host::of_client(&client);
    let host = known.map_or(client, |host| host.key.to_owned());
    // Codex serves many conversations from one process, and names the thread in each call. Another host
    // that Claude Code has started inherits its session's id, so that counts only for Claude Code itself.
    let thread = context.meta.get("threadId").and_then(|id| id.as_str()).map(str::to_owned);
    Conversation {
        face: Face::Tool,
        host_pid: crate::os::ancestry::parent_id().filter(|_| thread.is_none()),
        id: thread.or_else(|| variable("CLAUDE_CODE_SESSION_ID").filter(|_| host == "claude-code")),
        host,
        longest_wait: known.map_or(USUAL_WAIT, |host| host.longest_wait),
        ..Conversation::default()
    }
}

impl Stdio {
    /// None if the host leaves first.
    async fn call(
        &self,
        conversation: &Conversation,
        request: CallToolRequestParams,
        id: RequestId,
    ) -> Option<CallToolResult> {
        let call = async {
            let _turn = self.turns.acquire().await;
            self.receipts.settle().await;
            catalogue::call(&self.session, conversation, request).await
        };
        // A call that is under way when the host leaves gets a moment to finish, but no wait goes on.
        let host_left = async {
            self.receipts.host_left.cancelled().await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        let (result, shown) = tokio::select! { called = call => called, () = host_left => return None };
        shown.into_iter().for_each(|shown| self.receipts.expect(id.clone(), shown));
        if result.is_error != Some(true) && !self.has_waiter.swap(true, Relaxed) {
            // Without a waiter, mail only waits for the next call.
            let _ = Host::named(&conversation.host).map(Host::start_waiter_from_server);
        }
        Some(result)
    }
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
            let Source::Stdio(stdio) = &self.source else {
                let exchange: &http::Exchange = context.extensions.get::<::http::request::Parts>()?.extensions.get()?;
                let conversation =
                    Conversation { longest_wait: conversation.longest_wait.min(LONGEST_HTTP_WAIT), ..conversation };
                let (result, shown) = catalogue::call(&exchange.session, &conversation, request).await;
                exchange.shown.lock().extend(shown);
                return Some(result);
            };
            stdio.call(&conversation, request, context.id.clone()).await
        };
        let result = context.ct.run_until_cancelled(call).await.flatten();
        result.map(Into::into).ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))
    }
}
