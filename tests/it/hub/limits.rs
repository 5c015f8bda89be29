//! Idempotency keys, sender filters, and the limits that an operator sets.

use super::helpers::*;

#[tokio::test]
async fn a_key_belongs_to_one_request_of_one_sender() {
    let (_hub, coder, reviewer) = pair().await;
    let request = letter("reviewer", "Once");
    coder.keyed("k", "tasks", &letter("nobody", "Once")).await.refused(404, "AGENT_NOT_FOUND");
    let replies = futures_util::future::join_all((0..16).map(|_| coder.keyed("k", "tasks", &request))).await;
    assert!(replies.iter().all(|reply| reply.is(202) == replies[0].is(202)));
    coder.keyed("k", "tasks", &letter("reviewer", "Twice")).await.refused(409, "KEY_CONFLICT");
    reviewer.keyed("k", "tasks", &request).await.is(202);
    assert_eq!(reviewer.mail("").await.each("/from/name"), ["coder", "reviewer"]);
}

#[tokio::test]
async fn a_repeat_gets_its_first_reply_whatever_would_refuse_it_now() {
    let (hub, coder, _) = pair().await;
    hub.set(json!({ "send_per_minute": 1, "mailbox_limit": 1 })).await;
    let request = json!({ "to": "reviewer", "content": { "body": "Once", "deadline": "1h" } });
    let first = coder.keyed("k", "tasks", &request).await.is(202);
    coder.keyed("other", "tasks", &request).await.refused(429, "RATE_LIMITED");
    assert_eq!(coder.keyed("k", "tasks", &request).await.is(202), first);

    hub.admin.delete("agents/reviewer").await.is(200);
    hub.admin.advance(DAY * 29).await;
    assert_eq!(coder.keyed("k", "tasks", &request).await.is(202), first);
    hub.admin.advance(DAY * 2).await;
    coder.keyed("k", "tasks", &letter("coder", "The key is free again")).await.is(202);
}

#[tokio::test]
async fn a_report_with_a_key_is_recorded_once() {
    let (_hub, coder, reviewer) = pair().await;
    let [path, other] = [coder.send("reviewer", "").await, coder.send("reviewer", "").await];
    let [path, other] = [path, other].map(|id| format!("tasks/{id}/result"));
    let question = json!({ "state": "input-required", "message": "Why?" });
    let first = reviewer.keyed("k", &path, &question).await.is(202);
    assert_eq!(reviewer.keyed("k", &path, &question).await.is(202), first);
    reviewer.keyed("k", &other, &question).await.refused(409, "KEY_CONFLICT");
    assert_eq!(coder.items(&path).await.each("message"), ["Why?"]);
    assert_eq!(coder.mail("view=all").await.each("kind"), ["question"]);
}

#[tokio::test]
async fn an_agent_chooses_who_may_write_to_it() {
    let (hub, coder, reviewer) = pair_on(open()).await;
    let (other, visitor) = (hub.agent("other").await, guest(&hub, json!({ "name": "visitor" })).await);
    for (accept_from, blocked, expected) in [
        (&[][..], &[][..], [202, 202, 202]),
        (&[], &["CODER"], [403, 202, 202]),
        (&["coder"], &[], [202, 403, 403]),
        (&["*"], &[], [202, 202, 403]),
        (&["*", "visitor"], &["other"], [202, 403, 202]),
    ] {
        reviewer.patch("me", json!({ "accept_from": accept_from, "blocked": blocked })).await.is(200);
        for (sender, status) in [&coder, &other, &visitor].into_iter().zip(expected) {
            assert_eq!(
                sender.post("tasks", letter("reviewer", "")).await.status,
                status,
                "{accept_from:?} {blocked:?}"
            );
        }
    }
    other.patch("me", json!({ "name": "disguised" })).await.is(200);
    other.post("tasks", letter("reviewer", "")).await.refused(403, "SENDER_REFUSED");
}

#[tokio::test]
async fn questions_results_and_notices_pass_every_filter_and_limit() {
    let (hub, coder, reviewer) = pair().await;
    let [asked, done, dropped] =
        [coder.send("reviewer", "").await, coder.send("reviewer", "").await, coder.send("reviewer", "").await];
    hub.set(json!({ "send_per_minute": 1, "mailbox_limit": 1 })).await;
    reviewer.send("coder", "Fills the mailbox").await;
    coder.patch("me", json!({ "blocked": ["reviewer"], "accept_from": ["coder"] })).await.is(200);
    reviewer.report(&asked, "input-required", "").await.is(202);
    reviewer.report(&done, "completed", "").await.is(202);
    hub.admin.act(&dropped, "cancel").await.is(200);
    assert_eq!(coder.mail("").await.each("kind"), ["task", "question", "result", "notice"]);
}

#[tokio::test]
async fn one_sender_cannot_fill_anothers_share_of_a_mailbox() {
    let (hub, coder, reviewer) = pair().await;
    hub.set(json!({ "mailbox_limit": 3 })).await;
    let replies = futures_util::future::join_all((0..10).map(|_| coder.post("tasks", letter("reviewer", "")))).await;
    let (taken, refused): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 202);
    assert_eq!(taken.len(), 3);
    assert_has(refused[0].refused(429, "MAILBOX_FULL"), "mailbox_limit");
    hub.agent("other").await.send("reviewer", "Still room for me").await;

    let [stored, read, cancelled] = [0, 1, 2].map(|n| taken[n].is(202)["task_id"].str().to_owned());
    reviewer.post("mailbox/ack", json!({ "task_ids": [stored], "read": false })).await.is(200);
    reviewer.ack(&read).await;
    coder.act(&cancelled, "cancel").await.is(200);
    for status in [202, 202, 429] {
        coder.post("tasks", letter("reviewer", "")).await.is(status);
    }
    hub.set(json!({ "mailbox_limit": 0 })).await;
    coder.send("reviewer", "No limit").await;
}

#[tokio::test]
async fn each_rate_limit_is_per_agent_names_its_setting_and_lifts_after_a_minute() {
    for setting in ["send_per_minute", "requests_per_minute"] {
        let (hub, coder, reviewer) = pair().await;
        hub.set(json!({ setting: 8 })).await;
        for _ in 0..8 {
            coder.send("reviewer", "").await;
        }
        let refused = coder.post("tasks", letter("reviewer", "")).await;
        assert_has(refused.refused(429, "RATE_LIMITED"), setting);
        assert!((1..=60).contains(&refused.header("retry-after").parse::<u32>().unwrap()));
        coder.get("/healthz").await.is(200);
        reviewer.send("coder", "").await;
        hub.admin.advance(MINUTE).await;
        coder.send("reviewer", "").await;
    }
}

#[tokio::test]
async fn work_passed_round_in_a_ring_stops_at_sixteen_tasks() {
    let (_hub, coder, reviewer) = pair().await;
    let (mut parent, mut ring) = (Value::Null, [&coder, &reviewer]);
    let forward = |to: &Agent, parent: &Value| json!({ "to": to.id, "parent": parent, "content": { "body": "Yours" } });
    for _ in 0..16 {
        parent = ring[0].submit(forward(ring[1], &parent)).await.into();
        ring.reverse();
    }
    assert_has(ring[0].post("tasks", forward(ring[1], &parent)).await.refused(422, "CHAIN_TOO_DEEP"), "16");
}
