//! Any hub serves any request.

use std::time::Duration;

use nix::sys::signal::Signal;

use crate::{hubs, support::*};

#[tokio::test]
async fn a_wait_on_one_hub_wakes_for_another_with_or_without_hints() {
    let cluster = Cluster::start().await;
    for mode in ["on", "no-hints"] {
        let [a, b] = hubs(&cluster, Hub::with().env("KIZUNA_TEST_CONTROLS", mode)).await;
        let (coder, reviewer) = (a.agent("coder").await, b.agent("reviewer").await);
        let (mail, id) = tokio::join!(reviewer.mail("wait=50"), async {
            b.admin.until_waiting(1).await;
            coder.send("reviewer", "Across").await
        });
        assert_eq!(mail.each("task_id"), [&*id], "{mode}");

        let path = format!("tasks/{id}?wait=50");
        let (task, _) = tokio::join!(coder.get(&path), async {
            a.admin.until_waiting(1).await;
            reviewer.report(&id, "completed", "Back").await.is(202)
        });
        assert_eq!(task.is(200)["report"]["message"], "Back", "{mode}");
    }
}

#[tokio::test]
async fn a_console_session_and_its_logout_hold_on_every_hub() {
    let cluster = Cluster::start().await;
    let [a, b] = hubs(&cluster, Hub::with().env("KIZUNA_TEST_CONTROLS", "no-hints")).await;
    let from_page = |hub: &Hub, method, path| hub.anonymous().request(method, path).header("origin", &hub.url);
    let link = a.admin.post("console-links", json!({})).await.is(201)["link"].take();
    let secret = json!({ "secret": link.str().split_once("#code=").unwrap().1 });
    let login = Reply::to(from_page(&b, reqwest::Method::POST, "session").json(&secret)).await;
    let (key, cookie) = (login.is(201)["key"].take(), login.header("set-cookie").split(';').next().unwrap());
    let call = |hub, method, path| {
        Reply::to(from_page(hub, method, path).header("x-kizuna-session", key.str()).header("cookie", cookie))
    };

    call(&a, reqwest::Method::GET, "overview").await.is(200);
    call(&b, reqwest::Method::DELETE, "session").await.is(200);
    call(&a, reqwest::Method::GET, "overview").await.refused(401, "UNAUTHORIZED");
}

#[tokio::test]
async fn tokens_settings_invites_keys_and_quotas_hold_across_hubs_at_once() {
    let cluster = Cluster::start().await;
    let [a, b] = hubs(&cluster, Hub::with().args(&["--open"]).env("KIZUNA_TEST_CONTROLS", "no-hints")).await;
    let agent = a.agent("coder").await;
    let keyed = async |hub: &Hub| {
        let request = agent.at(&hub.url).request(reqwest::Method::POST, "tasks").header("idempotency-key", "k");
        Reply::to(request.json(&json!({ "to": "coder", "content": { "body": "Once" } }))).await.is(202)["task_id"]
            .take()
    };
    let (first, second) = tokio::join!(keyed(&a), keyed(&b));
    assert_eq!((first, agent.mail("").await.list().len()), (second, 1));

    a.admin.post("agents/coder/revoke", json!({})).await.is(200);
    agent.at(&b.url).get("mailbox").await.refused(401, "UNAUTHORIZED");

    let invite = a.admin.post("invites", json!({})).await.is(201)["token"].take();
    let join =
        async |hub: &Hub, name| hub.anonymous().post("join", json!({ "name": name, "invite": invite })).await.status;
    let (one, other) = tokio::join!(join(&a, "one"), join(&b, "other"));
    assert_eq!((one.min(other), one.max(other)), (200, 410));

    a.set(json!({ "self_register_per_minute": 3 })).await;
    let mut statuses = Vec::new();
    for hub in [&b, &a, &b, &a, &b] {
        statuses.push(hub.anonymous().post("self-register", json!({ "name": "guest" })).await.status);
    }
    assert_eq!(statuses, [201, 201, 201, 429, 429]);
}

#[tokio::test]
async fn every_hub_runs_upkeep_and_it_happens_once() {
    let cluster = Cluster::start().await;
    let hubs: [Hub; 3] = hubs(&cluster, Hub::with()).await;
    let (coder, _reviewer) = (hubs[0].agent("coder").await, hubs[1].agent("reviewer").await);
    for _ in 0..300 {
        coder.post("tasks", json!({ "to": "reviewer", "content": { "body": "x", "deadline": "10m" } })).await.is(202);
    }
    futures_util::future::join_all(hubs.iter().map(|hub| hub.admin.advance(Duration::from_secs(700)))).await;
    assert_eq!(coder.get("mailbox").await.is(200)["total"], 300, "one notice for each");
    assert_eq!(hubs[2].admin.get("audit?outcome=expired").await.is(200)["total"], 300);
    assert_has(hubs[2].run(&["audit", "verify"]).await.ok(), "whole");
}

#[tokio::test]
async fn a_hub_that_stalls_past_its_lease_cannot_undo_anothers_delivery() {
    let (cluster, mut webhook) = (Cluster::start().await, Receiver::start(Answer::Hold).await);
    let [a] = hubs(&cluster, Hub::with()).await;
    a.register(json!({ "name": "worker", "webhook_url": webhook.url })).await;
    let id = a.admin.send("worker", "Once").await;
    let stalled = webhook.next().await;
    signal(a.pid(), Signal::SIGSTOP);

    webhook.answer_with(Answer::Receipt);
    let b = a.options.clone().start().await;
    b.admin.advance(Duration::from_secs(31)).await;
    assert_eq!(webhook.next().await.envelope["task_id"], id);
    until("the second hub has its receipt", async || (b.admin.task(&id).await["finalized"] == true).then_some(()))
        .await;

    stalled.answer(Answer::Reply(500, "Too late".into()));
    signal(a.pid(), Signal::SIGCONT);
    until("the first hub has finished", async || {
        (a.log().contains("attempt failed") && a.admin.metric("kizuna_lanes").await == 0.0).then_some(())
    })
    .await;
    let task = a.admin.task(&id).await;
    assert_eq!(
        (&task["status"], task["attempts"].each("outcome")),
        (&json!("delivered_confirmed"), vec![json!("ack")])
    );
    assert_eq!(a.admin.get("audit").await.is(200)["items"].each("outcome"), ["delivered_confirmed"]);
}
