//! The ways in for invited agents: the admin, enroll tokens, invites and homes.

use super::helpers::*;

async fn enroll_token(hub: &Hub, draft: Value) -> String {
    hub.admin.post("enroll-tokens", draft).await.is(201)["token"].str().to_owned()
}

async fn invite(hub: &Hub, terms: Value) -> Value {
    hub.admin.post("invites", terms).await.is(201)
}

async fn join(hub: &Hub, request: Value) -> Agent {
    Agent::from_reply(&hub.url, &hub.anonymous().post("join", request).await.is(200))
}

#[tokio::test]
async fn the_admin_registers_an_agent_with_credentials_in_the_originals_form() {
    let hub = Hub::start().await;
    let joined = hub.admin.post("agents", json!({ "name": "coder" })).await.is(201);
    assert_like(&joined, json!({ "webhook_url": "", "guest": false, "activation": "active" }));
    for (field, prefix, length) in [("agent_id", "A-", 4), ("agent_token", "at_", 48), ("endpoint_secret", "es_", 48)] {
        assert_eq!(joined[field].str().strip_prefix(prefix).map(str::len), Some(length), "{joined}");
    }
    let me = |header: String| Reply::to(hub.anonymous().request(Method::GET, "me").header("authorization", header));
    me(format!("bEARER {}", joined["agent_token"].str())).await.is(200);
    me(format!("Basic {}", joined["agent_token"].str())).await.refused(401, "UNAUTHORIZED");
}

#[tokio::test]
async fn an_enroll_token_works_once_and_neither_a_look_nor_a_failure_spends_it() {
    let hub = Hub::start().await;
    let issued = hub.admin.post("enroll-tokens", json!({})).await.is(201);
    let (token, anyone) = (issued["token"].str(), hub.anonymous());
    assert!(token.starts_with("et_") && issued["ttl_seconds"] == 10_800, "{issued}");
    let prompt = format!("/install/prompt?token={token}");
    assert_eq!(anyone.get(&prompt).await.text, issued["install_prompt"]);
    assert_has(anyone.post("enroll", json!({ "token": token })).await.refused(422, "VALIDATION_FAILED"), "name");

    let request = json!({ "token": token, "name": "coder" });
    assert_like(&anyone.post("enroll", request.clone()).await.is(200), json!({ "ok": true, "hub_url": hub.url }));
    hub.admin.advance(HOUR * 4).await;
    anyone.post("enroll", request).await.refused(410, "ENROLL_TOKEN_USED");
    anyone.get(&prompt).await.refused(410, "ENROLL_TOKEN_USED");
    anyone.get("/install/prompt?token=et_unknown").await.refused(401, "UNAUTHORIZED");
    anyone.get("/install/prompt").await.refused(422, "VALIDATION_FAILED");
}

#[tokio::test]
async fn an_enroll_token_lasts_as_long_as_the_variable_says() {
    let hub = Hub::with().env("KIZUNA_ENROLL_TTL_SECONDS", "120").start().await;
    let request = json!({ "token": enroll_token(&hub, json!({ "name": "late" })).await });
    hub.admin.advance(MINUTE * 2).await;
    hub.anonymous().post("enroll", request).await.refused(410, "ENROLL_TOKEN_EXPIRED");
}

#[tokio::test]
async fn the_draft_wins_on_enroll_and_the_body_on_create_but_never_for_the_id() {
    let hub = Hub::start().await;
    for (route, status, id, name) in [("enroll", 200, "one", "drafted"), ("agents", 201, "two", "asked")] {
        let token = enroll_token(&hub, json!({ "agent_id": id, "name": "drafted", "capabilities": "kept" })).await;
        let field = if route == "enroll" { "token" } else { "enroll_token" };
        hub.anonymous().post(route, json!({ field: token, "agent_id": "mine", "name": "asked" })).await.is(status);
        let entry = hub.admin.get(&format!("agents/{id}")).await.is(200);
        assert_like(&entry, json!({ "agent_id": id, "name": name, "capabilities": "kept" }));
    }
    let taken = format!("agents?token={}", enroll_token(&hub, json!({ "agent_id": "one" })).await);
    hub.anonymous().post(&taken, json!({ "name": "again" })).await.refused(409, "AGENT_CONFLICT");
}

#[tokio::test]
async fn enrolling_with_no_drafted_id_gets_a_generated_one() {
    let hub = Hub::start().await;
    let request = json!({ "token": enroll_token(&hub, json!({ "name": "coder" })).await, "agent_id": "chosen" });
    assert_has(hub.anonymous().post("enroll", request).await.is(200)["agent_id"].str(), "A-");
}

#[tokio::test]
async fn an_invite_admits_no_more_than_its_uses_even_in_a_race() {
    let hub = Hub::start().await;
    let (invite, anyone) = (invite(&hub, json!({ "uses": 3 })).await, hub.anonymous());
    assert_eq!(invite["link"], format!("{}/join/{}", hub.url, invite["token"].str()));
    assert_has(invite["sentence"].str(), invite["link"].str());
    let joins = (0..10).map(|n| anyone.post("join", json!({ "invite": invite["token"], "name": format!("n{n}") })));
    let mut statuses: Vec<u16> = futures_util::future::join_all(joins).await.iter().map(|reply| reply.status).collect();
    statuses.sort();
    assert_eq!(statuses, [&[200; 3][..], &[410; 7]].concat());
    assert_eq!(hub.admin.items("agents").await.each("guest"), [false; 3]);
}

#[tokio::test]
async fn an_invite_ends_when_it_expires_or_is_withdrawn() {
    let hub = Hub::start().await;
    let (brief, withdrawn) = (invite(&hub, json!({ "ttl_seconds": 600 })).await, invite(&hub, json!({})).await);
    let lasting = invite(&hub, json!({})).await;
    hub.admin.delete(&format!("invites/{}", withdrawn["invite_id"].str())).await.is(200);
    hub.admin.advance(MINUTE * 10).await;
    for (invite, code) in [(brief, "ENROLL_TOKEN_EXPIRED"), (withdrawn, "ENROLL_TOKEN_USED")] {
        let refused = hub.anonymous().post("join", json!({ "invite": invite["token"], "name": "late" })).await;
        assert_has(refused.refused(410, code), "kizuna invite");
        hub.anonymous().get(&format!("/join/{}", invite["token"].str())).await.refused(410, code);
    }
    assert_eq!(hub.admin.items("invites").await.each("invite_id"), [lasting["invite_id"].str()]);
}

#[tokio::test]
async fn a_join_whose_reply_was_lost_can_be_repeated() {
    let hub = Hub::start().await;
    let token = invite(&hub, json!({})).await["token"].take();
    let request =
        json!({ "invite": token, "name": "a", "agent_token": own_token("at_"), "home_token": own_token("ht_") });
    let (first, again) = (join(&hub, request.clone()).await, join(&hub, request).await);
    assert_eq!((&first.id, &first.secret), (&again.id, &again.secret));
    assert_eq!(again.items("agents").await.each("name"), ["a"]);
}

#[tokio::test]
async fn a_home_joins_again_with_no_invite_until_it_is_revoked_with_all_its_agents() {
    let hub = Hub::start().await;
    let (token, home) = (invite(&hub, json!({ "uses": 2 })).await["token"].take(), own_token("ht_"));
    let first = join(&hub, json!({ "invite": token, "home_token": home, "name": "first" })).await;
    let second = join(&hub, json!({ "home_token": home, "name": "second" })).await;
    let neighbour = join(&hub, json!({ "invite": token, "home_token": own_token("ht_"), "name": "neighbour" })).await;
    let stranger = json!({ "home_token": own_token("ht_"), "name": "stranger" });
    hub.anonymous().post("join", stranger).await.refused(403, "SELF_REGISTER_DISABLED");

    let id = first.get("me").await.is(200)["private"]["home_id"].take();
    assert_eq!(hub.admin.delete(&format!("homes/{}", id.str())).await.is(200)["agents"], 2);
    for agent in [&first, &second] {
        agent.get("me").await.refused(401, "UNAUTHORIZED");
    }
    hub.anonymous().post("join", json!({ "home_token": home, "name": "third" })).await.refused(401, "UNAUTHORIZED");
    hub.anonymous().post("join", json!({ "agent_token": first.token })).await.refused(409, "TOKEN_RETIRED");
    neighbour.get("me").await.is(200);
}

#[tokio::test]
async fn the_remedy_that_a_revoked_token_is_given_works_and_keeps_the_id_and_the_mail() {
    let (hub, coder, old) = pair().await;
    hub.admin.raw("agents/reviewer/revoke", "").await.is(200);
    coder.send("reviewer", "Kept").await;
    let refusal = old.post("tasks", letter("coder", "")).await.refused(401, "UNAUTHORIZED");
    let remedy: Vec<&str> = refusal.split('`').nth(1).unwrap().split(' ').collect();
    assert_eq!(remedy[..3], ["kizuna", "invite", "--for"]);
    let token = hub.run(&[&remedy[1..], &["--json"]].concat()).await.json()["token"].take();

    hub.anonymous().post("join", json!({ "invite": token, "name": "coder" })).await.refused(422, "VALIDATION_FAILED");
    let new = join(&hub, json!({ "invite": token, "name": "reviewer" })).await;
    assert_eq!(new.id, old.id);
    assert_eq!(new.mail("").await.each("/content/body"), ["Kept"]);
    old.get("me").await.refused(401, "UNAUTHORIZED");
}

#[tokio::test]
async fn the_greeting_gives_the_address_where_the_admin_token_is_and_how_to_invite() {
    use std::os::unix::fs::PermissionsExt;
    let mut hub = Hub::with().env("KIZUNA_ADMIN_TOKEN", "").start().await;
    let file = hub.machine.home.join("hub/admin-token.json");
    for part in [&hub.url, file.to_str().unwrap(), "kizuna invite", "listening on 127.0.0.1:"] {
        assert_has(&hub.greeting, part);
    }
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let saved: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let token = saved["admin_token"].str();
    assert!(token.starts_with("kad_") && !hub.greeting.contains(token));
    hub.restart().await;
    Api::new(&hub.url, Some(token)).get("settings").await.is(200);
    assert_has(hub.run(&["invite", "--uses", "2", "--ttl", "10m"]).await.ok(), &format!("{}/join/", hub.url));
}

#[tokio::test]
async fn a_hub_with_a_public_url_refuses_a_weak_admin_token() {
    let public = ["--public-url", "https://hub.example.com/"];
    for weak in ["short", "change-me-to-a-long-random-value", &"a".repeat(40)] {
        let machine = Sandbox::new();
        let mut command = machine.kizuna();
        command.arg("--hub").args(public).env("KIZUNA_HOST", "127.0.0.1").env("KIZUNA_ADMIN_TOKEN", weak);
        assert_has(Ran::of(&mut command, b"").await.failure(), "KIZUNA_ADMIN_TOKEN");
    }
    let hub = Hub::with().args(&public).env("KIZUNA_HOST", "127.0.0.1").start().await;
    assert!(hub.invite_link().await.starts_with("https://hub.example.com/join/"));
    let private = Hub::with().env("KIZUNA_ADMIN_TOKEN", "short").start().await;
    Api::new(&private.url, Some("short")).get("settings").await.is(200);
}
