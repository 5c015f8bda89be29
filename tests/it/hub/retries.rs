//! The retry ladder, and what happens when it runs out.

use super::helpers::*;

#[tokio::test]
async fn six_attempts_fall_at_their_times_and_then_the_sender_is_told_and_can_retry() {
    let (hub, coder, reviewer, mut receiver) = pushing(failing()).await;
    let id = coder.send("reviewer", "Important").await;
    receiver.next().await;
    for (failed, minutes) in (1..).zip([3, 10, 30, 60, 120]) {
        let task = coder.task_when(&id, "attempt_count", failed).await;
        let due = millis(task["next_action_at"].str());
        let wait = due - millis(task["attempts"][failed - 1]["attempted_at"].str());
        assert_eq!((task["status"].str(), wait / 60_000), ("wait_retry", i64::from(minutes)));
        hub.admin.advance(MINUTE * (minutes - 1)).await;
        hub.admin.advance(MINUTE).await;
        let request = receiver.next().await;
        let timestamp = request.header("x-kizuna-timestamp");
        assert!(millis(timestamp) >= due, "the retry after {minutes} minutes came early");
        assert_eq!(request.header("x-kizuna-attempt"), (failed + 1).to_string());
        assert_eq!(request.header("x-kizuna-signature"), signature(&reviewer.secret, timestamp, &request.body));
    }
    let ended = coder.get(&format!("tasks/{id}?wait=300")).await.is(200);
    assert_like(&ended, json!({ "status": "delivery_failed", "state": "failed", "attempt_count": 6 }));
    assert_like(&coder.notices().await, json!([{ "task_id": id, "event": "failed" }]));
    assert_like(&hub.admin.items("audit").await, json!([{ "outcome": "delivery_failed", "attempt_count": 6 }]));

    receiver.answer_with(Answer::Receipt);
    let again = coder.act(&id, "retry").await.is(200);
    assert_like(&again, json!({ "kind": "task", "reply_to": id, "may_have_arrived": true }));
    assert_ne!(again["task_id"], id);
    assert_eq!(coder.act(&id, "retry").await.is(200)["task_id"], again["task_id"]);
    coder.task_when(again["task_id"].str(), "status", "delivered_confirmed").await;
    let bodies = reviewer.mail("view=open").await.each("/content/body");
    assert_eq!(bodies, ["Important"]);
    coder.act(again["task_id"].str(), "retry").await.refused(404, "TASK_NOT_FOUND");
}

/// Lets a letter fail its first attempt and the one retry of a one-step ladder.
async fn run_out(hub: &Hub, id: &str) -> Value {
    hub.admin.task_when(id, "attempt_count", 1).await;
    hub.admin.advance(HOUR).await;
    hub.admin.task_when(id, "status", "delivery_failed").await
}

#[tokio::test]
async fn a_retry_says_so_when_no_attempt_can_have_arrived() {
    let (hub, coder, _) = pair().await;
    let (url, _socket) = closed_port();
    hub.set(json!({ "retry_ladder_s": [3600] })).await;
    let gone = pushed(&hub, "gone", &url).await;
    for request in [letter("gone", ""), note("gone", "")] {
        let id = coder.submit(request).await;
        run_out(&hub, &id).await;
        assert_eq!(coder.notices().await.each("task_id").last().unwrap(), &id);
        assert_eq!(gone.notices().await.list(), NOTHING);
        let again = coder.act(&id, "retry").await.is(200);
        assert_eq!(again["may_have_arrived"], false);
    }
}

#[tokio::test]
async fn a_result_whose_ladder_ends_stays_fetchable_and_causes_no_notice() {
    let (hub, puller, unreachable, _receiver) = pushing(failing()).await;
    hub.set(json!({ "retry_ladder_s": [3600] })).await;
    let report = puller.report(&unreachable.send("coder", "").await, "completed", "Fine").await.is(202);
    let result = report["relayed"]["task_id"].str();
    run_out(&hub, result).await;
    assert_eq!(unreachable.mail("").await.each("/content/body/message"), ["Fine"]);
    assert_eq!(puller.notices().await.list(), NOTHING);
    assert!(unreachable.ack(result).await);
    assert_eq!(unreachable.mail("view=unread").await.list(), NOTHING);
}

#[tokio::test]
async fn a_waiting_letter_goes_at_once_on_a_check_in_after_an_absence_or_on_request() {
    let (hub, coder, reviewer, receiver) = pushing(failing()).await;
    hub.set(json!({ "retry_ladder_s": [86_400, 86_400, 86_400] })).await;
    reviewer.raw("heartbeat", "").await.is(200);
    let id = coder.send("reviewer", "").await;
    coder.task_when(&id, "attempt_count", 1).await;
    reviewer.raw("heartbeat", "").await.is(200);
    assert_like(&coder.task(&id).await, json!({ "status": "wait_retry", "attempt_count": 1 }));

    assert_eq!(hub.admin.act(&id, "retry").await.is(200)["task_id"], id);
    coder.task_when(&id, "attempt_count", 2).await;
    receiver.answer_with(Answer::Receipt);
    hub.admin.advance(HOUR).await;
    reviewer.raw("heartbeat", "").await.is(200);
    assert_eq!(coder.task_when(&id, "status", "delivered_confirmed").await["attempt_count"], 3);
}

#[tokio::test]
async fn letters_queued_for_a_disabled_agent_wait_until_it_is_enabled_or_for_thirty_days() {
    let (hub, coder, _, receiver) = pushing(failing()).await;
    for (days, status) in [(29, "delivered_confirmed"), (30, "expired")] {
        receiver.answer_with(failing());
        let id = coder.send("reviewer", "").await;
        coder.task_when(&id, "attempt_count", 1).await;
        hub.admin.patch("agents/reviewer", json!({ "enabled": false })).await.is(200);
        receiver.answer_with(Answer::Receipt);
        hub.admin.advance(DAY * days).await;
        assert_eq!(coder.task(&id).await["attempt_count"], 1);
        hub.admin.patch("agents/reviewer", json!({ "enabled": true })).await.is(200);
        assert_eq!(coder.task_when(&id, "finalized", true).await["status"], status);
    }
}

#[tokio::test]
async fn after_a_kill_every_attempt_in_flight_goes_on_and_a_damaged_letter_fails_alone() {
    /// More than the hub claims at once.
    const RECIPIENTS: usize = 300;
    let (mut hub, coder, _, mut receiver) = pushing(Answer::Hold).await;
    hub.set(json!({ "ack_timeout_s": 120, "delivery_concurrency": 256 })).await;
    let start = async |n| coder.send(&pushed(&hub, &format!("n{n}"), &receiver.url).await.id, &format!("<{n}>")).await;
    let mut ids = Vec::new();
    for batch in Vec::from_iter(0..RECIPIENTS).chunks(30) {
        ids.extend(futures_util::future::join_all(batch.iter().map(&start)).await);
    }
    for _ in 0..RECIPIENTS {
        receiver.next().await;
    }
    hub.kill().await;
    hub.sql("UPDATE contents SET json = '{' WHERE summary = '<7>'").await.unwrap();
    receiver.answer_with(Answer::Receipt);
    hub.restart().await;
    hub.admin.advance(MINUTE * 3).await;

    let failed = coder.task_when(&ids[7], "status", "delivery_failed").await;
    assert_has(failed["report"]["message"].str(), "damaged");
    let delivered = async || hub.admin.get("audit?outcome=delivered_confirmed").await.is(200)["total"].as_u64();
    until("the rest arrive", async || delivered().await.filter(|total| *total >= RECIPIENTS as u64 - 1)).await;
    assert_eq!(coder.notices().await.each("task_id"), [&*ids[7]]);
}
