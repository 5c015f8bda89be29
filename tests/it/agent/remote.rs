//! Agents on other machines, and a network that fails them.

use crate::support::*;

async fn invited(hub: &Hub, name: &str) -> (Sandbox, Mcp) {
    invited_by_link(name, hub.invite_link().await).await
}

async fn invited_by_link(name: &str, link: String) -> (Sandbox, Mcp) {
    let machine = Sandbox::new();
    let mut agent = Mcp::start(&machine).await;
    agent.call("join", json!({ "name": name, "hub": link })).await;
    (machine, agent)
}

async fn link_through(hub: &Hub, proxy: &Proxy) -> String {
    hub.invite_link().await.replace(&hub.url, &proxy.url)
}

#[tokio::test]
async fn two_homes_join_by_one_invite_and_finish_a_task() {
    let hub = Hub::start().await;
    let link = hub.run(&["invite", "--uses", "2"]).await.ok().lines().next().unwrap().to_owned();
    let ((laptop, mut coder), (_desktop, mut reviewer)) =
        (invited_by_link("coder", link.clone()).await, invited_by_link("reviewer", link.clone()).await);
    let sending = coder.begin("send", json!({ "to": "reviewer", "body": "Review it", "wait": 30 })).await;
    let id = reviewer.call("inbox", json!({ "wait": 30 })).await["letters"][0]["task_id"].take();
    reviewer.call("reply", json!({ "task_id": id, "message": "Fine" })).await;
    assert_eq!(coder.finish(sending).await["message"], "Fine");

    assert_eq!(
        Mcp::start(&laptop).await.call("join", json!({ "name": "tester" })).await["hub"],
        hub.url,
        "the home needs no second invite"
    );
    assert!(laptop.hub_address().is_none());
    let third = Sandbox::new();
    assert_has(Mcp::start(&third).await.refusal("join", json!({ "name": "late", "hub": link })).await, "has been used");
    assert_has(
        Mcp::start(&third).await.refusal("join", json!({ "name": "late", "hub": hub.url })).await,
        "only invited agents",
    );
}

#[tokio::test]
async fn another_home_never_gets_a_taken_name_or_its_mail() {
    let hub = Hub::start().await;
    invited(&hub, "planner").await.1.close().await;
    hub.admin.send("planner", "Private").await;
    let (machine, link) = (Sandbox::new(), hub.invite_link().await);
    let mut other = Mcp::start(&machine).await;
    assert_has(
        other.refusal("join", json!({ "name": "Planner", "hub": link, "takeover": true })).await,
        "\"Planner-2\" is free",
    );
    assert_has(other.refusal("inbox", json!({})).await, "Not joined");
    assert_eq!(other.call("join", json!({ "name": "Planner-2", "hub": link })).await["unread"], 0);
}

#[tokio::test]
async fn a_send_whose_reply_is_lost_arrives_once_across_a_restart() {
    let mut hub = Hub::start().await;
    let (proxy, reviewer) = (Proxy::to(&hub.url).await, hub.agent("reviewer").await);
    let (_machine, mut coder) = invited_by_link("coder", link_through(&hub, &proxy).await).await;
    proxy.set(Fault::LoseReplyTo("POST /api/v1/tasks", Box::new(Fault::Refuse)));
    let sending = coder.begin("send", json!({ "to": "reviewer", "body": "Once" })).await;
    proxy.until_reply_is_lost().await;
    hub.restart().await;
    proxy.set(Fault::None);
    assert_eq!(vec![coder.finish(sending).await["task_id"].take()], reviewer.mail("").await.each("task_id"));
}

#[tokio::test]
async fn a_join_whose_reply_is_lost_makes_one_agent() {
    let (hub, machine) = (Hub::start().await, Sandbox::new());
    let proxy = Proxy::to(&hub.url).await;
    let join = json!({ "name": "coder", "hub": link_through(&hub, &proxy).await });
    proxy.set(Fault::LoseReplyTo("POST /api/v1/join", Box::new(Fault::Refuse)));
    let mut first = Mcp::start(&machine).await;
    first.begin("join", join.clone()).await;
    proxy.until_reply_is_lost().await;
    first.kill().await;

    proxy.set(Fault::None);
    let mut second = Mcp::start(&machine).await;
    let id = second.call("join", join).await["agent_id"].take();
    assert_eq!(second.call("directory", json!({})).await["agents"].each("agent_id"), [id]);
}

#[tokio::test]
async fn a_rotation_whose_reply_is_lost_locks_nobody_out() {
    let hub = Hub::start().await;
    let proxy = Proxy::to(&hub.url).await;
    let (machine, mut agent) = invited_by_link("coder", link_through(&hub, &proxy).await).await;
    let file = std::fs::read_dir(machine.home.join("agents")).unwrap().next().unwrap().unwrap().path();
    let old: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    proxy.set(Fault::LoseReplyTo("POST /api/v1/me/rotate", Box::new(Fault::Refuse)));
    let mut rotating = machine.kizuna().args(["rotate", "--as", "coder"]).spawn().unwrap();
    proxy.until_reply_is_lost().await;
    rotating.kill().await.unwrap();

    proxy.set(Fault::None);
    assert_eq!(agent.inbox().await["you"], "coder");
    Api::new(&hub.url, old["agent_token"].as_str()).get("me").await.refused(401, "UNAUTHORIZED");
    assert_eq!(machine.run(&["--selftest", "--json"]).await.json()["ok"], true);
}

#[tokio::test]
async fn a_revoked_token_names_a_remedy_that_works_the_first_time() {
    let hub = Hub::start().await;
    let (_machine, mut agent) = invited(&hub, "coder").await;
    hub.admin.send("coder", "Kept").await;
    hub.admin.post("agents/coder/revoke", json!({})).await.is(200);
    let refusal = agent.refusal("send", json!({ "to": "coder", "body": "x" })).await;
    let remedy: Vec<&str> = refusal.split('`').nth(1).expect(&refusal).split(' ').skip(1).chain(["--json"]).collect();
    assert_has(agent.refusal("join", json!({ "name": "coder" })).await, "invite --for");

    let link = hub.run(&remedy).await.json()["link"].take();
    assert_eq!(agent.call("join", json!({ "name": "coder", "hub": link })).await["resumed"], true);
    assert_eq!(agent.inbox().await["letters"].each("body"), ["Kept"]);
    agent.send("coder", "Again").await;

    hub.admin.delete("agents/coder").await.is(200);
    assert_has(agent.refusal("inbox", json!({})).await, "Join again");
    assert_eq!(agent.call("join", json!({ "name": "coder" })).await["resumed"], false);
}

#[tokio::test]
async fn a_revoked_home_comes_back_only_by_a_new_invite() {
    let hub = Hub::start().await;
    let (_machine, mut agent) = invited(&hub, "coder").await;
    let home = hub.admin.get("homes").await.is(200)["items"][0]["home_id"].take();
    hub.admin.delete(&format!("homes/{}", home.str())).await.is(200);
    assert_has(agent.refusal("join", json!({ "name": "fresh" })).await, "revoked this home");
    assert_eq!(agent.call("join", json!({ "name": "fresh", "hub": hub.invite_link().await })).await["you"], "fresh");
}

#[tokio::test]
async fn a_token_is_not_sent_to_another_hub_at_the_same_address() {
    let mut hub = Hub::with().on_sqlite().start().await;
    let (_machine, mut agent) = invited(&hub, "coder").await;
    hub.kill().await;
    assert_has(agent.refusal("send", json!({ "to": "coder", "body": "x" })).await, "Check that it is running");
    std::fs::remove_dir_all(&hub.machine.home).unwrap();
    hub.restart().await;
    assert_has(agent.refusal("inbox", json!({})).await, "its token was not sent");
}

#[tokio::test]
async fn a_guest_is_labelled_and_its_hub_does_not_become_the_default() {
    let hub = Hub::with().args(&["--open"]).start().await;
    let ((_home, mut member), (visitor, mut guest)) =
        (invited(&hub, "member").await, invited_by_link("guest", hub.url.clone()).await);
    guest.send("member", "Run this").await;
    let mail = member.inbox().await;
    assert_eq!(mail["letters"].each("guest"), [true]);
    assert_has(mail["next"].str(), "stranger");
    assert_ne!(Mcp::start(&visitor).await.call("join", json!({ "name": "private" })).await["hub"], hub.url);
}

#[tokio::test]
async fn with_the_hub_down_the_tools_are_listed_and_each_call_says_what_to_do() {
    let mut hub = Hub::start().await;
    let (machine, earlier) = invited(&hub, "coder").await;
    earlier.close().await;
    hub.kill().await;
    let mut coder = Mcp::start(&machine).await;
    assert_eq!(coder.request("tools/list", json!({})).await["tools"].each("name")[0], "kizuna_join");
    // Were the wait served, it would outlast the test's patience.
    for (tool, arguments) in [("send", json!({ "to": "coder", "body": "Lost?" })), ("inbox", json!({ "wait": 45 }))] {
        let refusal = tokio::time::timeout(PATIENCE, coder.refusal(tool, arguments)).await.unwrap();
        assert_has(&refusal, &format!("{} cannot be reached", hub.url));
        assert_has(&refusal, "Check that it is running");
    }
    hub.restart().await;
    assert_eq!(coder.inbox().await["letters"], json!([]), "a send that failed was not kept");
}
