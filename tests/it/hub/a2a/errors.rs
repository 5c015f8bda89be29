//! Versions, media types, who may ask, and the exact errors.

use super::client::*;

/// Every operation that names a task, with parameters that are otherwise good.
fn about(task: &str, url: &str) -> Vec<(&'static str, Value)> {
    let sends = ["SendMessage", "SendStreamingMessage"].map(|method| (method, saying("Hi", json!({ "taskId": task }))));
    let tasks = ["GetTask", "CancelTask", "SubscribeToTask"].map(|method| (method, json!({ "id": task })));
    let configs = [CREATE_CONFIG, GET_CONFIG, LIST_CONFIGS, DELETE_CONFIG]
        .map(|method| (method, json!({ "taskId": task, "id": "c", "url": url })));
    sends.into_iter().chain(tasks).chain(configs).collect()
}

async fn a_task_that_is_not_the_callers_own_is_not_found(binding: Binding) {
    let ((hub, client, reviewer), (url, _socket)) = (calling(binding).await, closed_port());
    let (id, native) = (client.start("Review", json!({})).await, client.api.send("reviewer", "Not by A2A").await);
    let third = hub.agent("third").await;
    let strangers = [
        Client::new(binding, &third, &reviewer),
        Client::new(binding, &reviewer, &reviewer),
        Client::new(binding, &hub.admin, &reviewer),
        Client::new(binding, &client.api, &third),
    ];
    for (asker, task) in strangers.iter().map(|asker| (asker, &*id)).chain([(&client, "nothing"), (&client, &*native)])
    {
        for (method, params) in about(task, &url) {
            asker.refused(method, params, TASK_NOT_FOUND).await;
        }
    }
    for stranger in strangers {
        assert_eq!(stranger.call("ListTasks", json!({})).await["tasks"], json!([]));
    }
    assert_eq!(client.call("ListTasks", json!({})).await["tasks"].each("id"), [id]);
}

async fn every_operation_needs_a_token_and_the_version(binding: Binding) {
    let (hub, client, _) = calling(binding).await;
    for (method, ..) in OPERATIONS {
        let params = json!({ "id": "x", "taskId": "x" });
        for token in [None, Some("wrong")] {
            let stranger = Client { api: Api::new(&hub.url, token), ..client.clone() };
            let reply = Reply::to(stranger.request(method, params.clone())).await;
            reply.is(401);
            assert_has(reply.header("www-authenticate"), "Bearer");
        }
        binding.refused(Reply::to(client.unversioned(method, params)).await, WRONG_VERSION);
    }
}

async fn the_version_is_in_a_header_or_the_query(binding: Binding) {
    let (_hub, client, _) = calling(binding).await;
    let list = || client.unversioned("ListTasks", json!({}));
    for wrong in ["", "0.3", "1.1", "2.0", "1.00", "x"] {
        assert_has(binding.refused(Reply::to(list().header("A2A-Version", wrong)).await, WRONG_VERSION), "1.0");
    }
    binding.result(Reply::to(list().header("a2a-version", "1.0.1")).await);
    let (http, request) = list().build_split();
    let mut request = request.unwrap();
    request.url_mut().set_query(Some("A2A-Version=1.0"));
    binding.result(Reply::to(reqwest::RequestBuilder::from_parts(http, request)).await);
}

async fn a_task_that_has_ended_takes_no_message_cancel_or_subscriber(binding: Binding) {
    let (_hub, client, reviewer) = calling(binding).await;
    for state in ["completed", "failed", "canceled"] {
        let id = client.start("Review", json!({})).await;
        tell(&reviewer, &id, state, "Over").await;
        assert_eq!(client.task(&id).await["status"]["state"], format!("TASK_STATE_{}", state.to_uppercase()));
        for method in ["SendMessage", "SendStreamingMessage"] {
            client.refused(method, saying("More", json!({ "taskId": id })), UNSUPPORTED).await;
        }
        client.refused("SubscribeToTask", json!({ "id": id }), UNSUPPORTED).await;
        client.refused("CancelTask", json!({ "id": id }), NOT_CANCELABLE).await;
    }
}

async fn a_bad_request_is_refused_and_stores_nothing(binding: Binding) {
    let (_hub, client, reviewer) = calling(binding).await;
    let deep = (0..110).fold(json!(1), |inner, _| json!([inner]));
    for (flaw, named) in [
        (json!({ "messageId": null }), "messageId"),
        (json!({ "messageId": "" }), "messageId"),
        (json!({ "role": null }), "role"),
        (json!({ "role": "user" }), "role"),
        (json!({ "role": "ROLE_UNSPECIFIED" }), "role"),
        (json!({ "parts": null }), "parts"),
        (json!({ "parts": [] }), "parts"),
        (json!({ "parts": [{}] }), "exactly one"),
        (json!({ "parts": [{ "text": "a", "url": "b" }] }), "exactly one"),
        (json!({ "parts": [{ "raw": "!" }] }), "parts"),
        (json!({ "parts": [{ "data": deep }] }), "deeper"),
        (json!({ "parts": [{ "text": "x".repeat(600_000) }] }), "limit"),
        (json!({ "contextId": "x".repeat(201) }), "contextId"),
    ] {
        assert_has(client.refused("SendMessage", at_once(saying("Hi", flaw)), INVALID_PARAMS).await, named);
    }
    client.refused("SendMessage", json!({}), INVALID_PARAMS).await;
    client.refused("message/send", saying("Hi", json!({})), NO_METHOD).await;
    client.refused("GetExtendedAgentCard", json!({}), UNSUPPORTED).await;
    binding.refused(client.raw("{").await, PARSE_ERROR);
    binding.refused(client.raw(r#"["2.0",7,"ListTasks"]"#).await, INVALID_REQUEST);
    assert_eq!(reviewer.mail("").await, json!([]));
}

async fn a_media_type_is_refused_only_by_an_agent_that_lists_its_own(binding: Binding) {
    let (_hub, client, reviewer) = calling(binding).await;
    let part = |kind: &str| json!({ "parts": [{ "raw": "AA==", "mediaType": kind }] });
    client.start("Any", part("video/mp4")).await;
    let card = json!({ "name": "r", "defaultInputModes": ["text"], "skills": [{ "inputModes": ["image/png"] }] });
    reviewer.patch("me", json!({ "agent_card": card })).await.is(200);
    client.start("Text", part("text/plain; charset=utf-8")).await;
    client.start("Image", part("image/png")).await;
    client.refused("SendMessage", saying("Film", part("video/mp4")), WRONG_CONTENT).await;
}

async fn the_hubs_own_refusals_keep_their_http_status(binding: Binding) {
    let (hub, client, reviewer) = calling(binding).await;
    let send = async |client: &Client| Reply::to(client.request("SendMessage", at_once(saying("Hi", json!({}))))).await;
    send(&Client { base: "/a2a/nobody/".to_owned(), ..client.clone() }).await.is(404);
    hub.set(json!({ "mailbox_limit": 1 })).await;
    binding.result(send(&client).await);
    let full = send(&client).await;
    assert_has(full.is(429)["error"]["message"].str(), "mailbox_limit");
    assert_eq!(full.header("retry-after"), "60");
    reviewer.patch("me", json!({ "blocked": ["coder"] })).await.is(200);
    send(&client).await.is(403);
}

async fn a_reply_is_in_the_media_type_of_its_binding_or_request(binding: Binding) {
    let (_hub, client, _) = calling(binding).await;
    for asked in ["application/json", "application/a2a+json"] {
        let expected = if binding == Binding::Rest { asked } else { "application/json" };
        let header = |name| reqwest::header::HeaderMap::from_iter([(name, asked.parse().unwrap())]);
        let send =
            client.request("SendMessage", at_once(saying("Hi", json!({})))).headers(header(http::header::CONTENT_TYPE));
        let missing = client.request("GetTask", json!({ "id": "x" })).headers(header(http::header::ACCEPT));
        let (sent, missing) = (Reply::to(send).await, Reply::to(missing).await);
        assert_eq!([&sent, &missing].map(|reply| reply.header("content-type").split(';').next()), [Some(expected); 2]);
        binding.result(sent);
        binding.refused(missing, TASK_NOT_FOUND);
    }
}

on_both_bindings!(
    a_task_that_is_not_the_callers_own_is_not_found,
    every_operation_needs_a_token_and_the_version,
    the_version_is_in_a_header_or_the_query,
    a_task_that_has_ended_takes_no_message_cancel_or_subscriber,
    a_bad_request_is_refused_and_stores_nothing,
    a_media_type_is_refused_only_by_an_agent_that_lists_its_own,
    the_hubs_own_refusals_keep_their_http_status,
    a_reply_is_in_the_media_type_of_its_binding_or_request,
);

#[tokio::test]
async fn json_rpc_checks_its_envelope_and_needs_no_trailing_slash() {
    let (_hub, client, _) = calling(Binding::JsonRpc).await;
    let client = Client { base: client.base.trim_end_matches('/').to_owned(), ..client };
    assert_like(
        &client.raw(r#"{"jsonrpc":"2.0","id":"a","method":"ListTasks"}"#).await.is(200),
        json!({ "id": "a", "result": { "tasks": [] } }),
    );
    for (request, id) in [
        (r#"{"jsonrpc":"1.0","id":1,"method":"ListTasks"}"#, json!(1)),
        (r#"{"jsonrpc":"2.0","id":2}"#, json!(2)),
        (r#"{"jsonrpc":"2.0","id":{},"method":"ListTasks"}"#, json!(null)),
    ] {
        let reply = client.raw(request).await;
        assert_eq!(reply.is(200).get("id"), Some(&id));
        client.binding.refused(reply, INVALID_REQUEST);
    }
    client.refused("GetTask", json!({}), INVALID_PARAMS).await;
    client.api.get(&client.base).await.is(405);
}
