//! Tasks from start to end, through two MCP servers.

use std::time::Duration;

use super::pair;
use crate::support::*;

#[tokio::test]
async fn a_question_and_then_the_result_each_end_the_senders_wait() {
    let (_machine, mut coder, mut reviewer) = pair().await;
    let sending =
        coder.begin("send", json!({ "to": "Reviewer", "body": "Review it", "title": "Review", "wait": 30 })).await;
    let letter = reviewer.call("inbox", json!({ "wait": 30 })).await["letters"][0].take();
    assert_eq!(
        [&letter["kind"], &letter["from"], &letter["title"], &letter["body"]],
        ["task", "coder", "Review", "Review it"]
    );
    let id = &letter["task_id"];

    reviewer.call("reply", json!({ "task_id": id, "state": "working" })).await;
    reviewer.call("reply", json!({ "task_id": id, "state": "input-required", "message": "Which branch?" })).await;
    let asked = coder.finish(sending).await;
    assert_eq!([&asked["task_id"], &asked["state"], &asked["message"]], [id.str(), "input-required", "Which branch?"]);
    assert_eq!(asked["unread"], 0);
    let mail = coder.inbox().await;
    assert!(mail["letters"].list().is_empty(), "a question that a wait returned is read");
    assert_eq!(mail["open"].each("kind"), ["question"]);

    assert_eq!(coder.call("reply", json!({ "task_id": id, "message": "main" })).await["state"], "working");
    let waiting = coder.begin("task", json!({ "task_id": id, "wait": 30 })).await;
    let followup = reviewer.call("inbox", json!({ "wait": 30 })).await["letters"][0].take();
    assert_eq!([&followup["kind"], &followup["task_id"], &followup["body"]], ["followup", id.str(), "main"]);
    reviewer
        .call("reply", json!({ "task_id": followup["letter_id"], "message": "Fine", "result": { "score": 9 } }))
        .await;

    let done = coder.finish(waiting).await;
    assert_eq!([&done["status"], &done["state"], &done["message"]], ["delivered_confirmed", "completed", "Fine"]);
    assert_eq!(done["result"], json!({ "score": 9 }));
    assert_eq!(done["history"].each("state"), ["working", "input-required", "completed"]);
    for agent in [&mut coder, &mut reviewer] {
        let mail = agent.inbox().await;
        assert_eq!((mail["letters"].list().len(), &mail["open_total"]), (0, &json!(0)));
    }
}

#[tokio::test]
async fn a_reply_to_a_finished_task_gives_the_call_that_goes_on() {
    let (_machine, mut coder, mut reviewer) = pair().await;
    let id = coder.send("reviewer", "Review it").await;
    for _ in 0..2 {
        reviewer.call("reply", json!({ "task_id": id, "message": "Fine" })).await;
    }
    assert_eq!(coder.inbox().await["letters"].each("body"), ["Fine"]);

    for (speaker, listener) in [(0, 1), (1, 0)] {
        let agents = [&mut coder, &mut reviewer];
        let refusal = agents[speaker].refusal("reply", json!({ "task_id": id, "message": "One more thing" })).await;
        let call = &refusal[refusal.find("kizuna_send {").expect(&refusal) + 12..=refusal.rfind('}').unwrap()];
        assert_eq!(agents[speaker].call("send", serde_json::from_str(call).unwrap()).await["kind"], "task");
        assert_eq!(agents[listener].inbox().await["letters"].each("reply_to"), [&*id]);
    }
}

#[tokio::test]
async fn a_misspelt_name_is_refused_with_the_nearest() {
    let (machine, mut coder, _reviewer) = pair().await;
    let _engineer = Mcp::joined(&machine, "engineer").await;
    assert_has(
        coder.refusal("send", json!({ "to": "enginer", "body": "Build it" })).await,
        "Did you mean \"engineer\"?",
    );
    assert_eq!(machine.local_hub().get("tasks").await.is(200)["total"], 0);
}

#[tokio::test]
async fn online_offline_and_unknown_recipients_read_differently() {
    let (machine, mut coder, mut reviewer) = pair().await;
    let _idle = Mcp::joined(&machine, "idle").await;
    machine.local_hub().advance(Duration::from_secs(600)).await;
    reviewer.inbox().await;

    let online = coder.call("send", json!({ "to": "reviewer", "body": "x" })).await;
    let offline = coder.call("send", json!({ "to": "idle", "body": "x" })).await;
    assert_eq!(
        [&online["to_status"], &offline["to_status"]],
        ["online", "offline"],
        "a process that only exists is not presence"
    );
    assert_has(offline["next"].str(), "not online");
    assert!(!online["next"].str().contains("not online"));
    assert_has(coder.refusal("send", json!({ "to": "nobody", "body": "x" })).await, "Nothing was sent");
}

#[tokio::test]
async fn a_task_cancelled_before_it_was_read_is_never_offered() {
    let (machine, mut coder, reviewer) = pair().await;
    reviewer.close().await;
    let id = coder.send("reviewer", "Review it").await;
    let cancelled = coder.call("task", json!({ "task_id": id, "action": "cancel" })).await;
    assert_eq!([&cancelled["status"], &cancelled["state"]], ["cancelled", "canceled"]);

    let mail = Mcp::joined(&machine, "reviewer").await.call("inbox", json!({ "all": true })).await;
    assert_eq!((mail["letters"].list().len(), &mail["open_total"]), (0, &json!(0)));
}

#[tokio::test]
async fn a_worker_hears_of_a_cancel_and_its_late_answer_still_arrives() {
    let (_machine, mut coder, mut reviewer) = pair().await;
    let id = coder.send("reviewer", "Review it").await;
    reviewer.inbox().await;
    reviewer.call("directory", json!({})).await;
    coder.call("task", json!({ "task_id": id, "action": "cancel" })).await;

    let mail = reviewer.inbox().await;
    assert_eq!((mail["letters"].each("kind"), &mail["open_total"]), (vec![json!("notice")], &json!(0)));
    assert_eq!(reviewer.call("reply", json!({ "task_id": id, "message": "Done anyway" })).await["late"], true);
    let late = coder.inbox().await["letters"][0].take();
    assert_eq!((&late["body"], &late["late"]), (&json!("Done anyway"), &json!(true)));
}

#[tokio::test]
async fn a_deadline_ends_the_wait_and_retry_sends_the_task_again() {
    let (machine, mut coder, mut reviewer) = pair().await;
    let sending = coder.begin("send", json!({ "to": "reviewer", "body": "Soon", "deadline": "30m", "wait": 30 })).await;
    machine.local_hub().until_waiting(1).await;
    machine.local_hub().advance(Duration::from_secs(1_801)).await;
    let failed = coder.finish(sending).await;
    assert_eq!([&failed["status"], &failed["state"]], ["expired", "failed"]);
    assert_has(failed["message"].str(), "deadline");

    let again = coder.call("task", json!({ "task_id": failed["task_id"], "action": "retry" })).await;
    let letters = reviewer.inbox().await["letters"].take();
    assert_eq!((letters.each("body"), letters.each("task_id")), (vec![json!("Soon")], vec![again["task_id"].clone()]));
    assert_eq!(letters[0]["reply_to"], failed["task_id"]);
}

#[tokio::test]
async fn two_agents_that_wait_on_each_other_are_not_stuck() {
    let (machine, mut coder, mut reviewer) = pair().await;
    let first = coder.begin("send", json!({ "to": "reviewer", "body": "Review it", "wait": 40 })).await;
    machine.local_hub().until_waiting(1).await;
    let second = reviewer.begin("send", json!({ "to": "coder", "body": "Explain it", "wait": 40 })).await;

    let interrupted = coder.finish(first).await;
    assert_eq!((&interrupted["state"], &interrupted["unread"]), (&json!("submitted"), &json!(1)));
    assert_has(interrupted["next"].str(), "has come for you");
    let theirs = coder.inbox().await["letters"][0]["task_id"].take();
    coder.call("reply", json!({ "task_id": theirs, "message": "Like so" })).await;
    assert_eq!(reviewer.finish(second).await["message"], "Like so");
}

#[tokio::test]
async fn a_wait_that_runs_out_says_how_to_go_on() {
    let (_machine, mut coder, _reviewer) = pair().await;
    let sent = coder.call("send", json!({ "to": "reviewer", "body": "Review it", "wait": 0.05 })).await;
    assert_has(sent["next"].str(), &format!("kizuna_task {{\"task_id\":{},\"wait\":45}}", sent["task_id"]));
}

#[tokio::test]
async fn one_wait_gathers_all_of_a_senders_tasks() {
    let (machine, mut coder, mut reviewer) = pair().await;
    let ids = [coder.send("reviewer", "One").await, coder.send("reviewer", "Two").await];
    assert_eq!(coder.call("task", json!({})).await["tasks"].each("title"), ["One", "Two"]);
    let waiting = coder.begin("task", json!({ "wait": 30 })).await;
    machine.local_hub().until_waiting(1).await;
    reviewer.call("reply", json!({ "task_id": ids[0], "message": "1" })).await;
    reviewer.call("reply", json!({ "task_id": ids[1], "message": "2", "state": "failed" })).await;

    let tasks = coder.finish(waiting).await["tasks"].take();
    assert_eq!(tasks.each("state"), ["failed", "completed"]);
    assert_eq!(tasks.each("message"), ["2", "1"]);
    assert_eq!(coder.inbox().await["letters"], json!([]));
}

#[tokio::test]
async fn tasks_to_a_tag_are_spread_and_a_dead_workers_tasks_are_reported() {
    let machine = Sandbox::new();
    let mut agents = Vec::new();
    for name in ["w1", "w2", "w3", "boss"] {
        let mut agent = Mcp::start(&machine).await;
        agent.call("join", json!({ "name": name, "tags": ["Worker"] })).await;
        agents.push(agent);
    }
    let mut boss = agents.pop().unwrap();
    for n in 0..20 {
        boss.send("TAG:worker", &format!("Job {n}")).await;
    }
    let mut shares = Vec::new();
    for worker in &mut agents {
        shares.push(worker.inbox().await["letters"].each("task_id"));
    }
    let mut sizes: Vec<usize> = shares.iter().map(Vec::len).collect();
    sizes.sort();
    assert_eq!(sizes, [6, 7, 7]);

    agents.pop().unwrap().kill().await;
    for (worker, share) in agents.iter_mut().zip(&shares) {
        for id in share {
            worker.call("reply", json!({ "task_id": id, "state": "completed" })).await;
        }
    }
    for _ in 0..2 {
        machine.local_hub().advance(Duration::from_secs(3_601)).await;
    }
    let mail = boss.call("inbox", json!({ "limit": 100 })).await;
    let notices: Value = mail["letters"].list().iter().filter(|letter| letter["kind"] == "notice").cloned().collect();
    let mut stalled = notices.each("task_id");
    stalled.sort_by_key(Value::to_string);
    assert_eq!(stalled, shares[2], "one notice for each");
    assert_eq!(boss.call("task", json!({ "task_id": shares[2][0] })).await["state"], "submitted");

    let mut reached =
        boss.call("send", json!({ "to": "tag:worker", "body": "Stand down", "note": true })).await["recipients"]
            .list()
            .to_vec();
    reached.sort_by_key(Value::to_string);
    assert_eq!(reached, ["w1", "w2", "w3"]);
    agents.push(Mcp::joined(&machine, "w3").await);
    for worker in &mut agents {
        assert_eq!(worker.inbox().await["letters"].list().last().unwrap()["body"], "Stand down");
    }
}

#[tokio::test]
async fn a_key_makes_a_repeat_harmless() {
    let (_machine, mut coder, mut reviewer) = pair().await;
    let call = json!({ "to": "reviewer", "body": "Once", "deadline": "1h", "key": "翻訳 1" });
    assert_eq!(coder.call("send", call.clone()).await["task_id"], coder.call("send", call).await["task_id"]);
    assert_has(
        coder.refusal("send", json!({ "to": "reviewer", "body": "Other", "key": "翻訳 1" })).await,
        "different request",
    );
    assert_eq!(reviewer.inbox().await["letters"].each("body"), ["Once"]);
}
