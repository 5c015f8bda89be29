//! An MCP server process, and the host's side of its stdio.

use std::{collections::HashMap, process::Stdio};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout, Command},
};

use super::{Json, PATIENCE, Sandbox};

pub struct Mcp {
    pub process: Child,
    stdin: Option<ChildStdin>,
    stdout: Lines<BufReader<ChildStdout>>,
    early: HashMap<u64, Value>,
    last_id: u64,
    /// Sent as `_meta` with each call.
    pub meta: Value,
    /// The result of `initialize`.
    pub hello: Value,
}

impl Mcp {
    pub async fn start(machine: &Sandbox) -> Mcp {
        Self::of(&mut machine.kizuna(), "test-host").await
    }

    pub async fn joined(machine: &Sandbox, name: &str) -> Mcp {
        let mut mcp = Self::start(machine).await;
        mcp.call("join", json!({ "name": name })).await;
        mcp
    }

    pub async fn of(command: &mut Command, host: &str) -> Mcp {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdin, stdout) = (process.stdin.take(), BufReader::new(process.stdout.take().unwrap()).lines());
        let mut mcp =
            Mcp { process, stdin, stdout, early: HashMap::new(), last_id: 0, meta: json!({}), hello: Value::Null };
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": host, "version": "1" } });
        mcp.hello = mcp.request("initialize", hello).await;
        mcp.notify("notifications/initialized", json!({})).await;
        mcp
    }

    pub async fn notify(&mut self, method: &str, params: Value) {
        self.write(json!({ "jsonrpc": "2.0", "method": method, "params": params })).await;
    }

    async fn write(&mut self, message: Value) {
        self.write_text(&format!("{message}\n")).await;
    }

    pub async fn write_text(&mut self, text: &str) {
        self.stdin.as_mut().unwrap().write_all(text.as_bytes()).await.unwrap();
    }

    async fn ask(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params })).await;
        self.last_id
    }

    /// The whole result of a request.
    pub async fn result(&mut self, id: u64) -> Value {
        let mut response = self.response(id).await;
        assert!(response["result"].is_object(), "{response}");
        response["result"].take()
    }

    /// With a result or an error.
    pub async fn response(&mut self, id: u64) -> Value {
        while !self.early.contains_key(&id) {
            let line =
                tokio::time::timeout(PATIENCE * 2, self.stdout.next_line()).await.expect("the server answers").unwrap();
            let message: Value =
                serde_json::from_str(&line.expect("the server runs")).expect("stdout carries only JSON-RPC");
            self.early.extend(message["id"].as_u64().map(|id| (id, message)));
        }
        self.early.remove(&id).unwrap()
    }

    pub async fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.ask(method, params).await;
        self.result(id).await
    }

    /// Starts a call of `kizuna_TOOL`, for `finish`.
    pub async fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.ask("tools/call", json!({ "name": format!("kizuna_{tool}"), "arguments": arguments, "_meta": self.meta }))
            .await
    }

    /// A call's structured result. Also checks what must hold for every result.
    pub async fn finish(&mut self, id: u64) -> Value {
        let mut result = self.result(id).await;
        let text = checked_text(&result);
        assert_ne!(result["isError"], true, "{text}");
        assert_eq!(
            serde_json::from_str::<Value>(text).unwrap(),
            result["structuredContent"],
            "text and structure differ"
        );
        assert!(
            result["structuredContent"]["you"].as_str().is_some_and(|you| !you.is_empty())
                && result["structuredContent"]["unread"].is_u64(),
            "{text}"
        );
        result["structuredContent"].take()
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments).await;
        self.finish(id).await
    }

    /// The message of a call that must fail.
    pub async fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        let id = self.begin(tool, arguments).await;
        let result = self.result(id).await;
        assert_eq!(result["isError"], true, "{result}");
        serde_json::from_str::<Value>(checked_text(&result)).unwrap()["message"].str().to_owned()
    }

    /// Sends a task, and gives its id.
    pub async fn send(&mut self, to: &str, body: &str) -> String {
        self.call("send", json!({ "to": to, "body": body })).await["task_id"].str().to_owned()
    }

    pub async fn inbox(&mut self) -> Value {
        self.call("inbox", json!({})).await
    }

    /// Closes stdin, as a host does, and waits for a clean exit.
    pub async fn close(mut self) {
        self.stdin = None;
        assert!(
            tokio::time::timeout(PATIENCE, self.process.wait()).await.expect("the server exits").unwrap().success()
        );
    }

    pub async fn kill(mut self) {
        self.process.kill().await.unwrap();
    }

    /// Gives the results that it had written in full and nobody has taken, by id.
    pub async fn kill_and_read(mut self) -> HashMap<u64, Value> {
        self.process.kill().await.unwrap();
        while let Ok(Some(line)) = self.stdout.next_line().await {
            let message: Value = serde_json::from_str(&line).unwrap_or_default();
            self.early.extend(message["id"].as_u64().map(|id| (id, message)));
        }
        self.early.into_iter().map(|(id, mut response)| (id, response["result"].take())).collect()
    }
}

fn checked_text(result: &Value) -> &str {
    let text = result["content"][0]["text"].str();
    assert!(text.encode_utf16().count() < 24_000, "a result of {} characters", text.len());
    for prefix in ["at_", "es_", "ht_", "kad_"] {
        let is_token = |rest: &str| rest.bytes().take_while(u8::is_ascii_hexdigit).count() >= 48;
        assert!(!text.split(prefix).skip(1).any(is_token), "a token in {text}");
    }
    text
}
