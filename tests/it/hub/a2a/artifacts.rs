//! What a report's `message` and `result` become.

use super::client::*;

async fn words_become_a_text_artifact_and_any_result_a_data_part(binding: Binding) {
    let (_hub, client, reviewer) = calling(binding).await;
    for result in [json!({ "passed": 3 }), json!([1]), json!({ "artifacts": [{ "artifactId": "empty", "parts": [] }] })]
    {
        let id = client.start("Test", json!({})).await;
        let report = json!({ "state": "completed", "message": "Green", "result": result });
        reviewer.post(&format!("tasks/{id}/result"), report).await.is(202);
        let artifacts = client.task(&id).await["artifacts"].take();
        assert_eq!(artifacts.each("parts"), [json!([{ "text": "Green" }]), json!([{ "data": result }])]);
        assert_ne!(artifacts[0]["artifactId"].str(), artifacts[1]["artifactId"].str());
    }
}

async fn the_words_of_a_failure_are_its_status_and_no_artifact(binding: Binding) {
    let (_hub, client, reviewer) = calling(binding).await;
    let id = client.start("Test", json!({})).await;
    tell(&reviewer, &id, "failed", "No compiler").await;
    let task = client.task(&id).await;
    assert_like(&task["status"], json!({ "state": FAILED, "message": { "parts": [{ "text": "No compiler" }] } }));
    assert_eq!(task.get("artifacts"), None);
}

async fn artifacts_pass_through_and_are_appended_or_replaced(binding: Binding) {
    let (_hub, client, reviewer) = calling(binding).await;
    let id = client.start("Write", json!({})).await;
    let stream = client.subscribe(&id).await;
    let file = json!({ "artifactId": "f", "name": "Logo", "parts": [{ "raw": "AAEC", "filename": "a.png", "mediaType": "image/png" }], "metadata": { "a_b": 1 } });
    let first = json!([{ "artifactId": "t", "parts": [{ "text": "Once" }] }, { "artifactId": "f", "parts": [{ "text": "draft" }] }]);
    give(&reviewer, &id, "working", json!({ "artifacts": first })).await;
    let more = json!({ "artifactId": "t", "parts": [{ "text": " more" }], "append": true, "lastChunk": true });
    give(&reviewer, &id, "completed", json!({ "artifacts": [more, file] })).await;

    let whole = json!({ "artifactId": "t", "parts": [{ "text": "Once" }, { "text": " more" }] });
    assert_eq!(client.task(&id).await["artifacts"], json!([whole, file]));
    let events = stream.rest().await;
    assert_eq!(gists(&events[..5]), [SUBMITTED, "Once", "draft", WORKING, " more"]);
    assert_eq!(events[1]["artifactUpdate"].get("append"), None);
    assert_like(&events[4]["artifactUpdate"], json!({ "taskId": id, "append": true, "lastChunk": true }));
}

async fn a_message_as_the_first_and_final_report_is_a_bare_answer(binding: Binding) {
    let (hub, client, reviewer) = calling(binding).await;
    let pong = json!({ "message": { "parts": [{ "text": "Pong" }] } });
    let answer = async { give(&reviewer, &next_letter(&reviewer).await, "completed", pong.clone()).await };
    let bare = woken(&hub, client.send(saying("Ping", json!({ "contextId": "c" }))), answer).await;
    assert_like(&bare, json!({ "message": { "role": "ROLE_AGENT", "contextId": "c", "parts": [{ "text": "Pong" }] } }));
    assert_members(&bare["message"], "messageId");
    assert_eq!(bare.get("task"), None);

    let after_progress = async {
        let id = next_letter(&reviewer).await;
        tell(&reviewer, &id, "working", "Wait").await;
        give(&reviewer, &id, "completed", pong.clone()).await;
    };
    let task = woken(&hub, client.send(saying("Ping", json!({}))), after_progress).await["task"].take();
    assert_like(&task["status"], json!({ "state": COMPLETED, "message": pong["message"] }));
}

on_both_bindings!(
    words_become_a_text_artifact_and_any_result_a_data_part,
    the_words_of_a_failure_are_its_status_and_no_artifact,
    artifacts_pass_through_and_are_appended_or_replaced,
    a_message_as_the_first_and_final_report_is_a_bare_answer,
);
