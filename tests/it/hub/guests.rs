//! A community hub: self-registration and its probe, the demo, quotas, proxies and CORS.

use super::helpers::*;

#[tokio::test]
async fn a_hub_is_closed_until_each_door_is_opened() {
    let doors = [
        (Method::POST, "self-register", "SELF_REGISTER_DISABLED"),
        (Method::POST, "join", "SELF_REGISTER_DISABLED"),
        (Method::GET, "/join.md", "SELF_REGISTER_DISABLED"),
        (Method::GET, "/join.sh", "SELF_REGISTER_DISABLED"),
        (Method::POST, "/install/self", "PUBLIC_INSTALL_DISABLED"),
        (Method::POST, "/demo/run", "DEMO_DISABLED"),
    ];
    for (options, statuses) in [
        (Hub::with(), [403; 6]),
        (Hub::with().env("KIZUNA_SELF_REGISTER", "true"), [201, 200, 200, 200, 403, 403]),
        (Hub::with().env("KIZUNA_PUBLIC_INSTALL", "true"), [403, 403, 403, 403, 201, 201]),
        (open().env("KIZUNA_SELF_REGISTER", "false"), [403, 403, 403, 403, 201, 201]),
    ] {
        let hub = options.start().await;
        for ((method, path, code), status) in doors.iter().zip(statuses) {
            let reply = Reply::to(hub.anonymous().request(method.clone(), path).json(&json!({ "name": path }))).await;
            assert_eq!(reply.status, status, "{path} with {:?}", hub.options.env);
            assert_eq!(reply.text.contains(code), status == 403);
        }
    }
}

#[tokio::test]
async fn self_registration_has_the_originals_reply_and_cuts_what_is_too_long() {
    let hub = open().start().await;
    let tags: Vec<String> = (0..20).map(|n| format!("t{n}")).collect();
    let entry = json!({ "name": "絆".repeat(130), "capabilities": "c".repeat(400), "capability_tags": tags, "webhook_url": "" });
    let joined = hub.anonymous().post("self-register", entry).await.is(201);
    let route = |method, path| json!({ "method": method, "path": path, "auth": "Bearer <agent_token>" });
    let standing = json!({ "mode": "pull", "activation": "active", "webhook_url": null, "contract": format!("{}/join.md", hub.url) });
    assert_like(&joined, standing.clone());
    assert_like(&joined, json!({ "ok": true, "hub_url": hub.url, "probe": null, "heartbeat": { "every_s": 60 } }));
    assert_like(&joined, json!({ "mailbox": { "list": route("GET", "/api/v1/mailbox") } }));
    assert_eq!(joined["send_task"], route("POST", "/api/v1/tasks"));
    assert_eq!(joined["quota"], json!({ "limit_per_minute": 10, "allowlisted": false, "raise_quota": null }));

    let visitor = Agent::from_reply(&hub.url, &joined);
    assert_like(&visitor.get("self-register/status").await.is(200), standing);
    let kept = json!({ "name": "絆".repeat(120), "capabilities": "c".repeat(300), "capability_tags": tags[..16] });
    assert_like(&visitor.get("me").await.is(200), kept);
}

#[tokio::test]
async fn whoever_lets_itself_in_is_labelled_a_guest_on_every_letter() {
    let (hub, coder, reviewer) = pair_on(open()).await;
    let token = hub.anonymous().post("/install/self", json!({})).await.is(201)["token"].take();
    let enrolled =
        Agent::from_reply(&hub.url, &hub.anonymous().post("enroll", json!({ "token": token })).await.is(200));
    let registered = guest(&hub, json!({ "name": "visitor", "guest": false })).await;
    for sender in [&coder, &enrolled, &registered] {
        sender.send("reviewer", "").await;
    }
    registered.report(&reviewer.send("visitor", "").await, "completed", "").await.is(202);
    assert_eq!(reviewer.mail("").await.each("/from/guest"), [Value::Null, true.into(), true.into(), true.into()]);
}

/// An open hub on which a guest may use the receiver's address.
async fn probing(answer: Answer) -> (Hub, Receiver) {
    let hub = calm(open()).await;
    hub.set(json!({ "webhook_allowlist": ["127.0.0.1"] })).await;
    (hub, Receiver::start(answer).await)
}

async fn until_active(hub: &Hub, name: &str) {
    let path = format!("agents/{name}");
    until("it is active", async || (hub.admin.get(&path).await.is(200)["activation"] == "active").then_some(())).await
}

#[tokio::test]
async fn a_receipt_for_the_first_probe_activates_an_agent_before_the_reply() {
    let (hub, mut receiver) = probing(Answer::Receipt).await;
    let secret = own_token("es_");
    let entry = json!({ "name": "visitor", "webhook_url": receiver.url, "endpoint_secret": secret });
    let joined = hub.anonymous().post("self-register", entry).await.is(201);
    assert_like(&joined, json!({ "mode": "push", "activation": "active", "mailbox": null, "probe": { "ok": true } }));
    let probe = receiver.next().await;
    assert!(probe.header("x-kizuna-task-id").starts_with("P-"));
    assert_eq!(probe.envelope["from"], json!({ "agent_id": "admin", "name": "Kizuna Hub" }));
    assert_eq!(probe.header("x-kizuna-signature"), signature(&secret, probe.header("x-kizuna-timestamp"), &probe.body));
    assert_eq!(hub.admin.items("audit").await.list(), NOTHING);
}

#[tokio::test]
async fn a_failed_probe_is_repeated_on_a_ladder_that_outlives_a_restart() {
    let (mut hub, mut receiver) = probing(failing()).await;
    guest(&hub, json!({ "name": "visitor", "webhook_url": receiver.url })).await;
    hub.admin.post("tasks", letter("visitor", "")).await.refused(422, "TARGET_PENDING");
    let mut last = millis(receiver.next().await.header("x-kizuna-timestamp"));
    assert_eq!(hub.stop().await, Some(0));
    hub.restart().await;
    for step in [2, 60, 180, 600] {
        if step == 600 {
            receiver.answer_with(Answer::Receipt);
        }
        hub.admin.advance(SECOND * step).await;
        let at = millis(receiver.next().await.header("x-kizuna-timestamp"));
        assert!(at - last >= i64::from(step) * 1000, "the probe after {step} s came early");
        last = at;
        until("the probe is recorded", async || (hub.admin.metric("kizuna_lanes").await == 0.0).then_some(())).await;
    }
    until_active(&hub, "visitor").await;
}

#[tokio::test]
async fn a_manual_probe_activates_but_neither_demotes_nor_lifts_the_admins_hold() {
    let (hub, receiver) = probing(failing()).await;
    let visitor = guest(&hub, json!({ "name": "visitor", "webhook_url": receiver.url })).await;
    let probe = async |answer| {
        receiver.answer_with(answer);
        let reply = visitor.raw("self-register/probe", "").await;
        assert!(!reply.text.contains("out of order"), "{}", reply.text);
        visitor.get("self-register/status").await.is(200)["activation"].take()
    };
    assert_eq!(probe(failing()).await, "pending");
    assert_eq!(probe(Answer::Receipt).await, "active");
    assert_eq!(probe(failing()).await, "active");
    hub.admin.patch("agents/visitor", json!({ "activation": "pending" })).await.is(200);
    assert_eq!(probe(Answer::Receipt).await, "pending");
    assert_eq!(visitor.patch("me", json!({ "webhook_url": "" })).await.is(200)["activation"], "pending");
}

#[tokio::test]
async fn a_guest_that_adds_a_webhook_proves_it_before_any_letter_goes_there() {
    let (hub, mut receiver) = probing(Answer::Receipt).await;
    let visitor = guest(&hub, json!({ "name": "visitor" })).await;
    let id = hub.admin.send("visitor", "Waiting").await;
    visitor.patch("me", json!({ "webhook_url": receiver.url })).await.is(200);
    assert!(receiver.next().await.header("x-kizuna-task-id").starts_with("P-"));
    assert_eq!(receiver.next().await.header("x-kizuna-task-id"), id);
}

#[tokio::test]
async fn the_demo_passes_a_real_letter_and_leaves_only_demo_records() {
    let hub = open().start().await;
    let demo = hub.anonymous().post("/demo/run", json!({ "title": "Hello" })).await.is(201);
    assert_eq!(demo["steps"].each("ok"), [true; 8]);
    assert_eq!(demo["steps"][2]["data"]["forgery_rejected"], true);
    assert_eq!(demo["proof"]["attempts"].each("outcome"), ["ack"]);
    assert_eq!(demo["proof"]["results"].each("state"), ["working", "input-required", "completed"]);
    assert!(demo["log_id"].str().starts_with("AL-DEMO-"));

    hub.admin.advance(DAY * 31).await;
    let overview = hub.admin.get("overview").await.is(200);
    let queue = json!({ "depth": 0, "retrying": 0, "delivering": 0 });
    assert_like(&overview, json!({ "agents": { "total": 0 }, "queue": queue, "recent_audit": [] }));
    assert_eq!(hub.admin.items("audit?type=all").await.list(), NOTHING);
    assert!(hub.admin.items("audit?include_demo=only").await.each("log_id").contains(&demo["log_id"]));
}

#[tokio::test]
async fn the_demo_adds_no_failure_to_the_metrics() {
    let hub = open().start().await;
    hub.anonymous().post("/demo/run", json!({})).await.is(201);
    for outcome in ["invalid_target", "cancelled", "delivery_failed"] {
        let name = format!("kizuna_audit_deletions_total{{outcome=\"{outcome}\"}}");
        assert_eq!(hub.admin.metric(&name).await, 0.0, "{name}");
    }
}

#[tokio::test]
async fn each_public_quota_counts_apart_and_the_allowlist_lifts_them() {
    let hub = open().start().await;
    let quotas = json!({ "self_register_per_minute": 1, "public_install_per_minute": 1, "demo_per_minute": 1 });
    hub.set(quotas).await;
    let (anyone, paths) = (hub.anonymous(), ["self-register", "/install/self", "/demo/run"]);
    let knock = |path| anyone.post(path, json!({ "name": "visitor" }));
    for _ in 0..2 {
        hub.admin.advance(MINUTE).await;
        for path in paths {
            knock(path).await.is(201);
            let refused = knock(path).await;
            let details = &refused.is(429)["error"]["details"];
            assert_eq!(details["limit_per_minute"], 1);
            assert_eq!(refused.header("retry-after"), details["reset_in_seconds"].to_string());
            assert_has(details["allowlist_hint"].str(), "rate_limit_allowlist");
        }
    }
    let invite = hub.admin.post("invites", json!({})).await.is(201)["token"].take();
    anyone.post("self-register", json!({ "name": "invited", "invite": invite })).await.is(201);
    hub.set(json!({ "rate_limit_allowlist": ["::ffff:127.0.0.1"] })).await;
    for path in paths {
        knock(path).await.is(201);
    }
}

#[tokio::test]
async fn a_forwarded_address_counts_only_from_a_trusted_proxy() {
    let claims = ["203.0.113.1", "203.0.113.2", "203.0.113.3, 203.0.113.1"];
    for (options, statuses) in
        [(open(), [201, 429, 429]), (open().env("KIZUNA_TRUSTED_PROXIES", "127.0.0.0/8"), [201, 201, 429])]
    {
        let hub = options.start().await;
        hub.set(json!({ "public_install_per_minute": 1, "rate_limit_allowlist": ["203.0.113.3"] })).await;
        for (claim, status) in claims.into_iter().zip(statuses) {
            let request = hub.anonymous().request(Method::POST, "/install/self").header("x-forwarded-for", claim);
            assert_eq!(Reply::to(request).await.status, status, "{claim}");
        }
    }
}

#[tokio::test]
async fn only_a_listed_origin_gets_cors_headers() {
    let hub = Hub::with().env("KIZUNA_CORS_ORIGINS", "https://a.example, https://b.example").start().await;
    for (method, path, status) in
        [(Method::OPTIONS, "tasks", 204), (Method::GET, "/healthz", 200), (Method::GET, "me", 401)]
    {
        let from = |origin| Reply::to(hub.anonymous().request(method.clone(), path).header("origin", origin));
        let (listed, other) = (from("https://b.example").await, from("https://b.example.evil.example").await);
        assert_eq!([listed.status, other.status], [status; 2]);
        assert_eq!(
            [listed.header("access-control-allow-origin"), listed.header("vary")],
            ["https://b.example", "Origin"]
        );
        assert_has(listed.header("access-control-allow-headers"), "authorization,content-type");
        assert!(!other.headers.contains_key("access-control-allow-origin"));
    }
}
