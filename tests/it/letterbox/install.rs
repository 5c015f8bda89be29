//! `curl .../install/linux.sh?token=... | bash`

use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};

use super::*;

const SCRIPT: &str = if cfg!(target_os = "macos") { "macos.sh" } else { "linux.sh" };

async fn token(hub: &Hub, draft: Value) -> String {
    hub.admin.post("enroll-tokens", draft).await.is(201)["token"].str().to_owned()
}

fn sentence(host: &Host, hub_url: &str, script: &str, token: &str) -> tokio::process::Command {
    let mut command = host.program("bash");
    command.args(["-o", "pipefail", "-c", &format!("curl -fsSL \"{hub_url}/install/{script}?token={token}\" | bash")]);
    command
}

async fn install(host: &Host, hub: &Hub, token: &str) -> Ran {
    Ran::of(&mut sentence(host, &hub.url, SCRIPT, token), b"").await
}

/// The box runs, its agent is online, and a letter can be read by curl and by MCP, from any folder.
async fn assert_works(host: &Host, hub: &Hub, name: &str) {
    let agents = hub.admin.items("agents").await;
    assert_like(&agents, json!([{ "name": name, "status": "online" }]));
    let task = hub.admin.send(agents[0]["agent_id"].str(), "Welcome").await;

    let (_, letterbox) = host.running_box().unwrap();
    let url = format!("{}/tasks/pending?wait=30", letterbox.url);
    let listed = Ran::of(host.program("curl").args(["-fsS", &url]), b"").await.json();
    assert_eq!(listed["items"].each("/content/body"), ["Welcome"]);

    let mut server = host.program(host.0.path(".local/bin/kizuna").to_str().unwrap());
    let mut mcp = Mcp::of(server.current_dir(host.0.folder("elsewhere")), "test-host").await;
    assert_like(&mcp.inbox().await, json!({ "you": name, "letters": [{ "body": "Welcome" }] }));
    mcp.call("reply", json!({ "task_id": task, "message": "Thanks" })).await;
    mcp.close().await;
}

#[tokio::test]
async fn one_sentence_gives_a_working_box_and_can_be_run_again() {
    let (hub, host) = (Hub::start().await, Host(Sandbox::new()));
    let token = token(&hub, json!({ "name": "laptop" })).await;
    let prompt = hub.anonymous().get(&format!("/install/prompt?token={token}")).await.text;
    assert_has(prompt, &format!("curl -fsSL \"{}/install/{SCRIPT}?token={token}\" | bash", hub.url));

    let printed = install(&host, &hub, &token).await.ok();
    assert_has(&printed, "KIZUNA_BOX_URL=http://127.0.0.1:");
    assert!(!printed.contains("FAIL") && !printed.contains(&token), "{printed}");
    assert_works(&host, &hub, "laptop").await;
    assert!(!serde_json::to_string(&host.services()[0].definition).unwrap().contains(&token));

    host.run(&["service", "install", "--box", "--exec", "cat"]).await.ok();
    install(&host, &hub, &token).await.ok();
    assert_eq!(ended(&hub.admin, &hub.admin.send("laptop", "Echo").await).await["report"]["message"], "Echo");

    let other = Host(Sandbox::new());
    assert_has(install(&other, &hub, &token).await.failure(), "invite");
    assert!(other.services().is_empty());
    assert_eq!(hub.admin.items("agents").await.list().len(), 1);
}

#[tokio::test]
async fn an_install_that_is_killed_at_any_request_can_be_run_again() {
    for step in ["GET /install/bin/", "GET /healthz", "POST /api/v1/join", "GET /api/v1/me", "GET /readyz"] {
        let (mut hub, host) = (Hub::start().await, Host(Sandbox::new()));
        let proxy = Proxy::to(&hub.url).await;
        hub.options = hub.options.clone().env("KIZUNA_PUBLIC_URL", &proxy.url);
        hub.restart().await;
        let token = token(&hub, json!({ "name": "laptop" })).await;

        proxy.set(Fault::LoseReplyTo(step, Fault::Freeze.into()));
        let mut first = sentence(&host, &proxy.url, SCRIPT, &token);
        let mut first = first.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        proxy.until_reply_is_lost().await;
        // The script may have given up by itself.
        let _ = killpg(nix::unistd::Pid::from_raw(first.id().unwrap() as i32), Signal::SIGKILL);
        assert!(!first.wait().await.unwrap().success(), "{step}");
        proxy.set(Fault::None);

        install(&host, &hub, &token).await.ok();
        assert_works(&host, &hub, "laptop").await;
    }
}

#[tokio::test]
async fn an_install_that_is_cut_short_between_requests_can_be_run_again() {
    let (hub, host) = (Hub::start().await, Host(Sandbox::new()));
    let token = token(&hub, json!({ "name": "laptop" })).await;
    let script = hub.anonymous().get(&format!("/install/{SCRIPT}?token={token}")).await.text;
    for (end, _) in script.trim_end().match_indices('\n') {
        Ran::of(&mut host.program("bash"), &script.as_bytes()[..end]).await;
        assert!(!host.0.path(".local").exists(), "part of the script ran");
    }
    std::fs::write(host.0.folder(".local/bin").join("kizuna.part"), "half a download").unwrap();
    install(&host, &hub, &token).await.ok();

    // The service is defined, and has not been started.
    let (pid, _) = host.running_box().unwrap();
    signal(parent_of(pid), Signal::SIGKILL);
    until_gone(pid).await;
    install(&host, &hub, &token).await.ok();
    assert_works(&host, &hub, "laptop").await;

    // The earlier service has been removed, and has not stopped yet.
    std::fs::remove_file(host.services()[0].log().with_extension("json")).unwrap();
    install(&host, &hub, &token).await.ok();
    assert_works(&host, &hub, "laptop").await;
}

#[tokio::test]
async fn a_download_with_a_wrong_checksum_is_not_run() {
    let (hub, host) = (Hub::start().await, Host(Sandbox::new()));
    let token = token(&hub, json!({})).await;
    let script = hub.anonymous().get(&format!("/install/{SCRIPT}?token={token}")).await.text;
    let name = format!("kizuna-{}-{}", std::env::consts::OS, std::env::consts::ARCH);
    std::fs::write(hub.machine.folder(".kizuna/hub/binaries").join(name), "#!/bin/sh\ntouch ran\n").unwrap();

    assert_has(Ran::of(&mut host.program("bash"), script.as_bytes()).await.failure(), "does not match its SHA-256");
    assert!(!host.0.path("project/ran").exists());
    assert_eq!(host.0.path(".local/bin").read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_platform_with_no_binary_keeps_its_token_for_another_way() {
    let (hub, host) = (Hub::start().await, Host(Sandbox::new()));
    let token = token(&hub, json!({ "name": "phone" })).await;
    let mut termux = sentence(&host, &hub.url, "termux.sh", &token);
    let binary = hub.machine.folder(".kizuna/hub/binaries").join(format!("kizuna-android-{}", std::env::consts::ARCH));
    for _ in ["none", "one that does not run here"] {
        let advice = Ran::of(&mut termux, b"").await.failure();
        assert_has(&advice, "cargo install");
        assert_has(&advice, &format!("{}/join/{token}", hub.url));
        assert_eq!(hub.anonymous().get(&format!("/install/prompt?token={token}")).await.status, 200);
        std::fs::write(&binary, [0; 64]).unwrap();
    }

    let built = format!("{}:/usr/bin:/bin", std::path::Path::new(KIZUNA).parent().unwrap().display());
    Ran::of(termux.env("PATH", built), b"").await.ok();
    assert_eq!(hub.admin.items("agents").await.each("name"), ["phone"]);
}

#[tokio::test]
async fn a_name_stays_text_in_the_scripts() {
    let name = "-x $(touch hit) `touch hit` '; touch hit # \" \u{2019}; @HUB@ <img src=x>";
    let (hub, host) = (Hub::start().await, Host(Sandbox::new()));
    let token = token(&hub, json!({ "name": name })).await;
    install(&host, &hub, &token).await.ok();
    assert_works(&host, &hub, name).await;
    assert!(!host.0.path("project/hit").exists());

    let script = hub.anonymous().get(&format!("/install/windows.ps1?token={token}")).await.text;
    assert!(script.is_ascii() && !script.contains("$(") && !script.contains("touch hit"), "{script}");
}

#[tokio::test]
async fn an_invite_link_serves_too_and_a_taken_name_gets_a_number() {
    let (hub, host) = (Hub::start().await, Host(Sandbox::new()));
    let (taken, link) = (hub.agent("laptop").await, hub.invite_link().await);
    let mut command = sentence(&host, &hub.url, SCRIPT, link.rsplit_once('/').unwrap().1);
    for _ in 0..2 {
        Ran::of(command.env("NAME", "laptop"), b"").await.ok();
    }
    taken.delete("me").await.is(200);
    assert_works(&host, &hub, &kizuna::protocol::names::numbered("laptop", 2)).await;
}

#[tokio::test]
async fn the_routes_need_a_live_token_and_serve_only_binaries() {
    let hub = Hub::start().await;
    let (anyone, token) = (hub.anonymous(), token(&hub, json!({})).await);
    hub.admin.advance(DAY).await;
    for route in ["prompt", "linux.sh", "macos.sh", "termux.sh", "windows.ps1"] {
        anyone.get(&format!("/install/{route}")).await.refused(422, "VALIDATION_FAILED");
        anyone.get(&format!("/install/{route}?token=et_unknown")).await.refused(401, "UNAUTHORIZED");
        anyone.get(&format!("/install/{route}?token={token}")).await.refused(410, "ENROLL_TOKEN_EXPIRED");
    }
    std::fs::write(hub.machine.folder(".kizuna/hub/binaries").join("kizuna-windows-x86_64.exe"), "MZ").unwrap();
    assert_eq!(anyone.get("/install/bin/windows-x86_64").await.text, "MZ");
    anyone.get("/install/bin/..%2Fadmin-token.json").await.refused(404, "NOT_FOUND");
}
