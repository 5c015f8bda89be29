//! Questions, followups, notes and tags: what is said around a task, and to whom.

use super::helpers::*;

#[tokio::test]
async fn a_question_and_then_the_result_each_end_the_senders_wait() {
    let (hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Review").await;
    let wait = format!("tasks/{id}?wait=300");
    let ask = async {
        reviewer.report(&id, "working", "Reading").await.is(202);
        reviewer.report(&id, "input-required", "Which branch?").await.is(202);
    };
    let asked = woken(&hub, coder.get(&wait), ask).await.is(200);
    assert_like(&asked, json!({ "state": "input-required", "report": { "message": "Which branch?" } }));
    assert_like(&coder.mail("").await, json!([{ "kind": "question", "reply_to": id }]));

    let answer = coder.post("tasks", followup(&id, "main")).await.is(202);
    assert_like(&answer, json!({ "kind": "followup", "state": "working" }));
    for view in ["view=unread", "view=open"] {
        assert_eq!(coder.mail(view).await.list(), NOTHING, "an answered question is not pending");
    }
    let answer = answer["task_id"].str();
    assert_like(&reviewer.mail("").await, json!([{ "task_id": answer, "kind": "followup", "reply_to": id }]));
    reviewer.ack(answer).await;

    let done = woken(&hub, coder.get(&wait), reviewer.report(answer, "completed", "Fine")).await.is(200);
    assert_like(&done, json!({ "state": "completed", "report": { "message": "Fine", "unread_followups": 0 } }));
    assert_eq!(reviewer.mail("view=open").await.list(), NOTHING);
}

#[tokio::test]
async fn a_result_says_that_a_followup_went_unread() {
    let (_hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Review").await;
    coder.submit(followup(&id, "And the tests")).await;
    assert_eq!(reviewer.report(&id, "completed", "Done").await.is(202)["unread_followups"], 1);
    assert_eq!(coder.mail("").await.each("/content/body/unread_followups"), [1]);
}

#[tokio::test]
async fn a_followup_that_its_sender_took_back_does_not_count_as_unread() {
    let (_hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Review").await;
    coder.act(&coder.submit(followup(&id, "Oops")).await, "cancel").await.is(200);
    assert_eq!(reviewer.mail("").await.each("kind"), ["task"]);
    assert_eq!(reviewer.report(&id, "completed", "Done").await.is(202)["unread_followups"], 0);
}

#[tokio::test]
async fn a_task_ends_once_and_its_result_cannot_be_answered() {
    let (_hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Review").await;
    let first = reviewer.report(&id, "completed", "Fine").await.is(202);
    assert_eq!(reviewer.report(&id, "completed", "Fine").await.is(202), first);
    for (state, message) in [("completed", "Not fine"), ("failed", "Fine"), ("working", "Fine")] {
        reviewer.report(&id, state, message).await.refused(409, "TASK_ENDED");
    }
    assert_eq!(coder.mail("").await.each("kind"), ["result"]);
    let refusal = coder.report(first["relayed"]["task_id"].str(), "completed", "Thanks").await;
    assert_has(refusal.refused(422, "VALIDATION_FAILED"), "cannot be answered");
    coder.post("tasks", followup(&id, "More")).await.refused(409, "TASK_ENDED");
}

#[tokio::test]
async fn of_rival_final_reports_exactly_one_is_taken() {
    let (_hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Review").await;
    let messages: Vec<String> = (0..16).map(|n| n.to_string()).collect();
    let replies = futures_util::future::join_all(messages.iter().map(|text| reviewer.report(&id, "completed", text)));
    let mut statuses: Vec<u16> = replies.await.iter().map(|reply| reply.status).collect();
    statuses.sort();
    assert_eq!(statuses, [&[202][..], &[409; 15]].concat());
    assert_eq!(coder.mail("").await.each("kind"), ["result"]);
}

#[tokio::test]
async fn reply_to_any_other_task_of_the_callers_links_a_new_one() {
    let (hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Review").await;
    let linked = |to: &str| json!({ "to": to, "reply_to": id, "content": { "body": "Next" } });
    assert_like(&reviewer.post("tasks", linked("coder")).await.is(202), json!({ "kind": "task", "reply_to": id }));
    reviewer.report(&id, "completed", "").await.is(202);
    assert_like(&coder.post("tasks", linked("reviewer")).await.is(202), json!({ "kind": "task", "reply_to": id }));
    hub.agent("other").await.post("tasks", linked("reviewer")).await.refused(403, "FORBIDDEN");
}

#[tokio::test]
async fn two_agents_that_wait_on_each_other_are_not_stuck() {
    let (hub, coder, reviewer) = pair().await;
    let id = coder.send("reviewer", "Yours").await;
    for wait in [format!("tasks/{id}?wait=300&or_mail=true"), "me/tasks?wait=300&or_mail=true".to_owned()] {
        let reply = woken(&hub, coder.get(&wait), reviewer.send("coder", "No, yours")).await;
        assert_eq!(reply.is(200)["mail_arrived"], true);
        assert!(coder.ack(coder.mail("").await[0]["task_id"].str()).await);
    }
}

async fn workers(hub: &Hub) -> Vec<Agent> {
    let mut workers = Vec::new();
    for name in ["one", "two", "three"] {
        workers.push(hub.register(json!({ "name": name, "capability_tags": ["Worker"] })).await);
    }
    workers
}

#[tokio::test]
async fn tasks_to_a_tag_are_spread_evenly_and_go_to_online_agents_first() {
    let (hub, coder, _) = pair().await;
    let workers = workers(&hub).await;
    let backlogs = async || hub.admin.items("agents?tag=worker").await.each("backlog");
    futures_util::future::join_all((0..21).map(|_| coder.send("tag:WORKER", "Work"))).await;
    assert_eq!(backlogs().await, [7, 7, 7]);

    workers[1].raw("heartbeat", "").await.is(200);
    for _ in 0..3 {
        coder.send("tag:worker", "Work").await;
    }
    assert_eq!(backlogs().await, [7, 10, 7]);
    assert_has(coder.post("tasks", letter("tag:wroker", "")).await.refused(404, "AGENT_NOT_FOUND"), "tag:");
}

#[tokio::test]
async fn a_note_reaches_every_match_but_its_sender_guests_and_those_who_refuse_it() {
    let hub = calm(open()).await;
    let (workers, bystander) = (workers(&hub).await, hub.agent("bystander").await);
    let visitor = guest(&hub, json!({ "name": "visitor", "capability_tags": ["worker"] })).await;
    workers[2].patch("me", json!({ "blocked": ["one"] })).await.is(200);
    for (sender, to, expected) in [
        (&workers[0], "tag:worker", &["two"][..]),
        (&workers[0], "ALL", &["bystander", "two"]),
        (&visitor, "tag:worker", &["one", "three", "two"]),
    ] {
        let mut reached = sender.post("tasks", note(to, "News")).await.is(202)["recipients"].each("name");
        reached.sort_by_key(Value::to_string);
        assert_eq!(reached, expected);
    }
    let mail = bystander.mail("").await;
    assert_eq!(mail.each("kind"), ["note"]);
    bystander.report(mail[0]["task_id"].str(), "completed", "Thanks").await.refused(422, "VALIDATION_FAILED");
    assert_has(bystander.post("tasks", letter("all", "")).await.refused(422, "VALIDATION_FAILED"), "note");
}

#[tokio::test]
async fn a_task_holds_16_mib_of_progress_and_then_only_its_ending() {
    let (_hub, coder, reviewer) = pair().await;
    let (id, progress) = (coder.send("reviewer", "Review").await, "x".repeat(256 << 10));
    for _ in 0..64 {
        reviewer.report(&id, "working", &progress).await.is(202);
    }
    assert_has(reviewer.report(&id, "working", "More").await.refused(409, "TASK_CONFLICT"), "16 MiB");
    coder.post("tasks", followup(&id, "More")).await.refused(409, "TASK_CONFLICT");
    reviewer.report(&id, "completed", "Done").await.is(202);
}

#[tokio::test]
async fn a_caller_within_one_task_cannot_act_on_another() {
    let (_hub, coder, reviewer) = pair().await;
    let (own, other) = (reviewer.send("coder", "Work").await, coder.send("coder", "Review").await);
    for action in ["cancel", "retry", "claim"] {
        let request = coder.request(Method::POST, &format!("tasks/{other}/{action}")).header("X-Kizuna-Task", &own);
        assert_has(Reply::to(request).await.refused(403, "FORBIDDEN"), "no part of it");
    }
    assert_eq!(coder.task(&other).await["state"], "submitted");
    let queue = Reply::to(coder.request(Method::GET, "tasks").header("X-Kizuna-Task", &own)).await.is(200);
    assert_like(&queue, json!({ "items": [{ "task_id": own }], "total": 1 }));
}
