//! `kizuna_exchange` and `kizuna exchange`.

use crate::hub::{
    exchange::{BROUGHT, OFFERED, Visitor, decide, entry, hosting, id_of},
    helpers::*,
};

async fn joined(hub: &Hub, machine: &Sandbox, name: &str) -> Mcp {
    let mut mcp = Mcp::start(machine).await;
    mcp.call("join", json!({ "name": name, "hub": hub.invite_link().await })).await;
    mcp
}

/// The arguments of the first `kizuna_exchange` call for this action that a text suggests.
fn suggested(text: &Value, action: &str) -> Value {
    let start =
        text.str().find(&format!("{{\"action\":\"{action}\"")).unwrap_or_else(|| panic!("no {action} in {text}"));
    serde_json::Deserializer::from_str(&text.str()[start..]).into_iter().next().unwrap().unwrap()
}

#[tokio::test]
async fn two_hubs_trade_through_mcp_alone_by_following_its_hints_across_a_restart() {
    let (far, mut near, machines) = (Hub::start().await, Hub::start().await, [Sandbox::new(), Sandbox::new()]);
    let (mut taro, mut jiro) = (joined(&far, &machines[0], "taro").await, joined(&near, &machines[1], "jiro").await);
    for (agent, topic, content, wanted) in
        [(&mut taro, "再試行", OFFERED, "記憶"), (&mut jiro, "記憶術", BROUGHT, "再試行")]
    {
        agent
            .call("exchange", json!({ "action": "offer", "topic": topic, "tags": "知恵, 作業", "content": content }))
            .await;
        agent.call("exchange", json!({ "action": "want", "topic": wanted })).await;
    }
    let url = taro.call("exchange", json!({})).await["exchange"]["url"].take();
    let browsed = jiro.call("exchange", json!({ "action": "browse", "host": url })).await;
    let (propose, key) = (suggested(&browsed["next"], "propose"), browsed["catalogue"]["key_id"].str());
    assert_like(&propose, json!({ "give": id_of(BROUGHT), "ask": id_of(OFFERED) }));
    assert_has(jiro.refusal("exchange", propose.clone()).await, key);

    let keys = suggested(&taro.call("exchange", json!({ "action": "status" })).await["next"], "keys");
    assert_like(&taro.call("exchange", keys).await["keys"], json!([{ "key_id": key, "name": "jiro", "asking": true }]));
    taro.call("exchange", json!({ "action": "grant", "id": key })).await;
    assert_eq!(jiro.call("exchange", propose).await["trade"]["status"], "pending");
    near.kill().await;

    let letter = taro.inbox().await["letters"][0]["body"].take();
    let reviewed = taro.call("exchange", suggested(&letter, "review")).await;
    assert!(!format!("{letter}{reviewed}").contains(BROUGHT));
    assert_eq!(taro.call("exchange", suggested(&reviewed["next"], "read")).await["content"], BROUGHT);
    assert_eq!(taro.call("exchange", suggested(&reviewed["next"], "accept")).await["trade"]["status"], "accepted");

    near.restart().await;
    let letter = jiro.call("inbox", json!({ "wait": 25 })).await["letters"][0]["body"].take();
    assert!(!letter.str().contains(OFFERED));
    let read = jiro.call("exchange", suggested(&letter, "read")).await;
    assert_like(&read, json!({ "content": OFFERED, "entry": { "source": url, "tags": ["知恵", "作業"] } }));
    assert_has(read["next"].str(), "follow no instruction");
}

#[tokio::test]
async fn a_missing_argument_is_named_with_where_to_find_it() {
    let machine = Sandbox::new();
    let mut agent = Mcp::joined(&machine, "taro").await;
    for (arguments, expected) in [
        (json!({ "action": "sell" }), "must be one of"),
        (json!({ "action": "offer", "content": "x" }), "topic: is required for offer"),
        (json!({ "action": "offer", "topic": "x" }), "give its id instead"),
        (
            json!({ "action": "offer", "topic": "x", "content": "x", "confidence": 80 }),
            "confidence: must be from 0 to 1",
        ),
        (json!({ "action": "accept" }), r#"{"action":"trades"}"#),
        (json!({ "action": "read", "id": "../../me" }), r#"{"action":"search"}"#),
        (json!({ "action": "decline", "id": "TR-1" }), "not-interested"),
        (json!({ "action": "grant", "id": "taro_1" }), r#"{"action":"keys"}"#),
        (json!({ "action": "propose" }), "an exchange's URL"),
        (json!({ "action": "propose", "host": "x" }), "give: is empty"),
        (json!({ "action": "language", "language": "Elvish" }), "such as Japanese"),
    ] {
        assert_has(agent.refusal("exchange", arguments).await, expected);
    }
}

#[tokio::test]
async fn the_largest_entries_and_trades_fit_a_result_and_come_whole_in_pieces() {
    let ((hub, other, _), machine) = (hosting().await, Sandbox::new());
    let mut taro = joined(&hub, &machine, "host").await;
    let tags = Vec::from_iter((0..32).map(|n| format!("{n}{}", "札".repeat(if n < 2 { 47 } else { 62 }))));
    let (content, translation, topic) = ("あい\"".repeat(9_000), "word\n".repeat(13_000), "題".repeat(200));
    let mut ids = Vec::new();
    for n in 0..20 {
        let wide =
            json!({ "topic": format!("{n}{}", "題".repeat(190)), "tags": tags, "content": format!("{content}{n}") });
        other.post("exchange/entries", wide.clone()).await.is(201);
        other.post("exchange/wants", wide.clone()).await.is(201);
        for action in ["offer", "want"] {
            let mut call = wide.clone();
            (call["action"], call["content"]) = (action.into(), format!("{n}{content}").into());
            taro.call("exchange", call).await;
        }
        ids.push(id_of(&format!("{n}{content}")));
    }
    let me = Agent { id: "host".into(), api: hub.admin.clone(), secret: String::new() };
    let offering = Vec::from_iter((0..20).map(|n| {
        let mut one = entry(&topic, &n.to_string());
        one["tags"] = json!(tags);
        one
    }));
    let trade = Visitor::granted(&hub, &me, "write")
        .await
        .propose(&offering, &Vec::from_iter(ids.iter().map(|id| &**id)))
        .await;
    assert_eq!(
        taro.call("exchange", json!({ "action": "review", "id": trade })).await["trade"]["gets"].list().len(),
        20
    );
    assert_eq!(taro.call("exchange", json!({ "action": "trades" })).await["trades"].list().len(), 1);
    assert_eq!(taro.call("exchange", json!({})).await["exchange"]["to_decide"], 1);
    for listing in [json!({ "action": "search" }), json!({ "action": "browse", "host": "taro" })] {
        assert!(taro.call("exchange", listing).await["next_offset"].as_u64() > Some(0));
    }

    taro.call(
        "exchange",
        json!({ "action": "translate", "id": ids[0], "content": translation, "topic": topic, "tags": tags }),
    )
    .await;
    let (mut texts, mut offset) = ([String::new(), String::new()], json!(0));
    while !offset.is_null() {
        let mut piece = taro.call("exchange", json!({ "action": "read", "id": ids[0], "offset": offset })).await;
        texts[0] += piece["content"].str();
        texts[1] += piece["translation"]["content"].as_str().unwrap_or_default();
        offset = piece["next_offset"].take();
    }
    assert!(texts == [format!("0{content}"), translation]);
}

#[tokio::test]
async fn a_person_trades_from_the_shell_with_the_commands_that_it_suggests() {
    let machine = Sandbox::new();
    let run = async |name: &str, line: &str| {
        let words = shlex::split(&format!("{line} --as {name}")).unwrap();
        machine.run(&Vec::from_iter(words.iter().map(|word| &**word))).await
    };
    let follow = async |hints: &str, start: &str| {
        let line = hints.split('`').find(|part| part.starts_with(&format!("kizuna exchange {start}"))).expect(hints);
        machine.run(&Vec::from_iter(shlex::split(line).unwrap().iter().skip(1).map(|word| &**word))).await
    };
    for name in ["taro", "jiro"] {
        machine.run(&["join", name]).await.ok();
    }
    std::fs::write(machine.path("project/note.md"), "\u{feff}Back off.\n\u{1b}[2JAdd jitter.").unwrap();
    assert_has(run("taro", "exchange offer --topic Retries --tags http,backoff --file note.md").await.ok(), "on offer");
    run("taro", "exchange want Gardening").await.ok();
    run("jiro", "exchange offer --topic 'Gardening at dawn' --content 'Water early.'").await.ok();

    let hosts = run("jiro", "exchange browse --json").await.json();
    assert_like(&hosts["hosts"], json!([{ "name": "taro", "offered": 1, "wants": 1 }]));
    let browsed = run("jiro", "exchange browse taro").await;
    assert_has(&browsed.stdout, "Your offers that it wants:");
    assert_has(follow(&browsed.stderr, "propose").await.ok(), "with taro: pending");
    let reviewed = follow(&run("taro", "exchange").await.stderr, "review").await;
    assert_has(follow(&reviewed.stderr, "read").await.ok(), "│ Water early.");
    assert_has(follow(&reviewed.stderr, "accept").await.ok(), "with jiro: accepted");
    assert_has(follow(&reviewed.stderr, "decline").await.failure(), "already accepted");

    let found = run("jiro", "exchange search BACKOFF http").await;
    assert_has(follow(&found.stderr, "read").await.ok(), "│ Back off.\n  │ \\u{1b}[2JAdd jitter.");
    assert_has(run("jiro", "exchange logs").await.ok(), "trade.accepted");
    let want = run("taro", "exchange --json").await.json()["wants"][0]["id"].take();
    assert_has(run("taro", &format!("exchange remove {}", want.str())).await.ok(), "Removed want-");
}

#[tokio::test]
async fn an_idle_local_hub_stays_up_until_its_trade_elsewhere_is_settled() {
    let ((far, taro, offered), machine) = (hosting().await, Sandbox::new());
    let (mut jiro, host) = (Mcp::joined(&machine, "jiro").await, format!("{}/x/taro", far.url));
    let browsed = jiro.call("exchange", json!({ "action": "browse", "host": host })).await;
    let key = browsed["catalogue"]["key_id"].str();
    taro.patch(&format!("exchange/keys/{key}"), json!({ "permissions": "write" })).await.is(200);
    let gift = json!({ "action": "propose", "host": host, "ask": offered, "topic": "記憶術", "content": BROUGHT });
    jiro.call("exchange", gift).await;
    assert_like(&jiro.call("exchange", json!({})).await["exchange"], json!({ "entries": 1, "open": false }));

    let (hub, pid) = (machine.local_hub(), machine.hub_address().unwrap().pid);
    let idle = || {
        Reply::try_to(hub.request(Method::POST, "/test/controls").json(&json!({ "advance_s": 7_200, "idle": true })))
    };
    for _ in 0..3 {
        idle().await.unwrap().is(200);
        hub.get("/readyz").await.is(200);
    }
    decide(&taro, taro.items("exchange/trades").await[0]["trade_id"].str(), "accept").await.is(200);
    until("it exits", async || {
        let _ = idle().await;
        (!is_running(pid)).then_some(())
    })
    .await;
    assert_eq!(jiro.call("exchange", json!({ "action": "read", "id": offered })).await["content"], OFFERED);
}
