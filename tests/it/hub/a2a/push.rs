//! Push notification configs, and the notifications.

use super::client::*;

async fn start_pushing(client: &Client, config: Value) -> String {
    let mut params = at_once(saying("Review", json!({})));
    params["configuration"]["taskPushNotificationConfig"] = config;
    client.send(params).await["task"]["id"].str().to_owned()
}

async fn next_gist(receiver: &mut Receiver) -> String {
    gist(&receiver.next().await.envelope)
}

async fn configs_are_made_read_replaced_and_deleted(binding: Binding) {
    let ((_hub, client, _), (url, _socket)) = (calling(binding).await, closed_port());
    let id = client.start("Review", json!({})).await;
    let made = client.call(CREATE_CONFIG, json!({ "taskId": id, "url": url })).await;
    assert_eq!(made, json!({ "taskId": id, "url": url, "id": made["id"].str() }));
    let mut named = json!({ "taskId": id, "id": "mine", "url": url, "token": "old" });
    assert_eq!(client.call(CREATE_CONFIG, named.clone()).await, named);
    named["token"] = "new".into();
    client.call(CREATE_CONFIG, named.clone()).await;

    let (mine, all) = (json!({ "taskId": id, "id": "mine" }), json!({ "taskId": id }));
    assert_eq!(client.call(GET_CONFIG, mine.clone()).await, named);
    assert_eq!(client.call(LIST_CONFIGS, all.clone()).await["configs"], json!([made, named]));
    for _ in 0..2 {
        assert_eq!(client.call(DELETE_CONFIG, mine.clone()).await, json!({}));
    }
    client.refused(GET_CONFIG, mine, TASK_NOT_FOUND).await;
    client.refused(GET_CONFIG, json!({ "taskId": id, "id": "no\0ne" }), TASK_NOT_FOUND).await;
    assert_eq!(client.call(LIST_CONFIGS, all).await["configs"], json!([made]));

    for (member, bad) in [("url", ""), ("url", "nowhere"), ("token", "a\nb"), ("id", "a/b")] {
        let mut config = json!({ "taskId": id, "url": url });
        config[member] = bad.into();
        client.refused(CREATE_CONFIG, config, INVALID_PARAMS).await;
    }
    for _ in 1..10 {
        client.call(CREATE_CONFIG, json!({ "taskId": id, "url": url })).await;
    }
    assert_has(client.refused(CREATE_CONFIG, json!({ "taskId": id, "url": url }), INVALID_PARAMS).await, "limit of 10");
}

async fn notifications_are_the_streams_events_with_the_callers_credentials(binding: Binding) {
    let ((_hub, client, reviewer), mut receiver) = (calling(binding).await, Receiver::start(Answer::Receipt).await);
    let authentication = json!({ "scheme": "Basic", "credentials": "c2VjcmV0" });
    let id =
        start_pushing(&client, json!({ "url": receiver.url, "token": "t0k", "authentication": authentication })).await;
    let stream = client.subscribe(&id).await;
    tell(&reviewer, &id, "input-required", "Which?").await;
    client.start("main", json!({ "taskId": id })).await;
    tell(&reviewer, &id, "completed", "Fine").await;
    let events = stream.rest().await;
    assert_eq!(gists(&events), [SUBMITTED, INPUT_REQUIRED, WORKING, "Fine", COMPLETED]);
    for event in &events[1..] {
        let request = receiver.next().await;
        assert_eq!(request.envelope, *event);
        let names = ["authorization", "x-a2a-notification-token", "a2a-notification-token", "content-type"];
        assert_eq!(names.map(|name| request.header(name)), ["Basic c2VjcmV0", "t0k", "t0k", "application/json"]);
    }
}

async fn a_failed_notification_is_retried_before_any_later_one(binding: Binding) {
    let ((_hub, client, reviewer), mut receiver) = (calling(binding).await, Receiver::start(Answer::Hold).await);
    let id = start_pushing(&client, json!({ "url": receiver.url })).await;
    tell(&reviewer, &id, "working", "Reading").await;
    tell(&reviewer, &id, "failed", "No").await;
    for (state, answer) in
        [(WORKING, failing()), (WORKING, Answer::Reply(204, String::new())), (FAILED, Answer::Receipt)]
    {
        let request = receiver.next().await;
        assert_eq!(gist(&request.envelope), state);
        request.answer(answer);
    }
    until("what was pushed counts as read", async || client.api.mail("").await.list().is_empty().then_some(())).await;
}

async fn a_notification_survives_a_restart(binding: Binding) {
    let ((mut hub, client, reviewer), mut receiver) = (calling(binding).await, Receiver::start(Answer::Hold).await);
    let id = start_pushing(&client, json!({ "url": receiver.url })).await;
    tell(&reviewer, &id, "completed", "Fine").await;
    assert_eq!(next_gist(&mut receiver).await, "Fine");
    hub.restart().await;
    receiver.answer_with(Answer::Receipt);
    hub.admin.advance(MINUTE).await;
    assert_eq!([next_gist(&mut receiver).await, next_gist(&mut receiver).await], ["Fine", COMPLETED]);
}

async fn a_config_hears_from_when_it_is_made_until_it_is_deleted(binding: Binding) {
    let ((_hub, client, reviewer), mut receiver) = (calling(binding).await, Receiver::start(Answer::Receipt).await);
    let deleted = Receiver::start(Answer::Receipt).await;
    let id = client.start("Review", json!({})).await;
    tell(&reviewer, &id, "working", "Before").await;
    for (name, url) in [("deleted", &deleted.url), ("kept", &receiver.url)] {
        client.call(CREATE_CONFIG, json!({ "taskId": id, "id": name, "url": url })).await;
    }
    client.call(DELETE_CONFIG, json!({ "taskId": id, "id": "deleted" })).await;
    client.call("CancelTask", json!({ "id": id })).await;
    assert_eq!(next_gist(&mut receiver).await, CANCELED);

    // A config that lost the race with the ending still hears of it, and not of a report that came late.
    tell(&reviewer, &id, "completed", "Late").await;
    client.call(CREATE_CONFIG, json!({ "taskId": id, "url": receiver.url })).await;
    assert_eq!(next_gist(&mut receiver).await, CANCELED);
    assert!(deleted.is_quiet());
}

async fn a_guest_is_pushed_to_on_loopback_only_if_that_is_allowed(binding: Binding) {
    let ((hub, _, reviewer), mut receiver) = (pair_on(open()).await, Receiver::start(Answer::Receipt).await);
    let client = Client::new(binding, &guest(&hub, json!({ "name": "visitor" })).await.api, &reviewer);
    let mut params = saying("Review", json!({}));
    params["configuration"]["taskPushNotificationConfig"]["url"] = receiver.url.clone().into();
    assert_has(client.refused("SendMessage", params, INVALID_PARAMS).await, "webhook_allowlist");
    let id = client.start("Review", json!({})).await;
    client.refused(CREATE_CONFIG, json!({ "taskId": id, "url": receiver.url }), INVALID_PARAMS).await;

    // A name is checked when it is dialled.
    hub.admin.post("/test/controls", json!({ "hosts": { "hook.test": "127.0.0.1" } })).await.is(200);
    client.call(CREATE_CONFIG, json!({ "taskId": id, "url": format!("http://hook.test:{}", receiver.port) })).await;
    tell(&reviewer, &id, "failed", "No").await;
    until("an attempt has failed", async || hub.log().contains("a push notification failed").then_some(())).await;
    assert!(receiver.is_quiet());
    hub.set(json!({ "webhook_allowlist": ["127.0.0.1"] })).await;
    assert_eq!(next_gist(&mut receiver).await, FAILED);
}

async fn when_the_ladder_ends_the_result_is_still_in_the_mailbox(binding: Binding) {
    let ((hub, client, reviewer), receiver) = (calling(binding).await, Receiver::start(failing()).await);
    hub.set(json!({ "retry_ladder_s": [60], "requests_per_minute": 0 })).await;
    let id = start_pushing(&client, json!({ "url": receiver.url })).await;
    tell(&reviewer, &id, "completed", "Fine").await;
    let given_up = async || {
        hub.admin.advance(SECOND).await;
        hub.log().contains("gave up on push notifications").then_some(())
    };
    until("the hub gives up", given_up).await;
    assert_like(&client.api.mail("").await, json!([{ "kind": "result", "reply_to": id }]));
}

on_both_bindings!(
    configs_are_made_read_replaced_and_deleted,
    notifications_are_the_streams_events_with_the_callers_credentials,
    a_failed_notification_is_retried_before_any_later_one,
    a_notification_survives_a_restart,
    a_config_hears_from_when_it_is_made_until_it_is_deleted,
    a_guest_is_pushed_to_on_loopback_only_if_that_is_allowed,
    when_the_ladder_ends_the_result_is_still_in_the_mailbox,
);
