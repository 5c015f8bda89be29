//! What an operator sees and sets: health, metrics, the overview, settings and logs.

use super::helpers::*;

#[tokio::test]
async fn metrics_and_the_overview_count_what_happened() {
    let (hub, coder, _, receiver) = pushing(Answer::Receipt).await;
    let health = json!({ "ok": true, "service": "kizuna-hub", "enroll_ttl_seconds": 10_800 });
    assert_like(&hub.anonymous().get("/readyz").await.is(200), health);
    // To the next noon, so that the day cannot end during the test.
    let now = millis(coder.get("/healthz").await.is(200)["time"].str()) / 1000;
    hub.admin.advance(DAY + HOUR * 12 - SECOND * (now % 86_400) as u32).await;

    coder.task_when(&coder.send("reviewer", "").await, "finalized", true).await;
    receiver.answer_with(failing());
    coder.task_when(&coder.send("reviewer", "").await, "status", "wait_retry").await;
    coder.send(&hub.agent("leaver").await.id, "").await;
    hub.admin.delete("agents/leaver").await.is(200);

    let figures = json!({
        "agents": { "total": 2, "online": 1, "offline": 0, "unknown": 1 },
        "queue": { "depth": 2, "retrying": 1, "delivering": 0 },
        "today": { "delivered": 1, "failed": 1 },
        "audit": { "demo_records": 0 },
        "recent_audit": [{ "outcome": "invalid_target" }, { "outcome": "delivered_confirmed" }],
    });
    assert_like(&hub.admin.get("overview").await.is(200), figures);
    assert_eq!(hub.admin.get("/metrics").await.header("content-type"), "text/plain; version=0.0.4; charset=utf-8");
    for (name, value) in [
        ("kizuna_queue_depth", 2),
        ("kizuna_agents_online", 1),
        ("kizuna_deliveries_total{outcome=\"ack\"}", 1),
        ("kizuna_deliveries_total{outcome=\"http_5xx\"}", 1),
        ("kizuna_audit_deletions_total{outcome=\"delivered_confirmed\"}", 1),
        ("kizuna_delivery_latency_seconds_count", 2),
        ("kizuna_delivery_latency_seconds_bucket{le=\"+Inf\"}", 2),
        ("kizuna_send_latency_seconds_count", 3),
    ] {
        assert_eq!(hub.admin.metric(name).await, f64::from(value), "{name}");
    }
    hub.admin.advance(DAY).await;
    assert_eq!(hub.admin.get("overview").await.is(200)["today"], json!({ "delivered": 0, "failed": 0 }));
}

#[tokio::test]
async fn a_partial_put_changes_only_what_it_names_and_is_remembered() {
    let mut hub = Hub::start().await;
    let mut settings = hub.admin.get("settings").await.is(200)["settings"].take();
    let defaults = json!({
        "retry_ladder_s": [180, 600, 1800, 3600, 7200], "ack_timeout_s": 10, "delivery_concurrency": 32, "jitter_s": 5,
        "audit_retention_days": 180, "content_minimized": true, "heartbeat_window_s": 300, "demo_per_minute": 10,
        "rate_limit_allowlist": [], "send_per_minute": 600, "requests_per_minute": 6000, "mailbox_limit": 5000,
    });
    assert_like(&settings, defaults);
    for (name, value) in [("rate_limit_allowlist", json!(["10.0.0.0/8"])), ("ack_timeout_s", json!(2.5))] {
        let saved = hub.admin.put("settings", json!({ name: value, "unknown": 1 })).await.is(200);
        settings[name] = value;
        assert!(saved["settings"] == settings && saved["saved_at"].is_string(), "{saved}");
    }
    hub.restart().await;
    assert_eq!(hub.admin.get("settings").await.is(200)["settings"], settings);
    let history = hub.admin.items("config-audit").await;
    assert_eq!(history.each("actor"), ["admin"; 2]);
    assert_eq!(json_lines(history[0]["change"].str())[0], json!({ "type": "settings_update", "settings": settings }));
}

#[tokio::test]
async fn a_setting_out_of_range_is_named_and_changes_nothing() {
    let hub = Hub::start().await;
    let before = hub.admin.get("settings").await.is(200);
    let refused = json!({
        "retry_ladder_s": [[], [0], [604_801], [1.5], vec![1; 11]],
        "ack_timeout_s": [0.5, 121, "10", null],
        "delivery_concurrency": [0, 257],
        "jitter_s": [-1, 301],
        "audit_retention_days": [0, 3651],
        "heartbeat_window_s": [29, 3601],
        "public_install_per_minute": [0, 601],
        "self_register_per_minute": [0, 601],
        "demo_per_minute": [0, 601],
        "send_per_minute": [-1],
        "requests_per_minute": [-1],
        "mailbox_limit": [-1],
        "stall_notice_s": [-1, 1e300],
        "content_minimized": ["yes"],
        "rate_limit_allowlist": [["10.0.0.0/33"], vec!["::1"; 201]],
        "webhook_allowlist": [["localhost"]],
        "quota_contact": ["x".repeat(501)],
    });
    for (name, values) in refused.as_object().unwrap() {
        for value in values.list() {
            let reply = hub.admin.put("settings", json!({ "content_minimized": false, name: value })).await;
            assert_has(reply.refused(422, "VALIDATION_FAILED"), name);
        }
    }
    assert_eq!(hub.admin.get("settings").await.is(200), before);
}

#[tokio::test]
async fn logs_are_json_and_hold_no_secret_at_any_level_and_the_store_holds_no_token() {
    let (mut hub, coder, _) = pair_on(Hub::with().env("KIZUNA_LOG_LEVEL", "trace")).await;
    let (receiver, anyone, home) = (Receiver::start(failing()).await, hub.anonymous(), own_token("ht_"));
    let hooked = pushed(&hub, "hooked", &format!("{}/hook-secret?key=hook-secret", receiver.url)).await;
    coder.task_when(&coder.send("hooked", "private-words").await, "attempt_count", 1).await;
    let invite = hub.admin.post("invites", json!({})).await.is(201)["token"].str().to_owned();
    let enroll = hub.admin.post("enroll-tokens", json!({})).await.is(201)["token"].str().to_owned();
    for path in
        [format!("/join/{invite}"), format!("/join.sh?token={invite}"), format!("/install/prompt?token={enroll}")]
    {
        assert_eq!(anyone.get(&path).await.status, 200);
    }
    anyone.post("join", json!({ "name": "new", "invite": invite, "home_token": home })).await.is(200);
    hub.run(&["backup", "rows.db"]).await.ok();
    hub.stop().await;

    let (log, rows) = (hub.log(), std::fs::read(hub.machine.path("project/rows.db")).unwrap());
    assert!(json_lines(&log).each("level").contains(&"DEBUG".into()));
    let tokens = [hub.admin.token.as_ref().unwrap(), coder.token.as_ref().unwrap(), &invite, &enroll, &home];
    for token in tokens {
        assert!(!log.contains(token) && !String::from_utf8_lossy(&rows).contains(token), "{token}");
    }
    for secret in [&hooked.secret, "hook-secret", "private-words"] {
        assert_eq!(log.lines().find(|line| line.contains(secret)), None);
    }
}

#[tokio::test]
async fn the_test_controls_do_not_exist_unless_asked_for() {
    let hub = Hub::with().env("KIZUNA_TEST_CONTROLS", "").start().await;
    hub.admin.post("/test/controls", json!({ "advance_s": 1 })).await.refused(404, "NOT_FOUND");
}
