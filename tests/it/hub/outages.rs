//! When the hub cannot do its work it says so, and it recovers by itself or exits.

use super::helpers::*;

#[track_caller]
fn assert_unavailable(reply: &Reply) {
    reply.refused(503, "UNAVAILABLE");
    assert!(reply.header("retry-after").parse::<u32>().unwrap() > 0);
}

#[tokio::test]
async fn a_hub_whose_dispatcher_panics_exits_non_zero_and_loses_nothing() {
    let (mut hub, coder, _, receiver) = pushing(failing()).await;
    let id = coder.send("reviewer", "").await;
    coder.task_when(&id, "status", "wait_retry").await;
    // The hub may be gone before it answers.
    let _ = Reply::try_to(hub.admin.request(Method::POST, "/test/controls").json(&json!({ "panic_dispatcher": true })))
        .await;
    assert_eq!(hub.exited().await, Some(1));

    receiver.answer_with(Answer::Receipt);
    hub.restart().await;
    hub.admin.advance(MINUTE * 3).await;
    coder.task_when(&id, "status", "delivered_confirmed").await;
}

#[tokio::test]
async fn a_second_hub_on_the_same_file_or_port_exits_and_the_first_is_unharmed() {
    let (hub, coder, reviewer) = pair_on(Hub::with().on_sqlite()).await;
    let (other, file, port) = (Sandbox::new(), hub.sqlite_file(), hub.url.rsplit_once(':').unwrap().1);
    assert_has(hub.run(&["--hub"]).await.failure(), "another hub");
    assert_has(other.run(&["--hub", "--db-path", file.to_str().unwrap()]).await.failure(), "another hub");
    assert_has(other.run(&["--hub", "--port", port]).await.failure(), "--port");

    assert_eq!(hub.machine.hub_address().unwrap().pid, hub.pid());
    assert!(reviewer.ack(&coder.send("reviewer", "").await).await);
}

#[tokio::test]
async fn data_from_a_newer_kizuna_is_refused() {
    let mut hub = Hub::start().await;
    hub.stop().await;
    hub.sql("UPDATE kizuna_schema SET version = version + 1").await.unwrap();
    for command in [&["--hub"][..], &["audit", "verify"], &["backup", "hub.backup"]] {
        assert_has(hub.run(command).await.failure(), "newer Kizuna");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_gives_503_never_a_false_202_and_the_hub_recovers() {
    let options = HubOptions { shell_setup: Some("trap '' XFSZ".to_owned()), ..Hub::with().on_sqlite() };
    let (mut hub, coder, reviewer) = pair_on(options).await;
    let pid = hub.pid() as i32;
    let limit_files =
        |bytes| rlimit::prlimit(pid, rlimit::Resource::FSIZE, Some((bytes, rlimit::INFINITY)), None).unwrap();
    limit_files(2 << 20);
    let (request, mut accepted) = (letter("reviewer", &"x".repeat(100_000)), Vec::new());
    let refused = loop {
        let reply = coder.keyed(&accepted.len().to_string(), "tasks", &request).await;
        if reply.status != 202 {
            break reply;
        }
        accepted.push(reply.is(202)["task_id"].take());
        assert!(accepted.len() < 40, "the disk never filled");
    };
    assert_unavailable(&refused);
    limit_files(1);
    assert_unavailable(&coder.get("/readyz").await);
    coder.get("/healthz").await.is(200);
    assert_eq!(reviewer.mail("").await.each("task_id"), accepted);

    limit_files(rlimit::INFINITY);
    coder.get("/readyz").await.is(200);
    accepted.push(coder.keyed(&accepted.len().to_string(), "tasks", &request).await.is(202)["task_id"].take());
    hub.restart().await;
    assert_eq!(reviewer.mail("").await.each("task_id"), accepted);
    assert_eq!(hub.admin.metric("kizuna_queue_depth").await, accepted.len() as f64);
    hub.run(&["audit", "verify"]).await.ok();
}

/// Keeps the hub from writing until it is dropped.
async fn lock_store(hub: &Hub) -> Box<dyn std::any::Any> {
    let Some(url) = hub.postgres_url() else {
        let db = rusqlite::Connection::open(hub.sqlite_file()).unwrap();
        db.execute_batch("BEGIN IMMEDIATE").unwrap();
        return Box::new(db);
    };
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute("BEGIN; LOCK TABLE head IN EXCLUSIVE MODE").await.unwrap();
    Box::new(client)
}

#[tokio::test]
async fn a_busy_store_gives_503_and_the_same_request_then_makes_one_letter() {
    let (hub, coder, reviewer) = pair().await;
    let (before, request) = (coder.send("reviewer", "Before").await, letter("reviewer", "During"));
    reviewer.mail("").await;
    let lock = lock_store(&hub).await;
    let (sent, ready) = tokio::join!(coder.keyed("k", "tasks", &request), coder.get("/readyz"));
    assert_unavailable(&sent);
    assert_unavailable(&ready);
    assert_eq!(reviewer.mail("").await.each("task_id"), [before]);

    drop(lock);
    until("the hub is ready", async || (coder.get("/readyz").await.status == 200).then_some(())).await;
    coder.keyed("k", "tasks", &request).await.is(202);
    assert_eq!(reviewer.mail("").await.each("/content/body"), ["Before", "During"]);
}

#[tokio::test]
async fn delivery_resumes_when_the_store_was_away_as_a_receipt_came() {
    let (hub, coder, _, mut receiver) = pushing(Answer::Hold).await;
    let (first, second) = (coder.send("reviewer", "").await, coder.send("reviewer", "").await);
    let held = receiver.next().await;
    let lock = lock_store(&hub).await;
    receiver.answer_with(Answer::Receipt);
    held.answer(Answer::Receipt);
    until("the receipt cannot be stored", async || (hub.admin.metric("kizuna_lanes").await == 0.0).then_some(())).await;

    drop(lock);
    until("the hub is ready", async || (coder.get("/readyz").await.status == 200).then_some(())).await;
    hub.admin.advance(MINUTE).await;
    for id in [&first, &second] {
        coder.task_when(id, "status", "delivered_confirmed").await;
    }
    assert_eq!(hub.admin.items("audit").await.each("task_id"), [second, first]);
}
