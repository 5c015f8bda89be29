//! Messages, and the tasks that they become.

use super::client::*;

async fn a_send_blocks_until_its_task_is_interrupted_or_ends(binding: Binding) {
    let (hub, client, reviewer) = calling(binding).await;
    let asking = async {
        let id = next_letter(&reviewer).await;
        tell(&reviewer, &id, "working", "Reading").await;
        tell(&reviewer, &id, "input-required", "Which branch?").await;
    };
    let asked = woken(&hub, client.send(saying("Review", json!({}))), asking).await["task"].take();
    let (id, context) = (asked["id"].str(), &asked["contextId"]);
    let question =
        json!({ "role": "ROLE_AGENT", "taskId": id, "contextId": context, "parts": [{ "text": "Which branch?" }] });
    assert_like(&asked["status"], json!({ "state": INPUT_REQUIRED, "message": question }));
    assert!(asked["status"]["timestamp"].str().ends_with('Z'));

    let answering = async {
        assert_like(&reviewer.mail("wait=30").await, json!([{ "kind": "followup", "reply_to": id }]));
        tell(&reviewer, id, "completed", "Fine").await;
    };
    let done = woken(&hub, client.send(saying("main", json!({ "taskId": id }))), answering).await["task"].take();
    assert_like(&done, json!({ "id": id, "contextId": context, "status": { "state": COMPLETED } }));
    assert_eq!(done["history"].each("/parts/0/text"), ["Review", "Reading", "Which branch?", "main", "Fine"]);
    assert_eq!(done["history"].each("role"), ["ROLE_USER", "ROLE_AGENT", "ROLE_AGENT", "ROLE_USER", "ROLE_AGENT"]);
    assert_eq!(client.task(id).await, done);
    until("what was returned counts as read", async || client.api.mail("").await.list().is_empty().then_some(())).await;
}

async fn the_admin_can_be_the_caller(binding: Binding) {
    let (hub, _, reviewer) = calling(binding).await;
    let admin = Client::new(binding, &hub.admin, &reviewer);
    let answer = async { tell(&reviewer, &next_letter(&reviewer).await, "completed", "Fine").await };
    assert_eq!(gist(&woken(&hub, admin.send(saying("Review", json!({}))), answer).await), COMPLETED);
}

async fn return_immediately_gives_the_task_as_it_is_stored(binding: Binding) {
    let (_hub, client, _) = calling(binding).await;
    let task = client.send(at_once(saying("Review", json!({})))).await["task"].take();
    assert_like(&task, json!({ "status": { "state": SUBMITTED }, "history": [{ "messageId": "m-Review" }] }));
    assert_eq!(client.task(task["id"].str()).await, task);
    assert_eq!(client.api.task(task["id"].str()).await["state"], "submitted");
}

async fn the_message_reaches_the_agent_untouched(binding: Binding) {
    let (_hub, client, reviewer) = calling(binding).await;
    let message = r#"{ "parts":[{"text":"Caf\u00e9\nmore"}, {"data":{"big":12345678901234567890123,"a_b":1.50}}], "role":"ROLE_USER","novel":true,"messageId":"m"}"#;
    let params = format!(r#"{{"message":{message},"novel":1,"configuration":{{"returnImmediately":true,"novel":1}}}}"#);
    let body = match binding {
        Binding::JsonRpc => format!(r#"{{"jsonrpc":"2.0","id":7,"method":"SendMessage","params":{params}}}"#),
        Binding::Rest => params,
    };
    let task = binding.result(client.raw(&body).await)["task"].take();
    assert_eq!(task["history"][0]["parts"][1]["data"]["a_b"], 1.5);
    assert_has(reviewer.items("mailbox").await[0]["payload"].str(), message);
    assert_like(
        &reviewer.mail("").await,
        json!([{ "kind": "task", "content": { "title": "Café", "format": "json" } }]),
    );
}

async fn every_spelling_of_protojson_is_read(binding: Binding) {
    let (_hub, client, _) = calling(binding).await;
    let parts = json!([{ "raw": "-_8", "media_type": "image/png" }, { "url": "urn:x", "filename": "x" }, { "data": null }, { "text": "" }]);
    let message = json!({ "message_id": "m", "role": 1, "task_id": "", "context_id": null, "parts": parts });
    let params = json!({ "message": message, "configuration": { "return_immediately": true, "history_length": "1" } });
    let parts = json!([{ "raw": "+/8=", "mediaType": "image/png" }, { "url": "urn:x", "filename": "x" }, { "data": null }, { "text": "" }]);
    assert_like(
        &client.send(params).await["task"]["history"],
        json!([{ "messageId": "m", "role": "ROLE_USER", "parts": parts }]),
    );
}

async fn history_length_keeps_the_last_messages(binding: Binding) {
    let (_hub, client, reviewer) = calling(binding).await;
    let mut params = at_once(saying("one", json!({})));
    params["configuration"]["historyLength"] = 0.into();
    let task = client.send(params).await["task"].take();
    assert_eq!(task.get("history"), None);
    let id = task["id"].str();
    tell(&reviewer, id, "input-required", "two").await;
    client.api.submit(followup(id, "three")).await;
    let history = async |length| client.call("GetTask", json!({ "id": id, "historyLength": length })).await;
    assert_eq!(history(0).await.get("history"), None);
    assert_eq!(history(2).await["history"].each("/parts/0/text"), ["two", "three"]);
    assert_eq!(history(9).await["history"].each("/parts/0/text"), ["one", "two", "three"]);
    client.refused("GetTask", json!({ "id": id, "historyLength": -1 }), INVALID_PARAMS).await;
}

async fn a_context_is_made_or_taken_and_a_followup_keeps_it(binding: Binding) {
    let (_hub, client, _) = calling(binding).await;
    let context_of = async |more| client.send(at_once(saying("Hi", more))).await["task"]["contextId"].take();
    let made = context_of(json!({})).await;
    assert_ne!(context_of(json!({})).await, made);
    assert_eq!(context_of(json!({ "contextId": made })).await, made);
    let id = client.start("Hi", json!({ "contextId": "mine" })).await;
    assert_eq!(context_of(json!({ "taskId": id })).await, "mine");
    assert_eq!(client.start("More", json!({ "taskId": id, "contextId": "mine" })).await, id);
    client.refused("SendMessage", saying("No", json!({ "taskId": id, "contextId": made })), INVALID_PARAMS).await;
    assert_eq!(client.task(&id).await["history"].each("contextId"), ["mine"; 3]);
}

async fn a_repeat_is_known_by_its_key_and_not_by_its_message_id(binding: Binding) {
    let (_hub, client, reviewer) = calling(binding).await;
    let keyed = async |text| {
        Reply::to(client.request("SendMessage", at_once(saying(text, json!({})))).header("Idempotency-Key", "k")).await
    };
    let id = binding.result(keyed("Review").await)["task"]["id"].take();
    tell(&reviewer, id.str(), "working", "On it").await;
    assert_like(&binding.result(keyed("Review").await)["task"], json!({ "id": id, "status": { "state": WORKING } }));
    assert_eq!(keyed("Other").await.status, 409);
    tell(&reviewer, id.str(), "completed", "Done").await;
    assert_eq!(binding.result(keyed("Review").await)["task"]["status"]["state"], COMPLETED);
    assert_ne!(client.start("Review", json!({})).await, id.str());
    assert_eq!(client.api.mail("view=unread").await.each("kind"), ["result"], "nobody may have taken that reply");
    assert_eq!(client.call("ListTasks", json!({})).await["totalSize"], 2);
}

async fn a_cancel_ends_the_wait_and_tells_the_agent(binding: Binding) {
    let (hub, client, reviewer) = calling(binding).await;
    let cancel = async {
        let id = next_letter(&reviewer).await;
        assert_like(
            &client.call("CancelTask", json!({ "id": id })).await,
            json!({ "id": id, "status": { "state": CANCELED } }),
        );
    };
    let task = woken(&hub, client.send(saying("Review", json!({}))), cancel).await["task"].take();
    assert_eq!(task["status"]["state"], CANCELED);
    assert_like(&reviewer.notices().await, json!([{ "state": "canceled" }]));
    tell(&reviewer, task["id"].str(), "completed", "Too late").await;
    assert_eq!(client.task(task["id"].str()).await, task);
}

async fn a_task_outlives_its_connection_and_its_hub(binding: Binding) {
    let (mut hub, client, reviewer) = calling(binding).await;
    let id = tokio::select! {
        answer = client.send(saying("Review", json!({ "contextId": "c" }))) => panic!("{answer}"),
        id = next_letter(&reviewer) => id,
    };
    hub.admin.until_waiting(0).await;
    hub.restart().await;
    assert_like(&client.task(&id).await, json!({ "contextId": "c", "status": { "state": SUBMITTED } }));
    tell(&reviewer, &id, "completed", "Fine").await;
    assert_eq!(client.task(&id).await["artifacts"].each("/parts/0/text"), ["Fine"]);
}

async fn a_hub_that_stops_answers_a_blocked_send_with_its_task(binding: Binding) {
    let (mut hub, client, _) = calling(binding).await;
    let stop = async {
        hub.admin.until_waiting(1).await;
        assert_eq!(hub.stop().await, Some(0));
    };
    let (answer, ()) = tokio::join!(client.send(saying("Review", json!({}))), stop);
    assert_eq!(answer["task"]["status"]["state"], SUBMITTED);
}

async fn a_caller_with_too_many_waits_is_refused_before_its_message_is_stored(binding: Binding) {
    let (hub, client, reviewer) = calling(binding).await;
    hub.lift_limits().await;
    let waits = futures_util::future::join_all((0..128).map(|_| client.api.get("mailbox?wait=60")));
    tokio::select! {
        _ = waits => panic!("the waits ended"),
        () = async {
            hub.admin.until_waiting(128).await;
            assert_eq!(Reply::to(client.request("SendMessage", saying("Review", json!({})))).await.status, 429);
        } => assert_eq!(reviewer.mail("").await, json!([])),
    }
}

async fn the_task_of_an_agent_that_left_has_failed_and_can_still_be_read(binding: Binding) {
    let (_hub, client, reviewer) = calling(binding).await;
    let id = client.start("Review", json!({})).await;
    reviewer.delete("me").await.is(200);
    let status = client.task(&id).await["status"].take();
    assert_eq!(status["state"], FAILED);
    assert_has(status["message"]["parts"][0]["text"].str(), "left the hub");
    assert_eq!(Reply::to(client.request("SendMessage", saying("Again", json!({})))).await.status, 404);
}

on_both_bindings!(
    a_send_blocks_until_its_task_is_interrupted_or_ends,
    the_admin_can_be_the_caller,
    return_immediately_gives_the_task_as_it_is_stored,
    the_message_reaches_the_agent_untouched,
    every_spelling_of_protojson_is_read,
    history_length_keeps_the_last_messages,
    a_context_is_made_or_taken_and_a_followup_keeps_it,
    a_repeat_is_known_by_its_key_and_not_by_its_message_id,
    a_cancel_ends_the_wait_and_tells_the_agent,
    a_task_outlives_its_connection_and_its_hub,
    a_hub_that_stops_answers_a_blocked_send_with_its_task,
    a_caller_with_too_many_waits_is_refused_before_its_message_is_stored,
    the_task_of_an_agent_that_left_has_failed_and_can_still_be_read,
);
