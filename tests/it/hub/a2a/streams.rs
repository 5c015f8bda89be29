//! Streamed sends and subscriptions.

use super::client::*;

async fn streamed(client: &Client, text: &str, more: Value) -> Stream {
    client.stream(client.request("SendStreamingMessage", saying(text, more))).await
}

async fn a_streamed_send_opens_with_the_task_and_closes_at_a_question_or_the_end(binding: Binding) {
    let (_hub, client, reviewer) = calling(binding).await;
    let mut stream = streamed(&client, "Review", json!({ "contextId": "c" })).await;
    let opening = stream.next().await["task"].take();
    let id = opening["id"].str();
    assert_eq!(opening["status"]["state"], SUBMITTED);
    tell(&reviewer, id, "working", "Reading").await;
    assert_like(
        &stream.next().await,
        json!({ "statusUpdate": { "taskId": id, "contextId": "c", "status": { "state": WORKING } } }),
    );
    tell(&reviewer, id, "input-required", "Which branch?").await;
    assert_eq!(gists(&stream.rest().await), [INPUT_REQUIRED]);

    let stream = streamed(&client, "main", json!({ "taskId": id })).await;
    tell(&reviewer, id, "completed", "Fine").await;
    let events = stream.rest().await;
    assert_eq!(events[0]["task"]["id"], id);
    assert_eq!(gists(&events), [WORKING, "Fine", COMPLETED]);
    until("what was streamed counts as read", async || client.api.mail("").await.list().is_empty().then_some(())).await;
}

async fn subscribers_get_the_same_events_in_order_and_stay_through_a_question(binding: Binding) {
    let (hub, client, reviewer) = calling(binding).await;
    hub.lift_limits().await;
    let id = client.start("Review", json!({})).await;
    tell(&reviewer, &id, "input-required", "Ready?").await;
    let (one, other, leaving) = (client.subscribe(&id).await, client.subscribe(&id).await, client.subscribe(&id).await);
    drop(leaving);
    let mut expected = vec![INPUT_REQUIRED];
    for _ in 0..20 {
        client.start("Yes", json!({ "taskId": id })).await;
        tell(&reviewer, &id, "input-required", "Sure?").await;
        expected.extend([WORKING, INPUT_REQUIRED]);
    }
    client.call("CancelTask", json!({ "id": id })).await;
    expected.push(CANCELED);
    let events = one.rest().await;
    assert_eq!(events[0]["task"]["id"], id);
    assert_eq!(gists(&events), expected);
    assert_eq!(other.rest().await, events);
}

/// SQLite has only the one hub.
async fn a_stream_works_on_any_hub_of_the_database(binding: Binding) {
    let (hub, client, reviewer) = calling(binding).await;
    let second = match hub.postgres_url() {
        Some(_) => Some(hub.options.clone().start().await),
        None => None,
    };
    let elsewhere = Client { api: client.api.at(&second.as_ref().unwrap_or(&hub).url), ..client.clone() };
    let id = client.start("Review", json!({})).await;
    let mut stream = elsewhere.subscribe(&id).await;
    assert_eq!(gist(&stream.next().await), SUBMITTED);
    tell(&reviewer, &id, "working", "Reading").await;
    assert_eq!(gist(&stream.next().await), WORKING);
    tell(&reviewer, &id, "completed", "Fine").await;
    assert_eq!(gists(&stream.rest().await), ["Fine", COMPLETED]);
}

async fn a_stream_ends_with_an_error_when_its_token_is_revoked(binding: Binding) {
    let (hub, client, reviewer) = calling(binding).await;
    let id = client.start("Review", json!({})).await;
    let mut stream = client.subscribe(&id).await;
    stream.next().await;
    hub.admin.until_waiting(1).await;
    hub.admin.raw("agents/coder/revoke", "").await.is(200);
    tell(&reviewer, &id, "completed", "A secret").await;
    assert_members(&stream.next_data().await.unwrap()["error"], "code message");
    assert_eq!(stream.next_data().await, None);
}

on_both_bindings!(
    a_streamed_send_opens_with_the_task_and_closes_at_a_question_or_the_end,
    subscribers_get_the_same_events_in_order_and_stay_through_a_question,
    a_stream_works_on_any_hub_of_the_database,
    a_stream_ends_with_an_error_when_its_token_is_revoked,
);

#[tokio::test]
async fn rest_subscribes_by_get_too() {
    let (_hub, client, reviewer) = calling(Binding::Rest).await;
    let id = client.start("Review", json!({})).await;
    let path = format!("{}tasks/{id}:subscribe?A2A-Version=1.0", client.base);
    let stream = client.stream(client.api.request(Method::GET, &path)).await;
    tell(&reviewer, &id, "failed", "No").await;
    assert_eq!(gists(&stream.rest().await), [SUBMITTED, FAILED]);
}
