//! What a program needs to wake an agent through its box.

use super::*;

async fn announce(letterbox: &Api, occasion: &str) -> Value {
    letterbox.post("/wake", json!({ "conversation": "one", "occasion": occasion })).await.is(200)
}

#[tokio::test]
async fn a_letter_is_announced_once_and_an_open_task_recalled_once() {
    let (hub, coder, machine) = scene().await;
    let letterbox = Letterbox::start(&machine, &[]).await;
    let waited = letterbox.get("/wake?conversation=one&wait=30");
    let (due, task) = tokio::join!(waited, coder.send("worker", "Build it"));
    assert_eq!(due.is(200), json!({ "letters": 1, "open": 0 }));
    assert_eq!(announce(&letterbox, "idle").await["letters"], 1);
    assert_like(
        &letterbox.get("/healthz").await.is(200),
        json!({ "name": "worker", "newest": task, "hub_url": hub.url }),
    );
    assert_eq!(announce(&letterbox, "turn_end").await, json!({ "letters": 0, "open": 0 }));

    letterbox.raw(&format!("/tasks/{task}/read"), "").await.is(200);
    assert_eq!(announce(&letterbox, "turn_end").await, json!({ "letters": 0, "open": 1 }));
    assert_eq!(announce(&letterbox, "turn_end").await, json!({ "letters": 0, "open": 0 }));
    assert_eq!(pending(&letterbox, 1).await.each("task_id"), [task], "it still needs its answer");

    letterbox.get("/wake?wait=-1").await.refused(422, "VALIDATION_FAILED");
    letterbox.post("/wake", json!({ "conversation": "one" })).await.refused(422, "VALIDATION_FAILED");
}

#[tokio::test]
async fn a_note_that_has_been_read_leaves_the_list_and_can_still_be_fetched() {
    let (_hub, coder, machine) = scene().await;
    let letterbox = Letterbox::start(&machine, &[]).await;
    coder.post("tasks", json!({ "to": "worker", "note": true, "content": { "body": "FYI" } })).await.is(202);
    let note = format!("/tasks/{}", pending(&letterbox, 1).await[0]["task_id"].str());
    letterbox.raw(&format!("{note}/read"), "").await.is(200);
    assert_eq!(letterbox.get("/tasks/pending").await.is(200)["total"], 0);
    assert_eq!(letterbox.get(&note).await.is(200)["content"]["body"], "FYI");
    assert_eq!(announce(&letterbox, "idle").await["letters"], 0);
    letterbox.raw("/tasks/T-unknown/read", "").await.refused(404, "TASK_NOT_FOUND");
}
