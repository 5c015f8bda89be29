//! What an agent feels, through MCP and the command line, with default settings.

use std::time::{Duration, Instant};

use crate::{
    measure::{Times, ms, resident, row, text, timed},
    support::*,
    wire::Http,
};

/// Long enough for a wait to park, and for the machine to go idle, as it does between an agent's calls.
const PAUSE: Duration = Duration::from_millis(5);

async fn pair() -> (Sandbox, Mcp, Mcp) {
    let machine = Sandbox::new();
    let (coder, reviewer) = (Mcp::joined(&machine, "coder").await, Mcp::joined(&machine, "reviewer").await);
    machine.local_hub().put("settings", json!({ "send_per_minute": 0, "requests_per_minute": 0 })).await.is(200);
    (machine, coder, reviewer)
}

pub async fn mcp() {
    let (empty, body) = (Sandbox::new(), text(1_024));
    let list_tools = async || drop(Mcp::start(&empty).await.request("tools/list", json!({})).await);
    row("Process start to the `tools/list` answer", Times::of_whole(100, list_tools).await);
    row("First join, which starts the local hub", ms(timed(Mcp::joined(&empty, "first")).await));

    let (machine, mut coder, mut reviewer) = pair().await;
    row("A synced `kizuna_send`", Times::of_whole(200, async || drop(coder.send("reviewer", &body).await)).await);
    row("The MCP process after those 200 sends", resident(coder.process.id().unwrap()));
    let after_pause = async || {
        tokio::time::sleep(PAUSE).await;
        timed(coder.send("reviewer", &body)).await
    };
    row("The same, after a pause", Times::of(200, after_pause).await);
    while reviewer.inbox().await["remaining"] != 0 {}

    let (mut woken, mut answered) = (Vec::new(), Vec::new());
    for _ in 0..300 {
        let reading = reviewer.begin("inbox", json!({ "wait": 30 })).await;
        tokio::time::sleep(PAUSE).await;
        let started = Instant::now();
        let sending = coder.begin("send", json!({ "to": "reviewer", "body": body, "wait": 30 })).await;
        let id = reviewer.finish(reading).await["letters"][0]["task_id"].take();
        woken.push(started.elapsed());
        let replying = reviewer.begin("reply", json!({ "task_id": id, "message": body })).await;
        assert_eq!(coder.finish(sending).await["state"], "completed");
        answered.push(started.elapsed());
        reviewer.finish(replying).await;
    }
    row("From a send to its waiting reader having the letter", Times::from(woken));
    row("A whole task: send with wait, inbox, reply, answer in hand", Times::from(answered));
    let quiet_hook =
        async || drop(Ran::of(machine.kizuna().args(["hook", "gemini", "--as", "reviewer"]), b"{}").await.ok());
    row("A hook with nothing to say", Times::of_whole(100, quiet_hook).await);
    let command = async || drop(machine.run(&["send", "reviewer", &body, "--as", "coder"]).await.ok());
    row("`kizuna send`, a process each", Times::of_whole(100, command).await);
}

/// One letter sent and then read in full, through each interface.
pub async fn sizes() {
    let (machine, mut coder, mut reviewer) = pair().await;
    let far = Agent::from_reply(
        &machine.local_hub().url,
        &machine.local_hub().post("agents", json!({ "name": "far" })).await.is(201),
    );
    let mut http = Http::as_caller(&far).await;
    for bytes in [100, 10_000, 100_000, 500_000] {
        let body = text(bytes);
        let by_http = async || {
            http.send("far", &body).await;
            assert_eq!(http.receive().await, 1);
        };
        let by_http = Times::of_whole(50, by_http).await;
        let by_mcp = async || {
            coder.send("reviewer", &body).await;
            let mut letter = reviewer.inbox().await["letters"][0].take();
            while !letter["next_offset"].is_null() {
                letter = reviewer
                    .call("inbox", json!({ "letter_id": letter["letter_id"], "offset": letter["next_offset"] }))
                    .await["letters"][0]
                    .take();
            }
        };
        let by_mcp = Times::of_whole(20, by_mcp).await;
        reviewer.inbox().await;
        let by_command = async || {
            Ran::of(machine.kizuna().args(["send", "reviewer", "--as", "coder"]), body.as_bytes()).await.ok();
            assert!(machine.run(&["inbox", "--as", "reviewer"]).await.ok().len() > bytes);
        };
        let [http, mcp, command] =
            [by_http, by_mcp, Times::of_whole(20, by_command).await].map(|times| ms(times.median()));
        row(&format!("{bytes} bytes, sent and read"), format!("HTTP {http}, MCP {mcp}, commands {command}"));
    }
}
