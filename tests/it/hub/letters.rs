//! A letter's life in the hosted mailbox.

use super::helpers::*;

#[tokio::test]
async fn a_task_is_delivered_by_its_ack_and_its_result_goes_back() {
    let (_hub, coder, reviewer) = pair().await;
    let id = coder.send(&reviewer.id, "Review this").await;
    assert_eq!(reviewer.mail("").await.each("/content/body"), ["Review this"]);
    assert_eq!(coder.task(&id).await["status"], "queued");

    assert!(reviewer.ack(&id).await);
    assert_eq!(coder.task(&id).await["status"], "delivered_confirmed");
    reviewer.report(&id, "completed", "Fine").await.is(202);
    assert_eq!(coder.mail("").await.each("/content/body/message"), ["Fine"]);
}

#[tokio::test]
async fn a_task_has_the_originals_shape_before_and_after_its_delivery() {
    let (_hub, coder, reviewer) = pair().await;
    let sent = json!({ "to": reviewer.id, "from": "boss", "content": { "body": "", "title": "T" }, "unknown": 1 });
    let sent = coder.post("tasks", sent).await.is(202);
    let (id, at) = (sent["task_id"].str(), sent["enqueued_at"].str());
    assert_eq!(sent["status"], "queued");
    assert!(id.starts_with(&format!("T-{}-", at[..10].replace('-', ""))) && id.len() >= 17, "{id}");
    assert_eq!((at.len(), &at[19..20], &at[23..]), (24, ".", "Z"));

    let task = coder.task(id).await;
    let content = json!({ "title": "T", "body": "", "format": "text", "priority": "normal", "deadline": null });
    assert_like(&task, json!({ "from": coder.id, "to": reviewer.id, "content": content, "created_at": at }));
    assert_like(&task, json!({ "title": "T", "attempts": [], "attempt_count": 0, "finalized": false }));
    assert_members(&task, "task_id format priority deadline status next_action_at reply_to");

    reviewer.ack(id).await;
    let task = reviewer.task(id).await;
    assert_like(&task, json!({ "finalized": true, "enqueued_at": at, "attempts": [{ "n": 1, "outcome": "mailbox" }] }));
    assert_members(&task["attempts"][0], "attempted_at http_status latency_ms detail");
    assert!(task["log_id"].str().starts_with("AL-") && task["dequeued_at"].is_string());
    assert_eq!(task.get("content"), None);
}

#[tokio::test]
async fn reports_and_their_result_letter_have_the_originals_shape() {
    let (hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Count").await;
    let path = format!("tasks/{id}/result");
    let working = reviewer.report(&id, "working", "On it").await.is(202);
    assert_like(&working, json!({ "ok": true, "task_id": id, "category": "in_progress", "relayed": null }));
    let done = hub.admin.post(&path, json!({ "state": "completed", "result": { "n": 3 } })).await.is(202);
    assert_like(&done, json!({ "state": "completed", "category": "terminal", "relayed": { "to": coder.id } }));

    let relayed = &done["relayed"]["task_id"];
    let reports = json!([
        { "state": "working", "message": "On it", "result": null, "content_digest": sha256(""), "relayed_to": null },
        { "reported_by": "admin", "content_digest": sha256(r#"{"n":3}"#), "relayed_to": relayed },
    ]);
    assert_like(&coder.items(&path).await, reports);
    let body = json!({
        "kind": "kizuna.task-result", "task_id": id, "state": "completed", "message": null, "result": { "n": 3 },
        "reported_by": reviewer.id, "reported_at": done["recorded_at"],
    });
    let content = json!({ "body": body, "format": "json" });
    let from = json!({ "agent_id": reviewer.id });
    let result = json!({ "task_id": relayed, "kind": "result", "reply_to": id, "from": from, "content": content });
    assert_like(&coder.mail("").await, json!([result]));
}

#[tokio::test]
async fn a_suppressed_reply_is_recorded_and_sends_no_letter() {
    let (_hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Quietly").await;
    let report = json!({ "state": "failed", "suppress_reply": true });
    assert_eq!(reviewer.post(&format!("tasks/{id}/result"), report).await.is(202)["relayed"], Value::Null);
    assert_like(&coder.task(&id).await, json!({ "state": "failed", "status": "delivered_confirmed" }));
    assert_eq!(coder.mail("view=all").await.list(), NOTHING);
}

#[tokio::test]
async fn what_is_unknown_or_someone_elses_gets_the_originals_codes() {
    let (hub, coder, reviewer) = pair().await;
    let (id, unknown) = (coder.send("reviewer", "Mine").await, "T-20260101-ZZZZZZ");
    for path in [format!("tasks/{unknown}"), format!("tasks/{unknown}/result"), format!("mailbox/{id}")] {
        coder.get(&path).await.refused(404, "TASK_NOT_FOUND");
    }
    reviewer.report(unknown, "completed", "").await.refused(422, "VALIDATION_FAILED");
    reviewer.report("un.safe", "completed", "").await.refused(404, "TASK_NOT_FOUND");
    reviewer.raw("mailbox/un.safe/ack", "").await.refused(404, "TASK_NOT_FOUND");
    coder.report(&id, "completed", "").await.refused(403, "FORBIDDEN");
    reviewer.act(&id, "cancel").await.refused(403, "FORBIDDEN");
    coder.get("tasks/").await.refused(404, "NOT_FOUND");
    let acks = [coder.ack(&id).await, reviewer.ack(unknown).await, reviewer.ack(&id).await, reviewer.ack(&id).await];
    assert_eq!(acks, [false, false, true, false]);

    assert_has(coder.post("tasks", letter("reviwer", "")).await.refused(404, "AGENT_NOT_FOUND"), "\"reviewer\"");
    let pending = hub.admin.patch("agents/reviewer", json!({ "activation": "pending" })).await.is(200);
    assert_eq!(pending["activation"], "pending");
    coder.post("tasks", letter("reviewer", "")).await.refused(422, "TARGET_PENDING");
    reviewer.post("tasks", letter("coder", "")).await.refused(403, "FORBIDDEN");
    hub.admin.patch("agents/reviewer", json!({ "enabled": false })).await.is(200);
    coder.post("tasks", letter("reviewer", "")).await.refused(422, "TARGET_DISABLED");
    assert_eq!(hub.admin.items("tasks").await.list(), NOTHING);
    assert_eq!(hub.admin.items("audit").await.each("task_id"), [id]);
}

#[tokio::test]
async fn the_queue_lists_high_priority_first_and_shows_an_agent_only_its_own() {
    let (hub, coder, reviewer) = pair().await;
    let high = coder.submit(json!({ "to": "reviewer", "content": { "body": "", "priority": "high" } })).await;
    let (to_self, newest) = (coder.send("coder", "").await, coder.send("REVIEWER", "").await);
    assert_eq!(hub.admin.items("tasks").await.each("task_id"), [&*high, &newest, &to_self]);
    assert_eq!(reviewer.items("tasks").await.each("task_id"), [&*high, &newest]);
    assert_eq!(coder.items(&format!("tasks?to={}&status=queued", coder.id)).await.each("task_id"), [to_self]);
    let page = coder.get("tasks?limit=1&offset=1").await.is(200);
    assert_like(&page, json!({ "items": [{ "task_id": newest }], "total": 3, "limit": 1, "offset": 1 }));
    for (asked, given) in [("0", 50), ("many", 50), ("9999", 500)] {
        assert_eq!(coder.get(&format!("tasks?limit={asked}")).await.is(200)["limit"], given);
    }
}

#[tokio::test]
async fn the_admin_sends_as_itself_or_under_any_label() {
    let (hub, _coder, reviewer) = pair().await;
    hub.admin.send("reviewer", "One").await;
    let id = hub.admin.submit(json!({ "to": "reviewer", "from": "cron", "content": { "body": "Two" } })).await;
    let senders = [json!({ "agent_id": "admin", "name": "admin" }), json!({ "agent_id": "cron", "name": "cron" })];
    assert_eq!(reviewer.mail("").await.each("from"), senders);

    let latecomer = hub.register(json!({ "name": "cron", "agent_id": "cron" })).await;
    assert_eq!(reviewer.report(&id, "completed", "Secret").await.is(202)["relayed"], Value::Null);
    latecomer.get(&format!("tasks/{id}")).await.refused(403, "FORBIDDEN");
}

#[tokio::test]
async fn json_bodies_and_results_arrive_byte_for_byte() {
    let (_hub, coder, reviewer) = pair().await;
    for json in [r#"{"b": 12345678901234567890123, "2":1.50, "1":"\u00e9\/", "b":1e999}"#, "[ 1,\n\"two\" ]"] {
        let sent = coder.raw("tasks", &format!(r#"{{"to":"reviewer","content":{{"body":{json}}}}}"#)).await.is(202);
        let id = sent["task_id"].str();
        let item = reviewer.get(&format!("mailbox/{id}")).await.is(200);
        assert_has(item["payload"].str(), &format!(r#""body":{json},"format":"json""#));

        let path = format!("tasks/{id}/result");
        let done = reviewer.raw(&path, &format!(r#"{{"state":"completed","result":{json}}}"#)).await.is(202);
        let result = coder.get(&format!("mailbox/{}", done["relayed"]["task_id"].str())).await.is(200);
        assert_has(result["payload"].str(), json);
        assert_has(coder.get(&path).await.text, json);
    }
}

#[tokio::test]
async fn old_mail_is_signed_when_it_is_fetched() {
    let (hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "日本語 \"quoted\"\r\n").await;
    hub.admin.advance(DAY).await;
    let page = reviewer.get("mailbox").await.is(200);
    assert_like(&page, json!({ "agent_id": reviewer.id, "total": 1, "limit": 100, "items": [{ "task_id": id }] }));
    let one = reviewer.get(&format!("mailbox/{id}")).await.is(200);
    assert_like(&one, json!({ "state": "pending", "read_at": null }));
    for item in [&page["items"][0], &one] {
        let signed_at = item["signed_at"].str();
        assert_eq!(item["signature"], signature(&reviewer.secret, signed_at, item["payload"].str()));
        assert!(millis(signed_at) - millis(item["queued_at"].str()) >= DAY.as_millis() as i64);
    }
    reviewer.ack(&id).await;
    assert_eq!(reviewer.get(&format!("mailbox/{id}")).await.is(200)["state"], "read");
}

#[tokio::test]
async fn each_view_lists_the_letters_at_its_stage() {
    let (_hub, coder, reviewer) = pair().await;
    let mut ids = Vec::new();
    for body in ["answered", "open", "stored", "new"] {
        ids.push(coder.send("reviewer", body).await);
    }
    let read_note = coder.submit(note("reviewer", "note")).await;
    reviewer.report(&ids[0], "completed", "").await.is(202);
    let batch = json!({ "task_ids": [ids[0], ids[1], ids[1], read_note, coder.send("coder", "").await] });
    assert_eq!(reviewer.post("mailbox/ack", batch).await.is(200)["acked"], 2);
    reviewer.post("mailbox/ack", json!({ "task_ids": [ids[2]], "read": false })).await.is(200);
    assert_like(&coder.task(&ids[2]).await, json!({ "status": "delivered_confirmed", "read_at": null }));

    for (view, bodies) in [
        ("undelivered", &["new"][..]),
        ("unread", &["stored", "new"]),
        ("open", &["open"]),
        ("all", &["note", "new", "stored", "open", "answered"]),
    ] {
        assert_eq!(reviewer.mail(&format!("view={view}")).await.each("/content/body"), bodies, "{view}");
        assert_eq!(reviewer.get(&format!("mailbox?view={view}&limit=1")).await.is(200)["total"], bodies.len());
    }
    assert!(reviewer.ack(&ids[2]).await);
    assert_eq!(reviewer.mail("view=open").await.each("/content/body"), ["open", "stored"]);
}

#[tokio::test]
async fn a_long_poll_returns_with_the_first_letter_or_empty_when_its_time_is_up() {
    let (hub, coder, reviewer) = pair().await;
    assert_eq!(reviewer.mail("wait=0.01").await.list(), NOTHING);
    let mail = woken(&hub, reviewer.mail("wait=300"), coder.send("reviewer", "Wake up")).await;
    assert_eq!(mail.each("/content/body"), ["Wake up"]);
    assert_eq!(reviewer.mail("wait=300").await.each("task_id"), mail.each("task_id"));
}

#[tokio::test]
async fn a_long_poll_gives_no_mail_to_a_token_that_has_stopped_working() {
    let (hub, coder, _) = pair().await;
    for way in ["revoked", "rotated"] {
        let agent = hub.agent(way).await;
        let stop_then_send = async {
            match way {
                "revoked" => hub.admin.raw("agents/revoked/revoke", "").await.is(200),
                _ => agent.raw("me/rotate", "").await.is(200),
            };
            coder.send(way, "Not for the old token").await;
        };
        woken(&hub, agent.get("mailbox?wait=300"), stop_then_send).await.refused(401, "UNAUTHORIZED");
    }
}

#[tokio::test]
async fn an_accepted_letter_and_its_key_outlive_a_kill() {
    let (mut hub, coder, reviewer) = pair().await;
    let first = coder.keyed("k", "tasks", &letter("reviewer", "Once")).await.is(202);
    hub.restart().await;
    assert_eq!(coder.keyed("k", "tasks", &letter("reviewer", "Once")).await.is(202), first);
    let second = coder.send("reviewer", "Later").await;
    assert_eq!(reviewer.mail("").await.each("task_id"), [first["task_id"].str(), &second]);
}
