//! Agents' entries: names, search, presence, cards and credentials.

use super::helpers::*;

#[tokio::test]
async fn an_entry_has_the_originals_shape_and_keeps_private_things_from_other_agents() {
    let (hub, coder, reviewer, receiver) = pushing(Answer::Receipt).await;
    let id = coder.send("reviewer", "").await;
    coder.task_when(&id, "finalized", true).await;
    let seen = hub.admin.get(&format!("agents/{}", reviewer.id)).await.is(200);
    let recent = json!([{ "task_id": id, "from_agent": coder.id, "outcome": "delivered_confirmed" }]);
    assert_like(&seen, json!({ "webhook_url": receiver.url, "mode": "push", "recent_in": recent, "recent_out": [] }));
    assert_like(&seen, json!({ "enabled": true, "activation": "active", "agent_card": null, "agent_card_url": null }));
    assert_members(&seen, "agent_id name capabilities capability_tags status last_seen_at created_at updated_at");

    let other = hub.agent("other").await;
    for path in ["agents", "agents/reviewer"] {
        let text = other.get(path).await.is(200).to_string();
        assert!([&receiver.url, &id, &reviewer.secret].iter().all(|private| !text.contains(*private)), "{text}");
    }
    hub.admin.patch("agents/reviewer", json!({ "activation": "pending" })).await.is(200);
    assert_eq!(other.items("agents?activation=all").await.each("name"), ["other", "coder"]);
    assert_eq!(hub.admin.items("agents?activation=pending").await.each("name"), ["reviewer"]);
    other.get("agents/reviewer").await.refused(404, "AGENT_NOT_FOUND");
}

#[tokio::test]
async fn search_matches_short_words_in_any_case_and_has_no_wildcards() {
    let hub = Hub::start().await;
    for (name, capabilities) in
        [("zh", "中文翻译"), ("ja", "日本語の翻訳"), ("en", "Translate 100% of it"), ("n", "1000")]
    {
        hub.register(json!({ "name": name, "agent_id": format!("id-{name}"), "capabilities": capabilities })).await;
    }
    for (query, found) in [
        ("翻译", &["zh"][..]),
        ("翻訳", &["ja"]),
        ("TRANSLATE", &["en"]),
        ("100%25", &["en"]),
        ("1_0", &[]),
        ("ID-J", &["ja"]),
    ] {
        assert_eq!(hub.admin.items(&format!("agents?q={query}")).await.each("name"), found, "{query}");
    }
    let page = hub.admin.get("agents?limit=2&offset=1").await.is(200);
    assert_like(&page, json!({ "items": [{ "name": "en" }, { "name": "ja" }], "total": 4, "limit": 2, "offset": 1 }));
}

#[tokio::test]
async fn any_call_shows_an_agent_online_for_the_window() {
    let (hub, coder, reviewer) = pair().await;
    let status = async || coder.post("tasks", letter("reviewer", "")).await.is(202)["recipients"][0]["status"].take();
    assert_eq!(status().await, "unknown");
    reviewer.mail("").await;
    assert_eq!(status().await, "online");
    hub.admin.advance(MINUTE * 6).await;
    assert_eq!(status().await, "offline");
    assert_eq!(hub.admin.items("agents?status=offline").await.each("name"), ["reviewer"]);
}

#[tokio::test]
async fn ids_and_names_share_one_namespace_in_which_some_are_reserved() {
    let (hub, coder, reviewer) = pair().await;
    for id in ["admin", "ADMIN", "all", "hub", "Coder", &coder.id.to_lowercase()] {
        hub.admin.post("agents", json!({ "name": "new", "agent_id": id })).await.refused(409, "AGENT_CONFLICT");
    }
    for name in ["CODER", "Admin", "all", &coder.id] {
        reviewer.patch("me", json!({ "name": name })).await.refused(409, "AGENT_CONFLICT");
        assert_eq!(hub.admin.post("agents", json!({ "name": name })).await.is(201)["name"], format!("{name}-2"));
    }
    assert_has(hub.admin.post("join", json!({ "name": "coder" })).await.refused(409, "AGENT_CONFLICT"), "coder-3");
}

#[tokio::test]
async fn a_removed_agents_id_is_never_reused_and_its_name_brings_none_of_its_mail() {
    let (hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Private").await;
    let path = format!("agents/{}", reviewer.id);
    assert_eq!(hub.admin.delete(&path).await.is(200), json!({ "ok": true, "agent_id": reviewer.id }));
    hub.admin.delete(&path).await.refused(404, "AGENT_NOT_FOUND");
    hub.admin.post("agents", json!({ "name": "heir", "agent_id": reviewer.id })).await.refused(409, "AGENT_CONFLICT");

    let heir = hub.agent("reviewer").await;
    assert_eq!(heir.mail("view=all").await.list(), NOTHING);
    heir.get(&format!("tasks/{id}")).await.refused(403, "FORBIDDEN");
}

#[tokio::test]
async fn an_agent_edits_its_entry_but_not_its_standing() {
    let (_hub, coder, reviewer) = pair().await;
    let edited = reviewer.patch("me", json!({ "name": " critic ", "capability_tags": [" a ", "", "b"] })).await.is(200);
    assert_like(&edited, json!({ "agent_id": reviewer.id, "name": "critic", "capability_tags": ["a", "b"] }));
    coder.send("critic", "").await;
    coder.post("tasks", letter("reviewer", "")).await.refused(404, "AGENT_NOT_FOUND");
    for patch in [json!({ "enabled": true }), json!({ "activation": "active" })] {
        reviewer.patch("me", patch).await.refused(403, "FORBIDDEN");
    }
}

#[tokio::test]
async fn rotating_retires_the_old_token_and_signs_waiting_mail_with_the_new_secret() {
    let (hub, coder, old) = pair().await;
    coder.send("reviewer", "Waiting").await;
    old.post("me/rotate", json!({ "agent_token": coder.token })).await.refused(422, "VALIDATION_FAILED");
    let token = own_token("at_");
    let new = Agent::from_reply(&hub.url, &old.post("me/rotate", json!({ "agent_token": token })).await.is(200));
    assert_eq!((&new.id, new.token.as_ref()), (&old.id, Some(&token)));
    assert_ne!(new.secret, old.secret);
    old.get("me").await.refused(401, "UNAUTHORIZED");
    let item = &new.items("mailbox").await[0];
    assert_eq!(item["signature"], signature(&new.secret, item["signed_at"].str(), item["payload"].str()));
}

#[tokio::test]
async fn a_card_is_public_only_while_its_agent_publishes_it_and_is_enabled() {
    let (hub, coder, _) = pair().await;
    let (card, anyone) = (json!({ "name": "Coder", "skills": [{ "id": "rust" }], "a": 1 }), hub.anonymous());
    let path = format!("/api/v1/agents/{}/agent-card.json", coder.id);
    anyone.get(&path).await.refused(404, "AGENT_CARD_NOT_FOUND");
    assert_eq!(coder.patch("me", json!({ "agent_card": card })).await.is(200)["agent_card_url"], path);
    for path in [&path, &format!("/.well-known/agent-card.json?agent={}", coder.id)] {
        assert_eq!(anyone.get(path).await.text, card.to_string());
    }
    hub.admin.patch("agents/coder", json!({ "enabled": false })).await.is(200);
    anyone.get(&path).await.refused(404, "AGENT_NOT_FOUND");
    hub.admin.patch("agents/coder", json!({ "enabled": true, "agent_card": null })).await.is(200);
    anyone.get(&path).await.refused(404, "AGENT_CARD_NOT_FOUND");

    let own = anyone.get("/.well-known/agent-card.json").await.is(200);
    assert_like(&own, json!({ "name": "Kizuna Hub", "url": hub.url, "preferredTransport": "HTTP+JSON" }));
    assert_eq!(own["skills"].each("id"), ["task-relay", "agent-directory", "result-relay"]);
}
