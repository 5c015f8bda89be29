//! The hub is away, or the box is killed.

use nix::sys::signal::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::*;

async fn report(letterbox: &Api, task: &str, state: &str, message: &str) -> Value {
    letterbox.post(&format!("/tasks/{task}/result"), json!({ "state": state, "message": message })).await.is(202)
}

#[tokio::test]
async fn with_the_hub_down_a_send_fails_and_reports_arrive_later_once_and_in_order() {
    let (mut hub, coder, machine) = scene().await;
    let letterbox = Letterbox::start(&machine, &[]).await;
    let task = coder.send("worker", "Hello").await;
    pending(&letterbox, 1).await;
    hub.stop().await;

    assert_eq!(letterbox.items("/tasks/pending").await.each("task_id"), [&*task]);
    letterbox.post("/tasks", letter("coder", "Lost?")).await.refused(502, "HUB_UNREACHABLE");
    for state in ["working", "completed"] {
        assert_eq!(report(&letterbox, &task, state, "Kept").await["status"], "queued_locally");
    }
    letterbox.end(Signal::SIGKILL).await;
    let letterbox = Letterbox::start(&machine, &[]).await;
    assert_like(&letterbox.get("/healthz").await.is(200), json!({ "spool": 0, "outbox": 2 }));

    hub.restart().await;
    assert_eq!(ended(&coder, &task).await["report"]["message"], "Kept");
    assert_eq!(coder.items(&format!("tasks/{task}/result")).await.each("state"), ["working", "completed"]);
    assert_eq!(coder.mail("").await.each("kind"), ["result"]);
}

#[tokio::test]
async fn a_report_whose_reply_was_lost_counts_once() {
    let ((hub, coder, reviewer), machine) = (pair().await, Sandbox::new());
    let proxy = Proxy::to(&hub.url).await;
    write_config(&machine, &proxy.url, &reviewer, "");
    let (letterbox, task) = (Letterbox::start(&machine, &[]).await, coder.send("reviewer", "Hello").await);
    proxy.set(Fault::LoseReplyTo("/result", Fault::None.into()));
    tokio::join!(report(&letterbox, &task, "input-required", "Which?"), proxy.until_reply_is_lost());
    assert_eq!(coder.items(&format!("tasks/{task}/result")).await.each("message"), ["Which?"]);
}

#[tokio::test]
async fn a_kept_report_that_the_hub_refuses_becomes_a_notice() {
    let (mut hub, coder, machine) = scene().await;
    let letterbox = Letterbox::start(&machine, &[]).await;
    let task = coder.send("worker", "Hello").await;
    machine.run(&["reply", &task, "First"]).await.ok();
    hub.stop().await;
    assert_eq!(report(&letterbox, &task, "failed", "Second").await["queued_locally"], true);
    hub.restart().await;

    let is_notice = |letter: &&Value| letter["kind"] == "notice";
    let listed = async || letterbox.items("/tasks/pending").await.list().iter().find(is_notice).cloned();
    let notice = until("the notice comes", listed).await;
    assert_like(&notice, json!({ "reply_to": task, "content": { "body": { "result": { "message": "Second" } } } }));
    assert_has(notice["content"]["body"]["message"].str(), "already ended");
    assert_eq!(pending(&letterbox, 1).await[0], notice);
    assert_eq!(coder.task(&task).await["report"]["message"], "First");
}

#[tokio::test]
async fn a_worker_finishes_while_the_hub_is_down() {
    let (mut hub, coder, machine) = scene().await;
    let letterbox = Letterbox::start(&machine, &["--exec", "mkfifo gate; echo >>runs; cat gate"]).await;
    let task = coder.send("worker", "Hello").await;
    lines(&machine, "runs", 1).await;
    hub.kill().await;
    std::fs::write(machine.path("project/gate"), "Kept").unwrap();
    until("it is kept", async || (letterbox.get("/healthz").await.is(200)["outbox"] == 1).then_some(())).await;

    hub.restart().await;
    assert_like(&ended(&coder, &task).await, json!({ "state": "completed", "report": { "message": "Kept" } }));
    assert_eq!(coder.mail("").await.each("kind"), ["result"]);
    assert_eq!(lines(&machine, "runs", 1).await.len(), 1);
}

/// Relays one connection to the hub, up to the first receipt, which it holds back.
async fn relay_until_receipt(listener: TcpListener, hub: &Hub) -> TcpStream {
    let mut client = listener.accept().await.unwrap().0;
    let mut server = TcpStream::connect(hub.url.trim_start_matches("http://")).await.unwrap();
    let (mut up, mut down) = ([0; 4_096], [0; 4_096]);
    loop {
        tokio::select! {
            Ok(length @ 1..) = client.read(&mut up) => match up.starts_with(b"POST /api/v1/mailbox/ack") {
                true => return client,
                false => server.write_all(&up[..length]).await.unwrap(),
            },
            Ok(length @ 1..) = server.read(&mut down) => client.write_all(&down[..length]).await.unwrap(),
        }
    }
}

#[tokio::test]
async fn a_box_killed_between_storing_and_receipt_shows_the_letter_once() {
    let ((hub, coder, reviewer), machine) = (pair().await, Sandbox::new());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    write_config(&machine, &format!("http://{address}"), &reviewer, "");
    let task = coder.send("reviewer", "Hello").await;

    let letterbox = Letterbox::start(&machine, &[]).await;
    let held = tokio::time::timeout(PATIENCE, relay_until_receipt(listener, &hub)).await.unwrap();
    let stored = letterbox.get(&format!("/tasks/{task}")).await.is(200);
    letterbox.end(Signal::SIGKILL).await;
    drop(held);
    assert_eq!(coder.task(&task).await["status"], "queued");

    let listener = TcpListener::bind(address).await.unwrap();
    let _relay = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut server = TcpStream::connect(hub.url.trim_start_matches("http://")).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    }));
    let letterbox = Letterbox::start(&machine, &[]).await;
    coder.task_when(&task, "status", "delivered_confirmed").await;
    assert_eq!(letterbox.items("/tasks/pending").await, json!([stored]));
}

#[tokio::test]
async fn every_letter_shows_once_although_box_and_hub_are_killed() {
    let (mut hub, coder, machine) = scene().await;
    let mut sent = Vec::new();
    for round in 0..8 {
        let letterbox = Letterbox::start(&machine, &[]).await;
        sent.extend(futures_util::future::join_all((0..25).map(|_| coder.send("worker", "Hello"))).await);
        if round % 3 == 0 {
            hub.restart().await;
        }
        letterbox.end(Signal::SIGKILL).await;
    }
    let letterbox = Letterbox::start(&machine, &[]).await;
    let mut shown = pending(&letterbox, sent.len()).await.each("task_id");
    shown.sort_by_key(Value::to_string);
    sent.sort();
    assert_eq!(shown, sent);
}

#[tokio::test]
async fn a_claim_whose_reply_is_lost_runs_nothing_that_has_ended_and_is_never_left_hanging() {
    let exec = ["--exec", "echo $KIZUNA_TASK_ID >>runs"];
    for is_cancelled in [true, false] {
        let ((hub, coder, reviewer), machine) = (pair().await, Sandbox::new());
        let proxy = Proxy::to(&hub.url).await;
        write_config(&machine, &proxy.url, &reviewer, "");
        let letterbox = Letterbox::start(&machine, &exec).await;
        proxy.set(Fault::LoseReplyTo("/claim", Fault::Refuse.into()));
        let task = coder.send("reviewer", "Hello").await;
        proxy.until_reply_is_lost().await;
        letterbox.end(nix::sys::signal::Signal::SIGKILL).await;
        proxy.set(Fault::None);

        if is_cancelled {
            coder.act(&task, "cancel").await.is(200);
            let _letterbox = Letterbox::start(&machine, &exec).await;
            let next = coder.send("reviewer", "Next").await;
            ended(&coder, &next).await;
            assert_eq!(lines(&machine, "runs", 1).await, [next]);
        } else {
            let _without_a_command = Letterbox::start(&machine, &[]).await;
            assert_has(ended(&coder, &task).await["report"]["message"].str(), "It was not run.");
        }
    }
}
