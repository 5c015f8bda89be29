//! Which agent a call acts as.

use std::time::{Duration, SystemTime};

use super::pair;
use crate::support::*;

#[tokio::test]
async fn two_conversations_in_one_folder_keep_their_own_mail() {
    let (machine, mut coder, mut reviewer) = pair().await;
    coder.send("reviewer", "For the reviewer").await;
    reviewer.send("coder", "For the coder").await;
    assert_eq!(coder.inbox().await["letters"].each("body"), ["For the coder"]);

    let mut third = Mcp::start(&machine).await;
    let refusal = third.refusal("inbox", json!({})).await;
    assert_has(&refusal, "\"reviewer\" (1 unread, in use by another conversation)");
    assert_has(third.refusal("join", json!({ "name": "Reviewer" })).await, "\"reviewer-2\"");
    assert_eq!(reviewer.inbox().await["letters"].each("body"), ["For the reviewer"]);
}

#[tokio::test]
async fn a_restarted_agent_is_itself_again_with_no_join() {
    let machine = Sandbox::new();
    let mut first = Mcp::start(&machine).await;
    let joined = first.call("join", json!({ "name": "planner" })).await;
    assert_eq!(joined["resumed"], false);
    first.close().await;
    machine.run(&["join", "person"]).await.ok();
    machine.run(&["send", "planner", "While you were out"]).await.ok();

    let mut second = Mcp::start(&machine).await;
    let mail = second.inbox().await;
    assert_eq!((&mail["you"], mail["letters"].each("body")), (&json!("planner"), vec![json!("While you were out")]));
    let again = second.call("join", json!({ "name": "PLANNER", "capabilities": "Plans" })).await;
    assert_eq!((&again["agent_id"], &again["resumed"]), (&joined["agent_id"], &json!(true)));
    assert_eq!(second.call("directory", json!({ "query": "plans" })).await["agents"].each("name"), ["planner"]);
}

#[tokio::test]
async fn another_home_is_not_joined_and_starts_nothing() {
    let machine = Sandbox::new();
    assert_has(Mcp::start(&machine).await.refusal("inbox", json!({})).await, "Not joined");
    assert!(!machine.home.exists());
}

#[tokio::test]
async fn two_hosts_in_one_folder_each_come_back_as_themselves() {
    let machine = Sandbox::new();
    let hosts = [("claude-code", "coder"), ("codex-mcp-client", "reviewer")];
    for (host, name) in hosts {
        let mut agent = Mcp::of(&mut machine.kizuna(), host).await;
        agent.call("join", json!({ "name": name })).await;
        agent.kill().await;
    }
    for (host, name) in hosts {
        assert_eq!(Mcp::of(&mut machine.kizuna(), host).await.inbox().await["you"], name);
    }
}

#[tokio::test]
async fn threads_that_share_a_process_are_told_apart_even_after_a_restart() {
    let machine = Sandbox::new();
    let threads = [("thread-1", "coder"), ("thread-2", "reviewer")];
    let mut shared = Mcp::of(&mut machine.kizuna(), "codex-mcp-client").await;
    for (thread, name) in threads {
        shared.meta = json!({ "threadId": thread });
        shared.call("join", json!({ "name": name })).await;
    }
    for _ in 0..2 {
        for (thread, name) in threads {
            shared.meta = json!({ "threadId": thread });
            assert_eq!(shared.inbox().await["you"], name);
        }
        shared.close().await;
        shared = Mcp::of(&mut machine.kizuna(), "codex-mcp-client").await;
    }
    let in_its_shell =
        Ran::of(machine.kizuna().env("CODEX_THREAD_ID", "thread-2").args(["inbox", "--json"]), b"").await;
    assert_eq!(in_its_shell.json()["you"], "reviewer");
}

#[tokio::test]
async fn another_project_gets_a_name_only_by_takeover() {
    let (machine, mut coder, mut reviewer) = pair().await;
    coder.send("reviewer", "Private").await;
    let mut other = Mcp::of(machine.kizuna().current_dir(machine.folder("elsewhere")), "test-host").await;
    let refusal = other.refusal("join", json!({ "name": "reviewer" })).await;
    assert_has(&refusal, "belongs to the project");
    assert_has(&refusal, "\"reviewer-2\"");
    assert_has(other.refusal("inbox", json!({})).await, "Not joined");

    assert_eq!(other.call("join", json!({ "name": "reviewer", "takeover": true })).await["unread"], 1);
    assert_has(reviewer.refusal("inbox", json!({})).await, "taken over");
}

#[tokio::test]
async fn a_worktree_belongs_to_its_repository() {
    let machine = Sandbox::new();
    let script = "git init -q . && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m t && git worktree add -q ../tree && mkdir ../tree/sub";
    Ran::of(machine.program("sh").args(["-c", script]), b"").await.ok();
    Mcp::joined(&machine, "coder").await.close().await;
    let mut in_worktree = Mcp::of(machine.kizuna().current_dir(machine.path("tree/sub")), "test-host").await;
    assert_eq!(in_worktree.call("join", json!({ "name": "coder" })).await["resumed"], true);
}

#[tokio::test]
async fn a_hold_lapses_after_an_hour_with_no_call() {
    let machine = Sandbox::new();
    let (mut first, mut second) = (Mcp::joined(&machine, "coder").await, Mcp::start(&machine).await);
    assert_has(second.refusal("inbox", json!({})).await, "in use by another conversation");
    let file = std::fs::read_dir(machine.home.join("agents")).unwrap().next().unwrap().unwrap().path();
    std::fs::File::open(file).unwrap().set_modified(SystemTime::now() - Duration::from_secs(3_601)).unwrap();
    assert_eq!(second.inbox().await["you"], "coder");
    assert_has(first.refusal("inbox", json!({})).await, "taken over");
}

#[tokio::test]
async fn a_join_cannot_override_the_environment() {
    let (machine, _coder, _reviewer) = pair().await;
    let mut pinned = Mcp::of(machine.kizuna().env("KIZUNA_AGENT", "REVIEWER"), "test-host").await;
    assert_has(pinned.refusal("join", json!({ "name": "other" })).await, "a join cannot change that");
    assert_eq!(pinned.inbox().await["you"], "reviewer");

    let hub = Hub::start().await;
    let token = hub.agent("far").await.token.clone().unwrap();
    let mut by_token =
        Mcp::of(machine.kizuna().env("KIZUNA_HUB_URL", &hub.url).env("KIZUNA_AGENT_TOKEN", token), "test-host").await;
    assert_has(by_token.refusal("join", json!({ "name": "coder" })).await, "\"far\"");
    by_token.call("join", json!({ "name": "far", "tags": ["new"] })).await;
    assert_eq!(by_token.call("directory", json!({})).await["agents"].each("tags"), [json!(["new"])]);
}

#[tokio::test]
async fn the_originals_config_file_serves_an_empty_home_however_it_was_saved() {
    let (hub, machine) = (Hub::start().await, Sandbox::new());
    let config = json!({ "hub_url": format!("{}/", hub.url), "agent_token": hub.agent("veteran").await.token, "listen": { "port": 7788 } });
    let (path, text) =
        (machine.folder(".kizuna-box").join("config.json"), format!("\u{feff}{config:#}").replace('\n', "\r\n"));
    let edited = text.replace("7788", "7788, // as before").into_bytes();
    for bytes in [text.clone().into_bytes(), edited, text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        std::fs::write(&path, bytes).unwrap();
        assert_eq!(Mcp::start(&machine).await.inbox().await["you"], "veteran");
    }

    let other = Proxy::to(&hub.url).await;
    assert_has(
        Ran::of(machine.kizuna().env("KIZUNA_HUB_URL", &other.url).arg("inbox"), b"").await.failure(),
        "Not joined",
    );
    assert_eq!(other.connections(), 0, "the token goes only to the hub that issued it");
    std::fs::write(&path, "{ \"hub_url\": 5 }").unwrap();
    assert_has(machine.run(&["inbox"]).await.failure(), "config.json: hub_url");
}
