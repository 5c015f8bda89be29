//! Every task ends, and whoever would not know is told.

use super::helpers::*;

fn with_deadline(deadline: &str) -> Value {
    json!({ "to": "reviewer", "content": { "body": "Soon", "deadline": deadline } })
}

#[tokio::test]
async fn a_task_cancelled_before_it_is_fetched_is_never_offered() {
    let (hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Never mind").await;
    let cancelled = coder.act(&id, "cancel").await.is(200);
    assert_like(&cancelled, json!({ "ok": true, "task_id": id, "outcome": "cancelled", "state": "canceled" }));
    for agent in [&coder, &reviewer] {
        assert_eq!(agent.mail("view=all").await.list(), NOTHING);
    }
    coder.act(&id, "cancel").await.refused(404, "TASK_NOT_FOUND");
    assert_eq!(hub.admin.items("audit").await.each("outcome"), ["cancelled"]);
}

#[tokio::test]
async fn a_reader_who_acks_a_task_that_was_cancelled_meanwhile_is_told() {
    let (_hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Never mind").await;
    assert_eq!(reviewer.mail("").await.each("task_id"), [&*id]);
    coder.act(&id, "cancel").await.is(200);
    reviewer.ack(&id).await;
    reviewer.ack(&id).await;
    assert_like(&reviewer.notices().await, json!([{ "task_id": id, "event": "canceled" }]));
}

#[tokio::test]
async fn the_admins_cancel_ends_the_wait_and_tells_both_sides() {
    let (hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Review").await;
    reviewer.ack(&id).await;
    let ended = woken(&hub, coder.get(&format!("tasks/{id}?wait=300")), hub.admin.act(&id, "cancel")).await;
    assert_like(&ended.is(200), json!({ "state": "canceled", "status": "delivered_confirmed" }));
    for agent in [&coder, &reviewer] {
        assert_like(&agent.notices().await, json!([{ "task_id": id, "event": "canceled" }]));
    }
    assert_eq!(reviewer.mail("view=open").await.list(), NOTHING);
}

#[tokio::test]
async fn a_report_after_a_cancel_is_passed_on_as_late() {
    let (_hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Review").await;
    reviewer.ack(&id).await;
    coder.act(&id, "cancel").await.is(200);
    assert_eq!(reviewer.report(&id, "completed", "Did it anyway").await.is(202)["late"], true);
    assert_like(&coder.task(&id).await, json!({ "state": "canceled", "report": { "late": true } }));
    let body = json!({ "late": true, "message": "Did it anyway" });
    assert_like(&coder.mail("").await, json!([{ "kind": "result", "content": { "body": body } }]));
    reviewer.report(&id, "failed", "Or not").await.refused(409, "TASK_ENDED");
}

#[tokio::test]
async fn a_passed_deadline_fails_only_unfinished_tasks() {
    let (hub, coder, reviewer) = pair().await;
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.push(coder.submit(with_deadline("30m")).await);
    }
    let [unfetched, started, done] = &ids[..] else { unreachable!() };
    reviewer.report(started, "working", "").await.is(202);
    reviewer.report(done, "completed", "").await.is(202);
    hub.admin.advance(MINUTE * 29).await;
    assert_eq!(coder.notices().await.list(), NOTHING);

    let ended = woken(&hub, coder.get(&format!("tasks/{unfetched}?wait=300")), hub.admin.advance(MINUTE)).await.is(200);
    assert_like(&ended, json!({ "state": "failed", "status": "expired" }));
    assert_has(ended["report"]["message"].str(), "deadline");
    assert_like(&coder.task(started).await, json!({ "state": "failed", "status": "delivered_confirmed" }));
    assert_eq!(coder.task(done).await["state"], "completed");
    assert_eq!(coder.notices().await.each("task_id"), [&**unfetched, started]);
    assert_like(&reviewer.mail("").await, json!([{ "kind": "notice", "reply_to": started }]));
}

#[tokio::test]
async fn a_deadline_given_as_a_time_reaches_the_recipient_as_that_time() {
    let (_hub, coder, reviewer) = pair().await;
    coder.submit(with_deadline("2999-01-01T09:00:00+09:00")).await;
    assert_eq!(millis(reviewer.mail("").await[0]["content"]["deadline"].str()), millis("2999-01-01T00:00:00Z"));
}

#[tokio::test]
async fn an_hour_with_no_sign_of_the_recipient_brings_one_notice_and_the_task_stays_open() {
    let hub = Hub::start().await;
    let (coder, present) = (hub.agent("coder").await, hub.agent("present").await);
    hub.agent("absent").await;
    let stalled = coder.send("absent", "Hello?").await;
    coder.send("present", "Hello?").await;
    for expected in [0, 1, 1, 1, 1] {
        hub.admin.advance(MINUTE * 50).await;
        present.raw("heartbeat", "").await.is(200);
        assert_eq!(coder.notices().await.list().len(), expected);
    }
    assert_like(&coder.notices().await, json!([{ "task_id": stalled, "event": "stalled" }]));
    assert_like(&coder.task(&stalled).await, json!({ "state": "submitted", "status": "queued" }));
}

#[tokio::test]
async fn thirty_days_of_silence_end_a_task_or_a_note_and_a_report_restarts_the_count() {
    let (hub, coder, reviewer) = pair().await;
    let (unfetched, unread_note) = (coder.send("reviewer", "").await, coder.submit(note("reviewer", "")).await);
    let (unanswered, alive) = (coder.send("reviewer", "").await, coder.send("reviewer", "").await);
    reviewer.ack(&unanswered).await;
    hub.admin.advance(DAY * 29).await;
    reviewer.report(&alive, "working", "Still at it").await.is(202);
    assert_eq!(coder.notices().await.list(), NOTHING);

    hub.admin.advance(DAY).await;
    assert_eq!(coder.notices().await.each("task_id"), [&*unfetched, &unread_note, &unanswered]);
    assert_like(&coder.task(&unfetched).await, json!({ "state": "failed", "status": "expired" }));
    assert_eq!(coder.task(&unread_note).await["status"], "expired");
    assert_eq!(coder.task(&unanswered).await["state"], "failed");
    assert_eq!(coder.task(&alive).await["state"], "working");
    hub.admin.advance(DAY * 29).await;
    assert_eq!(coder.task(&alive).await["state"], "failed");
}

#[tokio::test]
async fn a_result_waits_for_a_sender_that_is_disabled_or_away_for_months() {
    let (hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Review").await;
    hub.admin.patch("agents/coder", json!({ "enabled": false })).await.is(200);
    reviewer.report(&id, "completed", "Fine").await.is(202);
    for _ in 0..3 {
        hub.admin.advance(DAY * 31).await;
    }
    hub.admin.patch("agents/coder", json!({ "enabled": true })).await.is(200);
    assert_eq!(coder.mail("").await.each("/content/body/message"), ["Fine"]);
    assert_eq!(reviewer.notices().await.list(), NOTHING);
}

#[tokio::test]
async fn an_agent_that_leaves_fails_what_it_was_given_and_cancels_what_it_sent() {
    let (hub, coder, reviewer) = pair().await;
    let (started, unfetched) = (coder.send("reviewer", "").await, coder.send("reviewer", "").await);
    reviewer.report(&started, "input-required", "Why?").await.is(202);
    let from_leaver = reviewer.send("coder", "").await;
    coder.ack(&from_leaver).await;

    let ended = woken(&hub, coder.get(&format!("tasks/{unfetched}?wait=300")), reviewer.delete("me")).await;
    assert_like(&ended.is(200), json!({ "state": "failed", "status": "invalid_target" }));
    assert_eq!(coder.task(&started).await["state"], "failed");
    assert_eq!(coder.task(&from_leaver).await["state"], "canceled");
    assert_eq!(coder.mail("").await.each("kind"), ["notice"; 3]);
    assert_eq!(coder.mail("view=open").await.list(), NOTHING);
    coder.act(&unfetched, "retry").await.refused(404, "AGENT_NOT_FOUND");
    reviewer.get("me").await.refused(401, "UNAUTHORIZED");
}

#[tokio::test]
async fn an_agent_with_tasks_to_itself_leaves_nothing_in_the_queue() {
    let (hub, coder, _) = pair().await;
    let asked = coder.send("coder", "").await;
    coder.report(&asked, "input-required", "Why?").await.is(202);
    coder.submit(followup(&coder.send("coder", "").await, "More")).await;
    coder.delete("me").await.is(200);
    assert_eq!(hub.admin.get("overview").await.is(200)["queue"]["depth"], 0);
}
