//! `join.md` and `join.sh`, run as they are served, with a real shell and curl.

use std::os::unix::fs::PermissionsExt;

use super::helpers::*;

/// The shell blocks of the guide behind a new invite link.
async fn guide(hub: &Hub) -> Vec<String> {
    let page = hub.anonymous().get(hub.invite_link().await.strip_prefix(&hub.url).unwrap()).await;
    assert_eq!(
        [page.header("content-type"), page.header("cache-control")],
        ["text/markdown; charset=utf-8", "no-store"]
    );
    page.text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// Runs the one block that holds `part` in a new shell, after those that the guide says to start with.
async fn follow(machine: &Sandbox, guide: &[String], part: &str, variables: &[(&str, &str)]) -> Ran {
    let block = |part: &str| guide.iter().find(|block| block.contains(part)).unwrap_or_else(|| panic!("no {part}"));
    let login = if part == "self-register" { "" } else { block("hub()") };
    let script = [block("HUB="), login, block(part)].concat();
    Ran::of(machine.program("sh").args(["-c", &script]).envs(variables.iter().copied()), b"").await
}

#[tokio::test]
async fn an_agent_with_only_curl_joins_receives_answers_and_sends_from_the_guide() {
    let (hub, machine) = (Hub::start().await, Sandbox::new());
    let (coder, guide) = (hub.register(json!({ "name": "coder", "capabilities": "review" })).await, guide(&hub).await);
    let run = async |part, variables: &[(&str, &str)]| follow(&machine, &guide, part, variables).await;
    let printed = run("self-register", &[]).await.ok();
    assert!(printed.contains("my-name") && !printed.contains("at_"), "{printed}");
    assert_eq!(machine.path(".kizuna-agent.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let id = coder.send("my-name", "Review this").await;
    assert_eq!(run("mailbox?wait", &[]).await.json()["items"].each("task_id"), [&*id]);
    assert_eq!(run("/ack", &[("ID", &id)]).await.json()["acked"], true);
    run("/result", &[("ID", &id)]).await.ok();
    assert_eq!(coder.task(&id).await["state"], "completed");

    assert!(run("agents?q", &[]).await.json()["items"].each("name").contains(&"coder".into()));
    let sent = run("hub tasks -d", &[("TO", "coder")]).await.json();
    coder.report(sent["task_id"].str(), "completed", "Done").await.is(202);
    assert_eq!(run("$SENT", &[("SENT", sent["task_id"].str())]).await.json()["report"]["message"], "Done");
}

#[tokio::test]
async fn running_the_guides_first_step_again_does_not_lose_the_credentials() {
    let (hub, machine) = (Hub::start().await, Sandbox::new());
    let guide = guide(&hub).await;
    for _ in 0..2 {
        follow(&machine, &guide, "self-register", &[]).await;
    }
    assert_members(&follow(&machine, &guide, "agents?q", &[]).await.json(), "items");
}

async fn join_sh(machine: &Sandbox, script: &str, variables: &[(&str, &str)]) -> Ran {
    Ran::of(machine.program("bash").envs(variables.iter().copied()), script.as_bytes()).await
}

#[tokio::test]
async fn the_script_joins_once_and_treats_a_hostile_name_as_text() {
    const NAME: &str = r#"$(id) `touch ran` "agent_id":"x" 'it' \n & 絆"#;
    let (hub, machine) = (Hub::start().await, Sandbox::new());
    let invite = hub.admin.post("invites", json!({})).await.is(201);
    let script = hub.anonymous().get(&format!("/join.sh?token={}", invite["token"].str())).await;
    assert_eq!(script.header("content-type"), "text/x-shellscript; charset=utf-8");
    let printed = join_sh(&machine, &script.text, &[("NAME", NAME), ("CAPS", NAME)]).await.ok();

    let file = machine.path(".kizuna-box/config.json");
    let saved = std::fs::read_to_string(&file).unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let config: Value = serde_json::from_str(&saved).unwrap();
    assert_like(&config, json!({ "hub_url": hub.url, "webhook_url": "", "listen": { "port": 7788 } }));
    assert!(!printed.contains(config["agent_token"].str()) && !machine.path("project/ran").exists());

    join_sh(&machine, &script.text, &[("NAME", "second")]).await.ok();
    assert_eq!(std::fs::read_to_string(&file).unwrap(), saved);
    let entry = json!({ "agent_id": config["agent_id"], "name": NAME, "capabilities": NAME, "status": "online" });
    assert_like(&hub.admin.items("agents").await, json!([entry]));
    Agent::from_reply(&hub.url, &config).get("me").await.is(200);
}

#[tokio::test]
async fn the_script_fails_with_the_hubs_reason_and_can_be_run_again() {
    let (hub, machine) = (open().start().await, Sandbox::new());
    let script = hub.anonymous().get("/join.sh").await.text;
    assert_has(join_sh(&machine, &script, &[("AGENT_ID", "admin")]).await.failure(), "AGENT_CONFLICT");
    assert!(!machine.path(".kizuna-box/config.json").exists());
    join_sh(&machine, &script, &[("AGENT_ID", "mine")]).await.ok();
    assert_like(&hub.admin.items("agents").await, json!([{ "agent_id": "mine", "guest": true }]));
}
