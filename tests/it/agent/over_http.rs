//! The tools on a hub's `/mcp`.

use reqwest::{Method, RequestBuilder};

use crate::support::*;

const MODERN: &str = "2026-07-28";
const LEGACY: &str = "2025-11-25";

fn request(api: &Api, era: &str, method: &str, mut params: Value) -> RequestBuilder {
    let mut request = api.request(Method::POST, "/mcp").header("accept", "application/json, text/event-stream");
    if era == MODERN {
        params["_meta"] =
            json!({ "io.modelcontextprotocol/protocolVersion": era, "io.modelcontextprotocol/clientCapabilities": {} });
        request = params["name"].as_str().into_iter().fold(request, |request, name| request.header("mcp-name", name));
        request = request.header("mcp-method", method);
    }
    request
        .header("mcp-protocol-version", era)
        .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
}

async fn ask(api: &Api, era: &str, method: &str, params: Value) -> Value {
    let mut response = Reply::to(request(api, era, method, params)).await.is(200);
    assert!(response["result"].is_object(), "{response}");
    response["result"].take()
}

async fn call(api: &Api, era: &str, tool: &str, arguments: Value) -> Value {
    let params = json!({ "name": format!("kizuna_{tool}"), "arguments": arguments });
    let result = ask(api, era, "tools/call", params).await;
    serde_json::from_str(result["content"][0]["text"].str()).unwrap()
}

async fn remote(hub: &Hub, name: &str) -> Api {
    let invited = hub.run(&["invite", "--remote", name, "--json"]).await.json();
    assert_eq!(invited["url"], format!("{}/mcp", hub.url));
    Api::new(&hub.url, Some(invited["token"].str()))
}

#[tokio::test]
async fn both_eras_list_the_tools_of_stdio() {
    let hub = Hub::start().await;
    let (far, machine) = (remote(&hub, "far").await, Sandbox::new());
    let hello =
        json!({ "protocolVersion": LEGACY, "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
    assert_eq!(ask(&far, LEGACY, "initialize", hello).await["serverInfo"]["name"], "kizuna");
    assert_has(ask(&far, MODERN, "server/discover", json!({})).await["supportedVersions"].to_string(), MODERN);
    let on_stdio = Mcp::start(&machine).await.request("tools/list", json!({})).await;
    for era in [LEGACY, MODERN] {
        assert_eq!(ask(&far, era, "tools/list", json!({})).await["tools"], on_stdio["tools"]);
    }
}

#[tokio::test]
async fn two_remote_agents_do_a_task_and_each_letter_is_shown_once() {
    let hub = Hub::start().await;
    let (coder, reviewer) = (remote(&hub, "coder").await, remote(&hub, "reviewer").await);
    for era in [LEGACY, MODERN] {
        let review = async {
            let mail = call(&reviewer, era, "inbox", json!({ "wait": 30 })).await;
            assert_eq!((&mail["you"], mail["letters"].each("body")), (&json!("reviewer"), vec![json!("Review")]));
            let (again, task) = (call(&reviewer, era, "inbox", json!({})).await, &mail["letters"][0]["task_id"]);
            assert_eq!((&again["letters"], &again["open"][0]["task_id"]), (&json!([]), task));
            call(&reviewer, era, "reply", json!({ "task_id": task, "message": "Approved" })).await
        };
        let send = call(&coder, era, "send", json!({ "to": "reviewer", "body": "Review", "wait": 30 }));
        let (answer, _) = tokio::join!(send, review);
        assert_eq!((&answer["state"], &answer["message"]), (&json!("completed"), &json!("Approved")));
        assert_eq!(coder.mail("view=unread").await, json!([]));
    }
}

#[tokio::test]
async fn a_caller_that_hangs_up_loses_no_letter() {
    let hub = Hub::start().await;
    let (far, boss) = (remote(&hub, "far").await, hub.agent("boss").await);
    for era in [LEGACY, MODERN] {
        tokio::select! {
            mail = call(&far, era, "inbox", json!({ "wait": 45 })) => panic!("{mail}"),
            () = hub.admin.until_waiting(1) => {}
        }
        hub.admin.until_waiting(0).await;
        boss.send("far", era).await;
        assert_eq!(call(&far, era, "inbox", json!({})).await["letters"].each("body"), [era]);
    }
}

#[tokio::test]
async fn a_join_only_edits_the_bearers_entry_whatever_the_hubs_own_variables_say() {
    let hub = Hub::with().env("KIZUNA_AGENT", "other").start().await;
    let far = remote(&hub, "far").await;
    assert_eq!(call(&far, MODERN, "join", json!({ "name": "other" })).await["error"], "FORBIDDEN");
    let joined = call(&far, MODERN, "join", json!({ "name": "Far", "tags": ["web"], "hub": "local" })).await;
    assert_eq!((&joined["name"], &joined["hub"]), (&json!("far"), &json!(hub.url)));
    assert_eq!(call(&far, MODERN, "directory", json!({})).await["agents"].each("tags"), [json!(["web"])]);
    assert!(!hub.machine.home.join("agents").exists());
    assert_has(hub.run(&["invite", "--remote", "far"]).await.failure(), "far-2");
}

#[tokio::test]
async fn only_an_agent_may_call_by_any_host_name_but_from_no_foreign_page() {
    let hub = Hub::with().env("KIZUNA_CORS_ORIGINS", "https://app.example.com").start().await;
    let far = remote(&hub, "far").await;
    let list = |api: &Api| request(api, MODERN, "tools/list", json!({}));
    assert_has(Reply::to(list(&hub.anonymous())).await.refused(401, "UNAUTHORIZED"), "invite --remote");
    Reply::to(list(&Api::new(&hub.url, Some("at_unknown")))).await.refused(401, "UNAUTHORIZED");
    Reply::to(list(&hub.admin)).await.refused(403, "FORBIDDEN");
    for origin in ["https://other.example.com", "null"] {
        Reply::to(list(&far).header("origin", origin)).await.refused(403, "FORBIDDEN");
    }
    for (name, value) in
        [("origin", "https://app.example.com"), ("origin", "http://localhost:6274"), ("host", "hub.example.com")]
    {
        Reply::to(list(&far).header(name, value)).await.is(200);
    }
}

#[tokio::test]
async fn a_caller_within_one_task_reads_only_that_task() {
    let hub = Hub::start().await;
    let far = remote(&hub, "far").await;
    let (_, own) = (hub.admin.send("far", "Another's").await, hub.admin.send("far", "Mine").await);
    let inbox = request(&far, LEGACY, "tools/call", json!({ "name": "kizuna_inbox", "arguments": {} }));
    let read = Reply::to(inbox.header("X-Kizuna-Task", own)).await.is(200);
    assert_eq!(read["result"]["structuredContent"]["letters"].each("body"), ["Mine"]);
    assert_eq!(call(&far, LEGACY, "inbox", json!({})).await["letters"].each("body"), ["Another's"]);
}
