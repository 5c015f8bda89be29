//! Waking an idle agent: `kizuna wait`, and each host's waiter against a stand-in.

use std::{fs, os::unix::fs::PermissionsExt};

use super::hooks::{ONE_LETTER, Scene, said, shell};
use crate::support::*;

async fn until_no_waiter(machine: &Sandbox) {
    let folder = machine.home.join("waiters");
    until("the waiter has ended", async || fs::read_dir(&folder).unwrap().next().is_none().then_some(())).await
}

/// Runs `line`, and sends a letter once it waits.
async fn woken(scene: &Scene, line: &str) -> Ran {
    let send = async {
        scene.hub.admin.until_waiting(1).await;
        scene.mail().await
    };
    let mut command = scene.shell(line);
    tokio::join!(Ran::of(&mut command, b"{}"), send).0
}

#[tokio::test]
async fn wait_blocks_until_there_is_mail_and_reads_none() {
    let scene = Scene::new().await;
    assert_eq!(Ran::of(&mut scene.shell("kizuna wait --timeout 1s"), b"").await.failure(), "Nothing came.\n");
    assert_eq!(woken(&scene, "kizuna wait").await.ok().trim(), ONE_LETTER);
    assert_eq!(Ran::of(&mut scene.shell("kizuna wait --json"), b"").await.json(), json!({ "unread": 1 }));
    assert_has(Sandbox::new().run(&["wait"]).await.failure(), "Not joined");
}

#[tokio::test]
async fn claude_code_has_one_waiter_which_wakes_it_by_its_exit_code() {
    let (scene, line) = (Scene::new().await, "kizuna hook claude-code --wait");
    assert_eq!(said(scene.shell(line).env("CLAUDE_CODE_ENTRYPOINT", "sdk-cli"), json!({})).await, Value::Null);
    let second = async {
        scene.hub.admin.until_waiting(1).await;
        assert_eq!(said(&mut scene.shell(line), json!({})).await, Value::Null);
        scene.mail().await
    };
    let mut first = scene.shell(line);
    let (ran, _) = tokio::join!(Ran::of(&mut first, b"{}"), second);
    assert_eq!((ran.code, ran.stderr.trim()), (Some(2), ONE_LETTER));
    assert_has(woken(&scene, line).await.stderr, "2 unread letters");
}

#[tokio::test]
async fn a_waiter_ends_with_its_host() {
    let scene = Scene::new().await;
    fs::write(scene.machine.path("host"), "kizuna hook claude-code --wait </dev/null; true").unwrap();
    let mut host = scene.shell("exec sh ../host").spawn().unwrap();
    scene.hub.admin.until_waiting(1).await;
    host.kill().await.unwrap();
    until_no_waiter(&scene.machine).await;
    scene.hub.admin.until_waiting(0).await;
}

#[tokio::test]
async fn a_waiter_starts_the_local_hub_once_and_then_outlasts_its_stop() {
    let machine = Sandbox::new();
    for command in [&["join", "coder"][..], &["join", "boss"], &["stop"]] {
        machine.run(command).await.ok();
    }
    let send = async {
        until("the hub is back", async || machine.hub_address()).await;
        machine.local_hub().until_waiting(1).await;
        machine.run(&["stop"]).await.ok();
        machine.run(&["--as", "boss", "send", "coder", "Hello"]).await.ok();
    };
    let mut waiter = shell(&machine, "kizuna hook claude-code --wait --as coder");
    assert_eq!(tokio::join!(Ran::of(&mut waiter, b"{}"), send).0.stderr.trim(), ONE_LETTER);
}

#[tokio::test]
async fn codex_is_woken_through_its_queue_until_the_session_ends() {
    let scene = Scene::new().await;
    let (codex, queued) = (scene.machine.folder("bin").join("codex"), scene.machine.path("queued"));
    fs::write(&codex, "#!/bin/sh\nprintf '%s|' \"$@\" >>~/queued\n").unwrap();
    fs::set_permissions(codex, fs::Permissions::from_mode(0o755)).unwrap();
    let hook = async |event| {
        let input = json!({ "hook_event_name": event, "session_id": "thread-1" });
        said(&mut scene.shell("PATH=$HOME/bin:$PATH kizuna hook codex"), input).await
    };
    assert_eq!(hook("SessionStart").await, Value::Null);
    scene.hub.admin.until_waiting(1).await;
    scene.mail().await;
    let words = until("it is queued", async || fs::read_to_string(&queued).ok().filter(|text| !text.is_empty())).await;
    assert_eq!(words, format!("queue|--thread=thread-1|--message|{ONE_LETTER}|"));

    assert_eq!(hook("Stop").await, Value::Null);
    scene.hub.admin.until_waiting(1).await;
    hook("SessionEnd").await;
    scene.hub.admin.until_waiting(0).await;
}

#[tokio::test]
async fn without_the_codex_command_its_hooks_still_tell_of_mail() {
    let scene = Scene::new().await;
    scene.mail().await;
    let mut hook = scene.shell(&format!("PATH= '{KIZUNA}' hook codex"));
    assert_has(said(&mut hook, json!({ "hook_event_name": "SessionStart" })).await.to_string(), ONE_LETTER);
}

#[tokio::test]
async fn openclaw_is_woken_through_its_gateway_even_after_a_refusal() {
    let (scene, mut gateway) = (Scene::new().await, Receiver::start(Answer::Reply(503, String::new())).await);
    let config =
        format!("{{ gateway: {{ port: {} }}, hooks: {{ enabled: true, token: '${{SECRET}}' }} }}", gateway.port);
    fs::write(scene.machine.folder(".openclaw").join("openclaw.json"), config).unwrap();
    let mut agent = Mcp::of(scene.shell("kizuna; true").env("SECRET", "sesame"), "openclaw").await;
    agent.inbox().await;
    for _ in 0..2 {
        let task = scene.mail().await;
        let wake = gateway.next().await;
        assert_eq!((wake.uri.path(), wake.header("authorization")), ("/hooks/wake", "Bearer sesame"));
        assert_eq!(wake.envelope, json!({ "text": ONE_LETTER, "mode": "now" }));
        scene.me.ack(&task).await;
    }
    agent.close().await;
    until_no_waiter(&scene.machine).await;
}
