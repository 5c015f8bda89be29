//! `kizuna demo`: two real MCP server processes do a task, with a question in the middle.

use std::{process::Stdio, time::Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout},
};

use super::{render::print, throwaway::Throwaway};
use crate::agent::{home::Home, local_hub::own_program};

/// Plays an agent host: one server process, called over stdio.
struct Host {
    name: &'static str,
    server: Child,
    requests: ChildStdin,
    responses: Lines<BufReader<ChildStdout>>,
    next_id: u64,
}

impl Host {
    async fn start(home: &Home, name: &'static str) -> Result<Host> {
        let mut server = tokio::process::Command::from(own_program(home)?)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let (requests, responses) =
            (server.stdin.take().expect("piped"), BufReader::new(server.stdout.take().expect("piped")).lines());
        let mut host = Host { name, server, requests, responses, next_id: 0 };
        host.request("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": name, "version": "1" } })).await?;
        host.response().await?;
        host.write(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await?;
        Ok(host)
    }

    async fn write(&mut self, message: Value) -> Result<()> {
        Ok(self.requests.write_all(format!("{message}\n").as_bytes()).await?)
    }

    async fn request(&mut self, method: &str, params: Value) -> Result<()> {
        self.next_id += 1;
        self.write(json!({ "jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params })).await
    }

    async fn response(&mut self) -> Result<Value> {
        let line = self.responses.next_line().await?.context("the MCP server stopped")?;
        let result = serde_json::from_str::<Value>(&line)?["result"].take();
        ensure!(result.is_object() && result["isError"] != true, "a call by {} failed: {line}", self.name);
        Ok(result)
    }

    /// Starts a call that may wait. `finish` gives its result.
    async fn begin(&mut self, tool: &str, arguments: Value) -> Result<()> {
        print(&format!("{:<8} → {tool} {arguments}", self.name))?;
        self.request("tools/call", json!({ "name": tool, "arguments": arguments })).await
    }

    /// Prints the fields at these JSON pointers.
    async fn finish(&mut self, pointers: &[&str]) -> Result<Value> {
        let result = self.response().await?["structuredContent"].take();
        let field = |pointer: &&str| Some(format!("{}: {}", pointer.rsplit('/').next()?, result.pointer(pointer)?));
        let fields: Option<Vec<String>> = pointers.iter().map(field).collect();
        print(&format!(
            "{:<8} ← {}",
            self.name,
            fields.with_context(|| format!("an unexpected result: {result}"))?.join(", ")
        ))?;
        Ok(result)
    }

    async fn call(&mut self, tool: &str, arguments: Value, pointers: &[&str]) -> Result<Value> {
        self.begin(tool, arguments).await?;
        self.finish(pointers).await
    }
}

pub async fn run() -> Result<()> {
    const LETTER: &[&str] = &["/letters/0/kind", "/letters/0/from", "/letters/0/body"];
    let hub = Throwaway::start().await?;
    let (mut coder, mut reviewer) = (Host::start(&hub.home, "coder").await?, Host::start(&hub.home, "reviewer").await?);
    print("Two MCP servers and a throwaway hub are running. The calls are scripted; the results are real.\n")?;
    coder.call("kizuna_join", json!({ "name": "coder" }), &["/agent_id"]).await?;
    reviewer.call("kizuna_join", json!({ "name": "reviewer", "capabilities": "Reviews Rust" }), &["/agent_id"]).await?;
    coder.call("kizuna_directory", json!({ "query": "rust" }), &["/agents/0/name", "/agents/0/status"]).await?;

    print("")?;
    let started = Instant::now();
    coder
        .begin("kizuna_send", json!({ "to": "reviewer", "body": "Please review the retry loop.", "wait": 30 }))
        .await?;
    let task_id = reviewer.call("kizuna_inbox", json!({ "wait": 30 }), LETTER).await?["letters"][0]["task_id"].take();
    reviewer
        .call(
            "kizuna_reply",
            json!({ "task_id": task_id, "state": "input-required", "message": "On which branch?" }),
            &["/state"],
        )
        .await?;
    coder.finish(&["/state", "/message"]).await?;

    print("")?;
    coder.call("kizuna_reply", json!({ "task_id": task_id, "message": "fix/backoff" }), &["/state"]).await?;
    coder.begin("kizuna_task", json!({ "task_id": task_id, "wait": 30 })).await?;
    reviewer.call("kizuna_inbox", json!({ "wait": 30 }), LETTER).await?;
    reviewer
        .call(
            "kizuna_reply",
            json!({ "task_id": task_id, "message": "Approved, once the delay has a cap." }),
            &["/state"],
        )
        .await?;
    let done = coder.finish(&["/state", "/message"]).await?;
    ensure!(done["state"] == "completed", "the task did not complete: {done}");
    print(&format!("\nDone: the task took {} ms, with every step synced to disk.", started.elapsed().as_millis()))?;

    for mut host in [coder, reviewer] {
        drop(host.requests);
        host.server.wait().await?;
    }
    hub.stop().await
}
