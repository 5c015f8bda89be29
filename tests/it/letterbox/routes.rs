//! The loopback routes.

use nix::sys::signal::Signal;

use super::*;

#[tokio::test]
async fn the_originals_config_and_routes_work() {
    let ((hub, coder, reviewer), machine) = (pair().await, Sandbox::new());
    write_config(&machine, &hub.url, &reviewer, "");
    let letterbox = Letterbox::start(&machine, &[]).await;
    assert_like(&letterbox.get("/").await.is(200), json!({ "service": "kizuna-box", "ok": true }));

    let (first, second) = (coder.send("reviewer", "One").await, coder.send("reviewer", "Two").await);
    let letters = pending(&letterbox, 2).await;
    assert_eq!(letters.each("task_id"), [&*first, &*second]);
    assert_like(&letters[0], json!({ "from": { "name": "coder" }, "content": { "body": "One" }, "completed": false }));
    assert_members(&letters[0], "meta received_at kind reply_to");
    assert_eq!(letterbox.get(&format!("/tasks/{first}")).await.is(200), letters[0]);
    let health = letterbox.get("/healthz").await.is(200);
    assert_like(&health, json!({ "ok": true, "agent_id": reviewer.id, "hub": hub.url, "spool": 2, "outbox": 0 }));
    assert_members(&health, "version uptime_s");
    coder.task_when(&second, "status", "delivered_confirmed").await;
    assert_eq!(reviewer.mail("view=unread").await.list().len(), 2, "storing is not reading");

    let result = format!("/tasks/{first}/result");
    letterbox.raw(&result, "{").await.refused(400, "BAD_JSON");
    letterbox.raw(&result, r#"{"state": "finished"}"#).await.refused(422, "VALIDATION_FAILED");
    let reported = letterbox.post(&result, json!({ "state": "completed", "message": "Done" })).await.is(202);
    assert_like(&reported, json!({ "task_id": first, "category": "terminal" }));
    assert_eq!(coder.task(&first).await["report"]["message"], "Done");
    letterbox.post(&result, json!({ "state": "failed" })).await.refused(409, "TASK_ENDED");

    for id in [&first, &second] {
        let complete = format!("/tasks/{id}/complete");
        assert_eq!(letterbox.raw(&complete, "").await.is(200), json!({ "ok": true, "task_id": id, "archived": true }));
        letterbox.raw(&complete, "").await.refused(404, "TASK_NOT_FOUND");
        letterbox.get(&format!("/tasks/{id}")).await.refused(404, "TASK_NOT_FOUND");
    }
    letterbox.get("/nothing").await.refused(404, "NOT_FOUND");
    letterbox.get(&result).await.refused(405, "METHOD_NOT_ALLOWED");
    letterbox.raw(&result, &" ".repeat(3 << 20)).await.refused(413, "PAYLOAD_TOO_LARGE");
    assert_eq!(letterbox.end(Signal::SIGTERM).await, Some(0));

    // The second task is still open at the hub, which offers it again.
    assert_eq!(reviewer.mail("view=open").await.each("task_id"), [&*second]);
    let letterbox = Letterbox::start(&machine, &[]).await;
    let third = coder.send("reviewer", "Three").await;
    assert_eq!(letterbox.items("/tasks/pending?wait=30").await.each("task_id"), [third]);
}

#[tokio::test]
async fn a_box_with_no_agent_says_so() {
    let machine = Sandbox::new();
    assert_has(machine.run(&["--box", "--port", "0"]).await.failure(), "kizuna join");
    assert_has(machine.run(&["--box", "--port", "0", "-c", "none.json"]).await.failure(), "none.json does not exist");
}

#[tokio::test]
async fn a_long_poll_ends_with_the_next_letter() {
    let (hub, coder, machine) = scene().await;
    let letterbox = Letterbox::start(&machine, &[]).await;
    assert_eq!(letterbox.get("/tasks/pending?wait=0.01").await.is(200), json!({ "items": [], "total": 0 }));
    letterbox.get("/tasks/pending?wait=-1").await.refused(422, "VALIDATION_FAILED");

    let first = woken(&hub, letterbox.items("/tasks/pending?wait=30"), coder.send("worker", "One")).await;
    let after = format!("/tasks/pending?wait=30&after={}", first[0]["task_id"].str());
    let second = woken(&hub, letterbox.items(&after), coder.send("worker", "Two")).await;
    assert_eq!(second.each("/content/body"), ["Two"]);
    assert_eq!(letterbox.get("/tasks/pending?limit=1").await.is(200), json!({ "items": first, "total": 2 }));
}

#[tokio::test]
async fn a_program_sends_with_no_token_and_gets_the_result() {
    let (_hub, coder, machine) = scene().await;
    let letterbox = Letterbox::start(&machine, &[]).await;
    assert_eq!(letterbox.items("/agents?q=coder").await.each("agent_id"), [&*coder.id]);
    letterbox.post("/tasks", letter("nobody", "Hello")).await.refused(404, "AGENT_NOT_FOUND");
    let sent = letterbox.keyed("once", "/tasks", &letter("coder", "Hello")).await.is(202);
    assert_eq!(letterbox.keyed("once", "/tasks", &letter("coder", "Hello")).await.is(202), sent);
    assert_eq!(coder.mail("").await.each("/from/name"), ["worker"]);

    coder.report(sent["task_id"].str(), "completed", "Hello to you").await.is(202);
    let result = json!([{ "kind": "result", "content": { "body": { "message": "Hello to you" } } }]);
    assert_like(&pending(&letterbox, 1).await, result);
}

#[tokio::test]
async fn the_pending_list_follows_what_mcp_and_the_sender_do() {
    let (_hub, coder, machine) = scene().await;
    let letterbox = Letterbox::start(&machine, &[]).await;
    let (answered, cancelled) = (coder.send("worker", "One").await, coder.send("worker", "Two").await);
    coder.submit(note("worker", "Only news")).await;
    pending(&letterbox, 3).await;
    let listed = async || letterbox.items("/tasks/pending").await.each("task_id");

    let mut mcp = Mcp::joined(&machine, "worker").await;
    assert_eq!(mcp.inbox().await["letters"].list().len(), 3);
    assert_eq!(pending(&letterbox, 2).await.each("task_id"), [&*answered, &*cancelled]);
    mcp.call("reply", json!({ "task_id": answered, "message": "Done" })).await;
    assert_eq!(listed().await, [&*cancelled]);
    coder.act(&cancelled, "cancel").await.is(200);
    assert!(!listed().await.contains(&json!(cancelled)));

    let notice = pending(&letterbox, 1).await[0].take();
    assert_like(&notice, json!({ "kind": "notice", "reply_to": cancelled }));
    letterbox.raw(&format!("/tasks/{}/complete", notice["task_id"].str()), "").await.is(200);
    until("the outbox is empty", async || (letterbox.get("/healthz").await.is(200)["outbox"] == 0).then_some(())).await;
    assert_eq!(mcp.inbox().await["letters"].list(), NOTHING);
}

#[tokio::test]
async fn a_box_goes_on_after_its_token_is_replaced() {
    let (_hub, coder, machine) = scene().await;
    let letterbox = Letterbox::start(&machine, &[]).await;
    machine.run(&["rotate"]).await.ok();
    let task = coder.send("worker", "Hello").await;
    assert_eq!(pending(&letterbox, 1).await.each("task_id"), [task]);
}

#[tokio::test]
async fn an_agent_has_one_box_and_a_machine_has_several() {
    let (hub, coder, machine) = scene().await;
    join(&hub, &machine, "second").await;
    let first = Letterbox::start(&machine, &["--as", "worker"]).await;
    let twice = machine.run(&["--box", "--as", "worker", "--port", "0"]).await.failure();
    assert_has(twice, &format!("already has a box on this machine at {}", first.url));
    let port = first.url.rsplit_once(':').unwrap().1;
    assert_has(machine.run(&["--box", "--as", "second", "--port", port]).await.failure(), "another port with --port");

    let second = Letterbox::start(&machine, &["--as", "second"]).await;
    for (name, letterbox) in [("worker", &first), ("second", &second)] {
        coder.send(name, name).await;
        assert_eq!(pending(letterbox, 1).await.each("/content/body"), [name]);
    }
}

#[tokio::test]
async fn the_log_is_rotated_and_five_older_ones_are_kept() {
    let (_hub, _, machine) = scene().await;
    let log = |ending: &str| machine.path(&format!("own.log{ending}"));
    std::fs::File::create(log("")).unwrap().set_len(10 << 20).unwrap();
    (1..=5).for_each(|number| std::fs::write(log(&format!(".{number}")), number.to_string()).unwrap());

    let _letterbox = Letterbox::start(&machine, &["--log-file", log("").to_str().unwrap()]).await;
    assert_eq!(json_lines(&std::fs::read_to_string(log("")).unwrap())[0]["message"], "the box is ready");
    assert_eq!(log(".1").metadata().unwrap().len(), 10 << 20);
    assert_eq!(std::fs::read_to_string(log(".5")).unwrap(), "4");
    assert!(!log(".6").exists());
}
