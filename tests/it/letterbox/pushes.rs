//! Signed pushes.

use super::*;

async fn push(letterbox: &Api, secret: &str, id: &str, age_s: i64, body: &str) -> Reply {
    let timestamp = (jiff::Timestamp::now() - jiff::SignedDuration::from_secs(age_s)).to_string();
    let request = letterbox.request(Method::POST, "/kizuna/deliver").header("x-kizuna-hub", "any");
    let request = request.header("x-kizuna-task-id", id).header("x-kizuna-timestamp", &timestamp);
    Reply::to(request.header("x-kizuna-signature", signature(secret, &timestamp, body)).body(body.to_owned())).await
}

fn envelope(id: &str) -> String {
    json!({ "task_id": id, "from": { "agent_id": "A-1" }, "content": { "body": "Pushed" } }).to_string()
}

#[tokio::test]
async fn a_push_is_checked_and_shown_once() {
    let ((hub, _, reviewer), machine) = (pair().await, Sandbox::new());
    let config = write_config(&machine, &hub.url, &reviewer, "http://127.0.0.1:7788");
    let (letterbox, secret) = (Letterbox::start(&machine, &["--config", &config]).await, &reviewer.secret);
    let (id, body) = ("T-20260101-ABC123", &envelope("T-20260101-ABC123"));

    letterbox.raw("/kizuna/deliver", body).await.refused(401, "INVALID_SIGNATURE");
    for (secret, age_s) in [("es_wrong", 0), (secret, 400), (secret, -400)] {
        push(&letterbox, secret, id, age_s, body).await.refused(401, "INVALID_SIGNATURE");
    }
    push(&letterbox, secret, id, 0, "{").await.refused(400, "BAD_JSON");
    push(&letterbox, secret, "T-OTHER", 0, body).await.refused(400, "TASK_ID_MISMATCH");
    push(&letterbox, secret, "../up", 0, &envelope("../up")).await.refused(400, "TASK_ID_MISMATCH");
    assert_eq!(push(&letterbox, secret, "P-1", 0, &envelope("P-1")).await.is(200)["task_id"], "P-1");
    assert_eq!(letterbox.items("/tasks/pending").await.list(), NOTHING, "a probe is no letter");

    let mut receipt = push(&letterbox, secret, id, 0, body).await.is(200);
    assert_like(&receipt, json!({ "status": "received", "task_id": id, "read": false }));
    receipt["duplicate"] = true.into();
    assert_eq!(push(&letterbox, secret, id, 0, body).await.is(200), receipt);
    assert_like(&letterbox.items("/tasks/pending").await, json!([{ "task_id": id, "meta": null }]));
    letterbox.raw(&format!("/tasks/{id}/complete"), "").await.is(200);
    assert_eq!(push(&letterbox, secret, id, 0, body).await.is(200), receipt);
    assert_eq!(letterbox.items("/tasks/pending").await.list(), NOTHING);
}

#[tokio::test]
async fn the_hub_pushes_to_a_box_that_cannot_pull() {
    let ((hub, coder, reviewer), machine) = (pair().await, Sandbox::new());
    let (nowhere, _reserved) = closed_port();
    write_config(&machine, &nowhere, &reviewer, "http://127.0.0.1:7788");
    let letterbox = Letterbox::start(&machine, &[]).await;
    hub.admin.patch("agents/reviewer", json!({ "webhook_url": letterbox.url })).await.is(200);

    let task = coder.send("reviewer", "Hello").await;
    coder.task_when(&task, "status", "delivered_confirmed").await;
    assert_eq!(letterbox.items("/tasks/pending").await.each("task_id"), [&*task]);
    assert_eq!(reviewer.mail("view=unread").await.each("task_id"), [task]);
}

#[tokio::test]
async fn a_box_registers_its_webhook_and_shows_a_letter_once_by_either_way() {
    let (hub, coder, machine) = scene().await;
    let port = free_port().to_string();
    let url = format!("http://127.0.0.1:{port}");
    let letterbox = Letterbox::start(&machine, &["--port", &port, "--webhook-url", &url]).await;
    hub.admin.until_waiting(1).await;
    assert_eq!(hub.admin.get("agents/worker").await.is(200)["webhook_url"], url);
    let task = coder.send("worker", "Hello").await;
    coder.task_when(&task, "status", "delivered_confirmed").await;
    assert_eq!(letterbox.items("/tasks/pending").await.each("task_id"), [task]);
}
