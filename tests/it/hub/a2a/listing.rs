//! `ListTasks`

use super::client::*;

async fn tasks_are_listed_by_their_newest_status_and_filtered(binding: Binding) {
    let (hub, client, reviewer) = calling(binding).await;
    let list = async |params| client.call("ListTasks", params).await;
    assert_eq!(list(json!({})).await, json!({ "tasks": [], "nextPageToken": "", "pageSize": 50, "totalSize": 0 }));
    let mut ids = Vec::new();
    for context in ["a", "a", "b"] {
        ids.push(client.start("Review", json!({ "contextId": context })).await);
    }
    let [first, second, third] = [0, 1, 2].map(|at| ids[at].as_str());
    hub.admin.advance(MINUTE).await;
    tell(&reviewer, second, "working", "Reading").await;
    hub.admin.advance(MINUTE).await;
    tell(&reviewer, first, "completed", "Fine").await;

    let since = client.task(second).await["status"]["timestamp"].take();
    for (filter, expected) in [
        (json!({}), vec![first, second, third]),
        (json!({ "status": "TASK_STATE_UNSPECIFIED" }), vec![first, second, third]),
        (json!({ "contextId": "a" }), vec![first, second]),
        (json!({ "contextId": "a\0" }), vec![]),
        (json!({ "status": SUBMITTED }), vec![third]),
        (json!({ "status": "TASK_STATE_REJECTED" }), vec![]),
        (json!({ "contextId": "b", "status": WORKING }), vec![]),
        (json!({ "statusTimestampAfter": since }), vec![first, second]),
    ] {
        let page = list(filter.clone()).await;
        assert_eq!(page["tasks"].each("id"), expected, "{filter}");
        assert_eq!(page["totalSize"], expected.len(), "{filter}");
    }

    let plain = list(json!({ "historyLength": 0 })).await["tasks"][0].take();
    assert_eq!((plain.get("artifacts"), plain.get("history")), (None, None));
    let full = list(json!({ "includeArtifacts": true, "historyLength": 1 })).await["tasks"][0].take();
    let fine = json!([{ "parts": [{ "text": "Fine" }] }]);
    assert_like(&full, json!({ "artifacts": fine, "history": fine }));
}

async fn pages_follow_a_cursor_that_new_tasks_do_not_move(binding: Binding) {
    let (hub, client, _) = calling(binding).await;
    hub.lift_limits().await;
    let mut ids = Vec::new();
    for _ in 0..53 {
        ids.insert(0, client.start("Review", json!({})).await);
    }
    let first = client.call("ListTasks", json!({})).await;
    assert_eq!(first["tasks"].each("id"), ids[..50]);
    assert_eq!(first["totalSize"], 53);
    client.start("Newer", json!({})).await;
    let second = client.call("ListTasks", json!({ "pageSize": 2, "pageToken": first["nextPageToken"] })).await;
    assert_eq!(second["tasks"].each("id"), ids[50..52]);
    let last = client.call("ListTasks", json!({ "pageSize": 100, "pageToken": second["nextPageToken"] })).await;
    assert_like(&last, json!({ "tasks": [{ "id": ids[52] }], "nextPageToken": "" }));

    for bad in [
        json!({ "pageSize": 0 }),
        json!({ "pageSize": 101 }),
        json!({ "pageToken": "x" }),
        json!({ "status": "working" }),
        json!({ "historyLength": -1 }),
        json!({ "statusTimestampAfter": "yesterday" }),
    ] {
        client.refused("ListTasks", bad, INVALID_PARAMS).await;
    }
}

async fn pages_mix_open_and_finished_tasks_in_order(binding: Binding) {
    let (hub, client, reviewer) = calling(binding).await;
    let mut ids = Vec::new();
    for _ in 0..7 {
        ids.push(client.start("Review", json!({})).await);
    }
    for (id, state) in ids.iter().rev().zip(["completed", "working", "working"].iter().cycle()) {
        hub.admin.advance(SECOND).await;
        tell(&reviewer, id, state, "Well").await;
    }
    let (mut listed, mut params) = (Vec::new(), json!({ "pageSize": 2 }));
    while params["pageToken"] != "" {
        let page = client.call("ListTasks", params.clone()).await;
        assert_eq!(page["totalSize"], 7);
        listed.extend(page["tasks"].each("id"));
        params["pageToken"] = page["nextPageToken"].clone();
    }
    assert_eq!(listed, ids);
}

async fn a_caller_within_one_task_sees_only_what_it_sent_from_there(binding: Binding) {
    let (hub, client, _) = calling(binding).await;
    let (other, task) = (client.start("Other", json!({})).await, hub.admin.send("coder", "Work").await);
    let within = async |method, params| Reply::to(client.request(method, params).header("X-Kizuna-Task", &task)).await;
    let own = binding.result(within("SendMessage", at_once(saying("Own", json!({})))).await)["task"]["id"].take();
    let listed = binding.result(within("ListTasks", json!({})).await);
    assert_like(&listed, json!({ "tasks": [{ "id": own }], "totalSize": 1 }));
    binding.result(within("GetTask", json!({ "id": own })).await);
    for method in ["GetTask", "CancelTask"] {
        binding.refused(within(method, json!({ "id": other })).await, TASK_NOT_FOUND);
    }
}

on_both_bindings!(
    pages_mix_open_and_finished_tasks_in_order,
    a_caller_within_one_task_sees_only_what_it_sent_from_there,
    tasks_are_listed_by_their_newest_status_and_filtered,
    pages_follow_a_cursor_that_new_tasks_do_not_move
);
