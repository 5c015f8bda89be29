//! The hub that starts itself.

use std::{os::unix::fs::PermissionsExt, process::Stdio};

use futures_util::future::join_all;
use nix::sys::signal::Signal;

use super::pair;
use crate::support::*;

#[tokio::test]
async fn eight_processes_on_an_empty_home_start_one_hub() {
    let machine = Sandbox::new();
    let work = async |n| {
        let mut agent = Mcp::joined(&machine, &format!("agent {n}")).await;
        for _ in 0..25 {
            agent.send(&format!("agent {n}"), "Work").await;
        }
    };
    join_all((0..8).map(work)).await;
    assert_eq!(machine.local_hub().get("tasks").await.is(200)["total"], 200);
    let log = std::fs::read_to_string(machine.home.join("hub/hub.log")).unwrap();
    assert_eq!(log.lines().count(), 1, "{log}");
}

#[tokio::test]
async fn it_is_closed_to_strangers_and_its_files_are_private() {
    let (machine, _coder, _reviewer) = pair().await;
    let stranger = Api::new(&machine.local_hub().url, None);
    assert!(stranger.url.starts_with("http://127.0.0.1:"));
    stranger.post("join", json!({ "name": "x" })).await.refused(403, "SELF_REGISTER_DISABLED");
    stranger.get("agents").await.refused(401, "UNAUTHORIZED");

    let mut paths = vec![machine.home.clone()];
    while let Some(path) = paths.pop() {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
        paths.extend(std::fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path()));
    }
}

#[tokio::test]
async fn any_call_restarts_it_and_a_dead_hubs_port_is_not_trusted() {
    let (machine, mut coder, mut reviewer) = pair().await;
    coder.send("reviewer", "Before").await;
    let first = machine.hub_address().unwrap();
    signal(first.pid, Signal::SIGKILL);
    until("it is gone", async || (!is_running(first.pid)).then_some(())).await;
    let squatter = std::net::TcpListener::bind(first.url.trim_start_matches("http://")).unwrap();
    squatter.set_nonblocking(true).unwrap();

    coder.send("reviewer", "Between").await;
    assert!(squatter.accept().is_err(), "the token went to whoever took the port");
    assert_has(machine.run(&["stop"]).await.ok(), "Stopped");
    assert!(machine.hub_address().is_none());
    assert_has(machine.run(&["stop"]).await.ok(), "No hub");
    assert_eq!(reviewer.inbox().await["letters"].each("body"), ["Before", "Between"]);
}

#[tokio::test]
async fn a_wait_outlives_the_hub() {
    let (machine, mut coder, mut reviewer) = pair().await;
    let waiting = reviewer.begin("inbox", json!({ "wait": 40 })).await;
    machine.local_hub().until_waiting(1).await;
    signal(machine.hub_address().unwrap().pid, Signal::SIGKILL);
    coder.send("reviewer", "After").await;
    assert_eq!(reviewer.finish(waiting).await["letters"].each("body"), ["After"]);
}

#[tokio::test]
async fn a_suspended_hub_fails_calls_with_advice_and_a_key() {
    let (machine, mut coder, mut reviewer) = pair().await;
    let pid = machine.hub_address().unwrap().pid;
    signal(pid, Signal::SIGSTOP);
    assert_eq!(
        Mcp::start(&machine).await.request("tools/list", json!({})).await["tools"].each("name")[0],
        "kizuna_join"
    );
    let (sending, reading) = tokio::join!(
        coder.refusal("send", json!({ "to": "reviewer", "body": "Once" })),
        reviewer.refusal("inbox", json!({ "wait": 40 }))
    );
    assert_has(reading, &format!("process {pid}, may be suspended"));

    signal(pid, Signal::SIGCONT);
    let key = sending.split('"').nth(1).expect(&sending);
    coder.call("send", json!({ "to": "reviewer", "body": "Once", "key": key })).await;
    assert_eq!(reviewer.inbox().await["letters"].each("body"), ["Once"]);
}

#[tokio::test]
async fn it_outlives_whoever_started_it_and_holds_none_of_their_pipes() {
    let machine = Sandbox::new();
    let mut shell = machine.program("sh");
    // The shell hangs up on its whole process group, as a closing terminal does. Descriptor 7 is one more pipe to inherit.
    shell.args(["-c", "kizuna join coder 7>&1; kill -HUP 0"]).process_group(0);
    let ran = Ran::of(&mut shell, b"").await;
    assert_has(ran.stdout, "Joined as coder");
    assert_eq!(ran.code, None);
    machine.local_hub().get("/readyz").await.is(200);
}

#[tokio::test]
async fn it_exits_when_long_idle_but_not_with_a_deadline_ahead() {
    let (machine, mut coder, _reviewer) = pair().await;
    let (hub, pid) = (machine.local_hub(), machine.hub_address().unwrap().pid);
    coder.call("send", json!({ "to": "reviewer", "body": "x", "deadline": "3h" })).await;
    let idle_hours = json!({ "advance_s": 2 * 3_600, "idle": true });
    hub.post("/test/controls", idle_hours.clone()).await.is(200);
    hub.get("/readyz").await.is(200);

    // It may be gone before it answers.
    let _ = Reply::try_to(hub.request(reqwest::Method::POST, "/test/controls").json(&idle_hours)).await;
    until("it exits", async || (!is_running(pid)).then_some(())).await;
    assert_has(coder.inbox().await["letters"].list().last().unwrap()["body"].str(), "deadline passed");
}

#[tokio::test]
async fn it_grows_into_a_server_with_every_agent_and_letter() {
    let (machine, mut coder, mut reviewer) = pair().await;
    let id = coder.send("reviewer", "From before").await;
    assert_has(machine.run(&["invite"]).await.stderr, "kizuna --hub --public-url");

    let local = machine.hub_address().unwrap().pid;
    let mut by_hand = machine.kizuna();
    by_hand
        .args(["--hub", "--host", "127.0.0.1", "--public-url", "https://hub.example.com"])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut server = by_hand.spawn().unwrap();
    let address =
        until("the server is up", async || machine.hub_address().filter(|address| address.pid != local)).await;
    assert_eq!(Some(address.pid), server.id());
    assert_eq!(reviewer.inbox().await["letters"].each("task_id"), [id]);

    let link =
        machine.run(&["invite", "--json"]).await.json()["link"].str().replace("https://hub.example.com", &address.url);
    let laptop = Sandbox::new();
    let mut remote = Mcp::start(&laptop).await;
    remote.call("join", json!({ "name": "remote", "hub": link })).await;
    remote.send("coder", "From afar").await;
    assert_eq!(coder.inbox().await["letters"].each("body"), ["From afar"]);

    machine.run(&["stop"]).await.ok();
    assert!(server.wait().await.unwrap().success());
    assert_has(coder.refusal("inbox", json!({})).await, "kizuna --hub --public-url https://hub.example.com");
    assert!(machine.hub_address().is_none());
}

#[tokio::test]
async fn odd_surroundings_work_and_no_proxy_sees_loopback() {
    let (machine, listener) = (Sandbox::with_home("我的 home/.kizuna"), Receiver::start(Answer::Receipt).await);
    let proxy = Proxy::to(&listener.url).await;
    let mut command = machine.kizuna();
    command
        .env_remove("HOME")
        .env("KIZUNA_HOST", "0.0.0.0")
        .env("KIZUNA_SELF_REGISTER", "true")
        .env("KIZUNA_AGENT_TOKEN", "");
    command.envs(["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, &proxy.url)));
    let mut agent = Mcp::of(&mut command, "test-host").await;
    agent.call("join", json!({ "name": "翻訳 係" })).await;
    agent.send("翻訳 係", "To myself").await;
    assert_eq!(agent.inbox().await["letters"].each("from"), ["翻訳 係"]);
    assert_eq!(proxy.connections(), 0);
    assert_eq!(
        machine.local_hub().get("/healthz").await.is(200)["open"],
        false,
        "an agent's variables do not shape the hub"
    );

    std::fs::write(machine.path("file"), "").unwrap();
    let blocked =
        Ran::of(machine.kizuna().env("KIZUNA_HOME", machine.path("file/home")).args(["join", "x"]), b"").await;
    assert_has(blocked.failure(), "file/home");
}
