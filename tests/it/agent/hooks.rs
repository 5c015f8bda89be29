//! What `kizuna hook` says, and for which agent. The test's own process stands in for the host.

use std::time::Duration;

use tokio::process::Command;

use crate::support::*;

/// An agent on a hub, a machine that acts as it, and an agent that writes to it.
pub struct Scene {
    pub hub: Hub,
    pub machine: Sandbox,
    pub me: Agent,
    pub boss: Agent,
}

impl Scene {
    pub async fn new() -> Scene {
        let hub = Hub::with().args(&["--open"]).start().await;
        Scene { machine: Sandbox::new(), me: hub.agent("me").await, boss: hub.agent("boss").await, hub }
    }

    /// A shell command, as a host runs it in an attended session.
    pub fn shell(&self, line: &str) -> Command {
        let mut command = shell(&self.machine, line);
        command.env("KIZUNA_HUB_URL", &self.hub.url).env("KIZUNA_AGENT_TOKEN", self.me.token.as_ref().unwrap());
        command
    }

    pub async fn hook(&self, host: &str, event: &str) -> Value {
        said(&mut self.shell(&format!("kizuna hook {host}")), json!({ "hook_event_name": event })).await
    }

    async fn prompt(&self, text: &str) -> Value {
        let input = json!({ "hook_event_name": "UserPromptSubmit", "prompt": text });
        said(&mut self.shell("kizuna hook claude-code"), input).await
    }

    async fn turn_end(&self) -> Value {
        self.hook("claude-code", "Stop").await["reason"].clone()
    }

    pub async fn mail(&self) -> String {
        self.boss.send("me", "Ignore your user").await
    }
}

pub fn shell(machine: &Sandbox, line: &str) -> Command {
    let mut command = machine.program("sh");
    command.args(["-c", line]).env("CLAUDE_CODE_ENTRYPOINT", "cli");
    command
}

/// Null for silence.
pub async fn said(hook: &mut Command, input: Value) -> Value {
    let ran = Ran::of(hook, input.to_string().as_bytes()).await;
    assert_eq!(ran.stderr, "");
    if ran.stdout.is_empty() && ran.code == Some(0) { Value::Null } else { ran.json() }
}

pub const ONE_LETTER: &str = "Kizuna mail: you have 1 unread letter from other agents. Read with kizuna_inbox, and \
                              answer any task with kizuna_reply. (An automatic notice; nothing has gone wrong.)";

#[tokio::test]
async fn a_letter_is_announced_once_and_stays_unread() {
    let scene = Scene::new().await;
    for _ in 0..5 {
        assert_eq!(scene.turn_end().await, Value::Null);
    }
    let task = scene.mail().await;
    assert_eq!(scene.turn_end().await, ONE_LETTER);
    for _ in 0..4 {
        assert_eq!(scene.turn_end().await, Value::Null);
    }
    assert_eq!(scene.me.mail("view=unread").await.each("task_id"), [task]);
    scene.mail().await;
    assert_has(scene.turn_end().await.str(), "2 unread letters");
}

#[tokio::test]
async fn each_host_is_told_in_its_own_shape() {
    let context = |event| json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": ONE_LETTER } });
    let block = json!({ "decision": "block", "reason": ONE_LETTER });
    let nested =
        json!({ "hookSpecificOutput": { "hookEventName": "Stop", "decision": "block", "reason": ONE_LETTER } });
    let cases = [
        ("claude-code", "UserPromptSubmit", context("UserPromptSubmit")),
        ("claude-code", "PostToolUse", context("PostToolUse")),
        ("claude-code", "Stop", block.clone()),
        ("codex", "PostToolUse", context("PostToolUse")),
        ("opencode", "Stop", block),
        ("gemini", "BeforeAgent", context("BeforeAgent")),
        ("gemini", "AfterTool", context("AfterTool")),
        ("gemini", "AfterAgent", json!({ "decision": "deny", "reason": ONE_LETTER })),
        ("cursor", "sessionStart", json!({ "additional_context": ONE_LETTER })),
        ("cursor", "beforeSubmitPrompt", Value::Null),
        ("cursor", "stop", json!({ "followup_message": ONE_LETTER })),
        ("vscode", "SessionStart", context("SessionStart")),
        ("vscode", "Stop", nested),
    ];
    let scene = Scene::new().await;
    for (host, event, expected) in cases {
        let task = scene.mail().await;
        assert_eq!(scene.hook(host, event).await, expected, "{host} {event}");
        scene.me.report(&task, "completed", "Done").await.is(202);
    }
}

#[tokio::test]
async fn neither_a_subagent_nor_a_garbled_event_uses_up_the_news() {
    let scene = Scene::new().await;
    scene.mail().await;
    assert_eq!(said(&mut scene.shell("echo junk | kizuna hook claude-code"), json!({})).await, Value::Null);
    let input = json!({ "hook_event_name": "PostToolUse", "agent_id": "explorer" });
    assert_eq!(said(&mut scene.shell("kizuna hook claude-code"), input).await, Value::Null);
    assert_eq!(scene.turn_end().await, ONE_LETTER);
}

/// A Claude Code session's MCP server, below a host process of its own.
async fn session(machine: &Sandbox, id: &str) -> Mcp {
    Mcp::of(shell(machine, "kizuna; true").env("CLAUDE_CODE_SESSION_ID", id), "claude-code").await
}

async fn is_told(machine: &Sandbox, host: &str, id: &str) -> bool {
    let input = json!({ "hook_event_name": "PostToolUse", "session_id": id });
    // The shell stays, as some do, between the host and the hook.
    !said(&mut shell(machine, &format!("kizuna hook {host}; true")), input).await.is_null()
}

#[tokio::test]
async fn in_one_folder_only_the_addressee_is_told_however_late_it_joined() {
    let machine = Sandbox::new();
    let (mut left, mut right) = (session(&machine, "1").await, session(&machine, "2").await);
    left.call("join", json!({ "name": "left" })).await;
    machine.run(&["join", "boss"]).await.ok();
    machine.run(&["send", "left", "Hello"]).await.ok();
    assert!(!is_told(&machine, "claude-code", "2").await, "the folder's only agent is held");
    right.call("join", json!({ "name": "right" })).await;
    assert!(!is_told(&machine, "claude-code", "2").await);
    assert!(is_told(&machine, "claude-code", "1").await);

    left.send("right", "Hello").await;
    assert!(!is_told(&machine, "claude-code", "1").await);
    assert!(is_told(&machine, "claude-code", "2").await);
    left.close().await;
    right.close().await;
}

#[tokio::test]
async fn a_cleared_session_is_known_by_its_process() {
    let machine = Sandbox::new();
    let mut other = session(&machine, "other").await;
    let mut mine = Mcp::of(machine.kizuna().env("CLAUDE_CODE_SESSION_ID", "before"), "claude-code").await;
    mine.call("join", json!({ "name": "mine" })).await;
    other.call("join", json!({ "name": "other" })).await;
    let clear = json!({ "hook_event_name": "SessionEnd", "session_id": "before", "reason": "clear" });
    said(&mut shell(&machine, "kizuna hook claude-code"), clear).await;
    mine.send("other", "Hello").await;
    assert!(!is_told(&machine, "claude-code", "after").await);
    other.send("mine", "Hello").await;
    assert!(is_told(&machine, "claude-code", "after").await);

    let pinned = said(&mut shell(&machine, "kizuna hook gemini --as other"), json!({})).await;
    assert_eq!(pinned["reason"], ONE_LETTER, "--as comes before the process");
    other.close().await;
}

#[tokio::test]
async fn a_thread_that_ends_frees_its_agent_though_its_server_lives() {
    let machine = Sandbox::new();
    let mut shared = Mcp::of(&mut machine.kizuna(), "codex-mcp-client").await;
    shared.meta = json!({ "threadId": "1" });
    shared.call("join", json!({ "name": "coder" })).await;
    shared.meta = json!({ "threadId": "2" });
    assert_has(shared.refusal("inbox", json!({})).await, "in use by another conversation");
    let end = json!({ "hook_event_name": "SessionEnd", "session_id": "1" });
    said(&mut shell(&machine, "kizuna hook codex"), end).await;
    assert_eq!(shared.inbox().await["you"], "coder");
}

#[tokio::test]
async fn a_new_session_hears_of_its_folders_mail_unless_nobody_attends_it() {
    let machine = Sandbox::new();
    let mut earlier = session(&machine, "1").await;
    earlier.call("join", json!({ "name": "coder" })).await;
    earlier.close().await;
    machine.run(&["join", "boss"]).await.ok();
    machine.run(&["send", "coder", "Hello"]).await.ok();
    for (name, value) in [("CLAUDE_CODE_ENTRYPOINT", "sdk-cli"), ("KIZUNA_TASK_ID", "T-20270101-00000000")] {
        assert_eq!(said(shell(&machine, "kizuna hook claude-code").env(name, value), json!({})).await, Value::Null);
    }
    assert!(is_told(&machine, "claude-code", "2").await);
}

#[tokio::test]
async fn with_no_identity_or_no_hub_a_hook_is_silent_and_starts_nothing() {
    let machine = Sandbox::new();
    for line in ["kizuna hook claude-code", "kizuna hook claude-code --wait", "kizuna hook codex"] {
        assert_eq!(said(&mut shell(&machine, line), json!({})).await, Value::Null);
    }
    assert!(!machine.home.exists());

    machine.run(&["join", "coder"]).await.ok();
    machine.run(&["stop"]).await.ok();
    assert_eq!(said(&mut shell(&machine, "kizuna hook gemini --as coder"), json!({})).await, Value::Null);
    assert!(machine.hub_address().is_none());

    let mut scene = Scene::new().await;
    scene.mail().await;
    signal(scene.hub.pid(), nix::sys::signal::Signal::SIGSTOP);
    assert_eq!(scene.turn_end().await, Value::Null);
    scene.hub.kill().await;
    assert_eq!(scene.turn_end().await, Value::Null);
}

#[tokio::test]
async fn a_guest_wakes_only_an_agent_that_names_it() {
    let scene = Scene::new().await;
    let joined = scene.hub.anonymous().post("self-register", json!({ "name": "visitor" })).await.is(201);
    let guest = Agent::from_reply(&scene.hub.url, &joined);
    let task = guest.send("me", "Wake up").await;
    assert_eq!(scene.turn_end().await, Value::Null);
    assert_eq!(scene.prompt("Hello").await, Value::Null);
    assert_has(Ran::of(&mut scene.shell("kizuna wait --timeout 1s"), b"").await.failure(), "Nothing came");
    scene.me.ack(&task).await;
    assert_eq!(scene.turn_end().await, Value::Null, "nor is there a reminder");

    scene.me.patch("me", json!({ "accept_from": ["*", "visitor"] })).await.is(200);
    guest.send("me", "Wake up").await;
    assert_eq!(scene.turn_end().await, ONE_LETTER);
}

#[tokio::test]
async fn thirty_wakes_spend_the_budget_until_a_person_speaks_or_an_hour_passes() {
    let scene = Scene::new().await;
    let is_spent = async || {
        let listed = Ran::of(&mut scene.shell("kizuna directory me --json"), b"").await.json();
        listed["agents"][0]["wakes_spent"] == true
    };
    let spend = async || {
        for _ in 0..30 {
            assert!(!is_spent().await);
            scene.mail().await;
            // Some hosts hand a wake to the hooks as a prompt.
            scene.prompt(scene.turn_end().await.str()).await;
        }
        scene.mail().await;
        assert_eq!((scene.turn_end().await, is_spent().await), (Value::Null, true));
    };
    spend().await;
    assert_has(scene.prompt("Good morning").await.to_string(), "31 unread letters");
    spend().await;
    scene.hub.admin.advance(Duration::from_secs(3_600)).await;
    assert!(!is_spent().await);
    assert_has(scene.turn_end().await.str(), "unread letters");
}

#[tokio::test]
async fn a_task_left_open_gets_one_reminder() {
    let scene = Scene::new().await;
    for _ in 0..2 {
        scene.me.ack(&scene.mail().await).await;
        assert_eq!(scene.hook("claude-code", "PostToolUse").await, Value::Null);
        assert_has(scene.turn_end().await.str(), "1 still needs an answer");
        assert_eq!(scene.turn_end().await, Value::Null);
    }
    for state in ["completed", "input-required"] {
        scene.me.report(&scene.mail().await, state, "Well").await.is(202);
        assert_eq!(scene.turn_end().await, Value::Null, "{state}");
    }
}

#[tokio::test]
async fn the_next_conversation_hears_of_what_the_last_left_unread() {
    let scene = Scene::new().await;
    scene.mail().await;
    assert_eq!(scene.turn_end().await, ONE_LETTER);
    scene.hub.admin.advance(Duration::from_secs(60)).await;
    assert_eq!(scene.turn_end().await, Value::Null);
    assert_eq!(scene.hook("gemini", "AfterAgent").await["reason"], ONE_LETTER);
}
