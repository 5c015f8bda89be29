//! Pushing a letter: the request, the receipt, and the order of attempts.

use super::helpers::*;

#[tokio::test]
async fn a_pushed_letter_is_signed_and_has_the_originals_headers_and_body() {
    let (hub, coder, reviewer, mut receiver) = pushing(Answer::Receipt).await;
    let sent = coder.raw("tasks", r#"{"to":"reviewer","content":{"body":{"n": 1.50},"title":"絆"}}"#).await.is(202);
    let (id, request) = (sent["task_id"].str(), receiver.next().await);
    assert_eq!(request.uri, "/kizuna/deliver");
    let headers =
        ["content-type", "x-kizuna-task-id", "x-kizuna-attempt", "x-kizuna-hub"].map(|name| request.header(name));
    assert_eq!(headers, ["application/json", id, "1", coder.get("/healthz").await.is(200)["hub_id"].str()]);
    let timestamp = request.header("x-kizuna-timestamp");
    assert!(timestamp.ends_with('Z') && millis(timestamp) >= millis(sent["enqueued_at"].str()));
    assert_eq!(request.header("x-kizuna-signature"), signature(&reviewer.secret, timestamp, &request.body));

    let content = r#"{"title":"絆","body":{"n": 1.50},"format":"json","priority":"normal","deadline":null}"#;
    let from = json!({ "agent_id": coder.id, "name": "coder" });
    let meta = json!({ "attempt": 1, "enqueued_at": sent["enqueued_at"], "hub": hub.url });
    let body = format!(
        r#"{{"task_id":"{id}","from":{from},"content":{content},"meta":{meta},"kind":"task","reply_to":null}}"#
    );
    assert_eq!(request.body, body);
    let task = coder.task_when(id, "status", "delivered_confirmed").await;
    assert_like(&task["attempts"], json!([{ "n": 1, "outcome": "ack", "http_status": 200, "detail": null }]));
    assert_eq!(hub.admin.items("audit").await.each("content_digest"), [sha256(content)]);
}

#[tokio::test]
async fn the_delivery_path_is_added_to_the_webhooks_path_once() {
    let (_hub, coder, reviewer, mut receiver) = pushing(Answer::Receipt).await;
    for (given, called) in
        [("/a//", "/a/kizuna/deliver"), ("/kizuna/deliver/", "/kizuna/deliver"), ("/b?k=1#c", "/b/kizuna/deliver?k=1")]
    {
        reviewer.patch("me", json!({ "webhook_url": format!("{}{given}", receiver.url) })).await.is(200);
        coder.task_when(&coder.send("reviewer", "").await, "finalized", true).await;
        assert_eq!(receiver.next().await.uri, called);
    }
}

#[tokio::test]
async fn a_receipt_means_read_unless_it_says_otherwise() {
    let (_hub, coder, reviewer, receiver) = pushing(Answer::Receipt).await;
    for (answer, view) in [(Answer::Receipt, "view=open"), (Answer::Stored, "view=unread")] {
        receiver.answer_with(answer);
        let id = coder.send("reviewer", "").await;
        coder.task_when(&id, "status", "delivered_confirmed").await;
        assert_eq!(reviewer.mail(view).await.each("task_id"), [id]);
    }
}

#[tokio::test]
async fn each_answer_gives_its_attempt_outcome() {
    let (_hub, coder, _, mut receiver) = pushing(Answer::Hold).await;
    let long = "é".repeat(100_000);
    for (status, body, outcome, detail) in [
        (202, r#"{"task_id":"ID","status":"whatever"}"#, "ack", Some(Value::Null)),
        (200, r#"{"task_id":"T-20260101-AAAAAA"}"#, "bad_ack", None),
        (200, "ID", "bad_ack", None),
        (204, "", "bad_ack", None),
        (401, "no\0entry", "http_4xx", Some("no\0entry".into())),
        (500, r#"{"task_id":"ID"}"#, "http_5xx", None),
        (503, &long, "http_5xx", Some("é".repeat(300).into())),
        (200, r#"{"task_id":"ID","read":"later"}"#, "ack", None),
        (200, r#"["ID",true]"#, "bad_ack", None),
    ] {
        let id = coder.send("reviewer", "").await;
        receiver.next().await.answer(Answer::Reply(status, body.replace("ID", &id)));
        let task = coder.task_when(&id, "attempt_count", 1).await;
        assert_eq!(task["attempts"][0]["outcome"], outcome, "{status} {body:.40}");
        assert_eq!(task["attempts"][0]["http_status"], status);
        assert_eq!(task["status"], if outcome == "ack" { "delivered_confirmed" } else { "wait_retry" });
        detail.inspect(|detail| assert_eq!(task["attempts"][0]["detail"], *detail));
    }
}

#[tokio::test]
async fn no_answer_is_a_timeout_or_a_network_error_that_keeps_the_url_private() {
    let (hub, coder, _, _receiver) = pushing(Answer::Hold).await;
    hub.set(json!({ "ack_timeout_s": 1 })).await;
    let (url, _socket) = closed_port();
    pushed(&hub, "gone", &format!("{url}/secret-path")).await;
    for (to, outcome) in [("reviewer", "timeout"), ("gone", "network_error")] {
        let task = coder.task_when(&coder.send(to, "").await, "status", "wait_retry").await;
        assert_like(&task["attempts"], json!([{ "outcome": outcome, "http_status": null }]));
        assert!(!task.to_string().contains("secret-path"));
    }
}

#[tokio::test]
async fn letters_go_one_at_a_time_high_priority_first_and_then_in_order() {
    let (_hub, coder, _, mut receiver) = pushing(Answer::Hold).await;
    let first = coder.send("reviewer", "first").await;
    let held = receiver.next().await;
    for (body, priority) in [("c", "normal"), ("a", "high"), ("d", "normal"), ("b", "high")] {
        coder.submit(json!({ "to": "reviewer", "content": { "body": body, "priority": priority } })).await;
    }
    assert_eq!(coder.items("tasks?status=delivering").await.each("task_id"), [first]);
    assert!(receiver.is_quiet());
    receiver.answer_with(Answer::Receipt);
    held.answer(Answer::Receipt);
    for body in ["a", "b", "c", "d"] {
        assert_eq!(receiver.next().await.envelope["content"]["body"], body);
    }
}

#[tokio::test]
async fn a_letter_waiting_to_retry_holds_back_only_those_about_its_task() {
    let (hub, coder, _, mut receiver) = pushing(failing()).await;
    let id = coder.send("reviewer", "task").await;
    coder.task_when(&id, "status", "wait_retry").await;
    receiver.answer_with(Answer::Receipt);
    coder.submit(followup(&id, "followup")).await;
    coder.submit(json!({ "reply_to": id, "content": { "body": "urgent followup", "priority": "high" } })).await;
    coder.task_when(&coder.send("reviewer", "unrelated").await, "finalized", true).await;
    hub.admin.advance(MINUTE * 3).await;
    for body in ["task", "unrelated", "task", "followup", "urgent followup"] {
        assert_eq!(receiver.next().await.envelope["content"]["body"], body);
    }
}

#[tokio::test]
async fn a_cancel_during_an_attempt_is_the_one_outcome_and_the_recipient_is_told() {
    for answer in [Answer::Receipt, failing()] {
        let (hub, coder, _, mut receiver) = pushing(Answer::Hold).await;
        let id = coder.send("reviewer", "").await;
        let held = receiver.next().await;
        assert_eq!(coder.act(&id, "cancel").await.is(200)["outcome"], "cancelled");
        held.answer(answer);
        assert_like(&receiver.next().await.envelope, json!({ "kind": "notice", "reply_to": id }));
        assert_like(&hub.admin.items("audit").await, json!([{ "task_id": id, "outcome": "cancelled" }]));
    }
}

#[tokio::test]
async fn a_report_confirms_a_delivery_whose_receipt_is_then_lost() {
    let (hub, coder, reviewer, mut receiver) = pushing(Answer::Hold).await;
    let id = coder.send("reviewer", "").await;
    let held = receiver.next().await;
    reviewer.report(&id, "completed", "Quick").await.is(202);
    held.answer(failing());
    hub.admin.advance(HOUR).await;
    let next = coder.send("reviewer", "").await;
    assert_eq!(receiver.next().await.envelope["task_id"], next);
    assert_like(&hub.admin.items("audit").await, json!([{ "task_id": id, "outcome": "delivered_confirmed" }]));
}

#[tokio::test]
async fn waiting_letters_follow_an_agent_between_push_and_pull() {
    let (hub, coder, reviewer, mut receiver) = pushing(failing()).await;
    let id = coder.send("reviewer", "").await;
    coder.task_when(&id, "status", "wait_retry").await;
    receiver.next().await;
    assert_eq!(hub.admin.patch("agents/reviewer", json!({ "webhook_url": "" })).await.is(200)["mode"], "pull");
    hub.admin.advance(DAY).await;
    assert_eq!(reviewer.mail("").await.each("task_id"), [&*id]);
    assert_like(&coder.task(&id).await, json!({ "status": "queued", "attempt_count": 1 }));

    let mut moved = Receiver::start(Answer::Receipt).await;
    assert_eq!(reviewer.patch("me", json!({ "webhook_url": moved.url })).await.is(200)["mode"], "push");
    assert_eq!(moved.next().await.envelope["task_id"], id);
    assert!(receiver.is_quiet());
}

#[tokio::test]
async fn recipients_that_hang_do_not_keep_a_healthy_one_waiting() {
    let (hub, coder, _, mut healthy) = pushing(Answer::Receipt).await;
    hub.set(json!({ "ack_timeout_s": 120, "delivery_concurrency": 4 })).await;
    let (mut hanging, mut held) = (Receiver::start(Answer::Hold).await, Vec::new());
    for n in 0..12 {
        coder.send(&pushed(&hub, &format!("hangs-{n}"), &hanging.url).await.id, "").await;
    }
    for _ in 0..12 {
        held.push(hanging.next().await);
    }
    let id = coder.send("reviewer", "").await;
    assert_eq!(healthy.next().await.envelope["task_id"], id);
    coder.task_when(&id, "finalized", true).await;
    assert_eq!(hub.admin.get("overview").await.is(200)["queue"]["delivering"], 12);
}

#[tokio::test]
async fn a_graceful_stop_finishes_the_attempt_and_the_waits_and_starts_no_more() {
    let (mut hub, coder, _, mut receiver) = pushing(Answer::Hold).await;
    let (first, second) = (coder.send("reviewer", "").await, coder.send("reviewer", "").await);
    let held = receiver.next().await;
    let stop = async { signal(hub.pid(), nix::sys::signal::SIGTERM) };
    assert_eq!(woken(&hub, coder.mail("wait=300"), stop).await.list(), NOTHING);
    held.answer(Answer::Receipt);
    assert_eq!(hub.exited().await, Some(0));
    assert!(receiver.is_quiet());

    hub.restart().await;
    assert_eq!(receiver.next().await.envelope["task_id"], second);
    assert_eq!(coder.task(&first).await["status"], "delivered_confirmed");
}
