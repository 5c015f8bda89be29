//! Where the hub's own requests may go, and what it repeats of their answers.

use std::{io::ErrorKind, net::TcpListener};

use super::helpers::*;

/// A listener that no connection may reach.
struct Forbidden(TcpListener);

impl Forbidden {
    fn on(loopback: &str, port: u16) -> std::io::Result<Forbidden> {
        let listener = TcpListener::bind((loopback, port))?;
        listener.set_nonblocking(true).map(|()| Forbidden(listener))
    }

    fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert_eq!(self.0.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}

async fn resolve(hub: &Hub, address: &str) {
    hub.admin.post("/test/controls", json!({ "hosts": { "hook.test": address } })).await.is(200);
}

#[tokio::test]
async fn a_guest_cannot_name_loopback_in_any_spelling_at_any_door() {
    let hub = open().start().await;
    hub.set(json!({ "rate_limit_allowlist": ["127.0.0.1"] })).await;
    let (anyone, visitor) = (hub.anonymous(), guest(&hub, json!({ "name": "visitor" })).await);
    let token = anyone.post("/install/self", json!({})).await.is(201)["token"].take();
    let v4 = Forbidden::on("127.0.0.1", 0).unwrap();
    // A machine with no IPv6 has no such address to protect.
    let v6 = Forbidden::on("::1", 0).ok();
    let spellings = ["127.0.0.1", "[::ffff:127.0.0.1]", "127.1", "2130706433", "0x7f.1"].map(|host| (host, &v4));
    for (host, listener) in spellings.into_iter().chain(v6.iter().map(|v6| ("[::1]", v6))) {
        let url = format!("http://{host}:{}", listener.port());
        for reply in [
            anyone.post("self-register", json!({ "name": "new", "webhook_url": url })).await,
            anyone.post("join", json!({ "name": "new", "webhook_url": url })).await,
            anyone.post("enroll", json!({ "token": token, "webhook_url": url })).await,
            anyone.post("agents", json!({ "enroll_token": token, "webhook_url": url })).await,
            visitor.patch("me", json!({ "webhook_url": url })).await,
        ] {
            assert_has(reply.refused(422, "VALIDATION_FAILED"), "webhook_allowlist");
        }
        listener.assert_untouched();
    }
}

#[tokio::test]
async fn a_guests_host_name_is_checked_each_time_that_it_is_dialled() {
    let hub = calm(open()).await;
    hub.set(json!({ "webhook_allowlist": ["127.0.0.2"] })).await;
    let forbidden = Forbidden::on("127.0.0.1", 0).unwrap();
    let allowed = tokio::net::TcpListener::bind(("127.0.0.2", forbidden.port())).await.unwrap();
    // It keeps no connection, so that the hub must resolve the name again.
    let receipt = async |axum::Json(envelope): axum::Json<Value>| ([("connection", "close")], axum::Json(envelope));
    tokio::spawn(axum::serve(allowed, axum::Router::new().fallback(receipt)).into_future());

    resolve(&hub, "127.0.0.2").await;
    let url = format!("http://hook.test:{}", forbidden.port());
    let visitor = guest(&hub, json!({ "name": "visitor", "webhook_url": url })).await;
    assert_eq!(visitor.get("me").await.is(200)["activation"], "active");

    resolve(&hub, "127.0.0.1").await;
    let task = hub.admin.task_when(&hub.admin.send("visitor", "").await, "attempt_count", 1).await;
    assert_has(task["attempts"][0]["detail"].str(), "webhook_allowlist");
    assert_has(visitor.raw("self-register/probe", "").await.is(200)["probe"]["detail"].str(), "webhook_allowlist");
    forbidden.assert_untouched();
}

#[tokio::test]
async fn a_guest_gets_no_ride_on_an_invited_agents_connection() {
    let (hub, mut receiver) = (calm(open()).await, Receiver::start(Answer::Receipt).await);
    resolve(&hub, "127.0.0.1").await;
    let url = format!("http://hook.test:{}", receiver.port);
    pushed(&hub, "invited", &url).await;
    hub.admin.task_when(&hub.admin.send("invited", "").await, "status", "delivered_confirmed").await;
    receiver.next().await;
    let joined = hub.anonymous().post("self-register", json!({ "name": "visitor", "webhook_url": url })).await.is(201);
    assert_has(joined["probe"]["detail"].str(), "webhook_allowlist");
    assert!(receiver.is_quiet());
}

#[tokio::test]
async fn neither_a_redirect_nor_a_proxy_variable_sends_a_letter_elsewhere() {
    let forbidden = Forbidden::on("127.0.0.1", 0).unwrap();
    let elsewhere = format!("http://127.0.0.1:{}", forbidden.port());
    let hub = Hub::with().env("HTTP_PROXY", &elsewhere).env("ALL_PROXY", &elsewhere).start().await;
    let receiver = Receiver::start(Answer::Redirect(elsewhere)).await;
    pushed(&hub, "moved", &receiver.url).await;
    let task = hub.admin.task_when(&hub.admin.send("moved", "").await, "attempt_count", 1).await;
    assert_like(&task, json!({ "status": "wait_retry", "attempts": [{ "http_status": 307 }] }));
    forbidden.assert_untouched();
}

#[tokio::test]
async fn a_hub_is_never_its_own_webhook() {
    let (hub, coder, _) = pair().await;
    for (n, path) in ["", "/api/v1/tasks?", "/healthz#"].into_iter().enumerate() {
        let mirror = pushed(&hub, &format!("mirror-{n}"), &format!("{}{path}", hub.url)).await;
        let task = coder.task_when(&coder.send(&mirror.id, "").await, "attempt_count", 1).await;
        assert_like(&task, json!({ "status": "wait_retry", "attempts": [{ "http_status": 403 }] }));
    }
    assert_eq!(hub.admin.metric("kizuna_letters_total").await, 3.0);
}

#[tokio::test]
async fn a_webhooks_reply_is_never_shown_to_a_guest() {
    let (hub, receiver) = (calm(open()).await, Receiver::start(failing()).await);
    hub.set(json!({ "webhook_allowlist": ["127.0.0.1"] })).await;
    let invited = pushed(&hub, "invited", &receiver.url).await;
    let visitor = guest(&hub, json!({ "name": "visitor", "webhook_url": receiver.url })).await;
    hub.admin.patch("agents/visitor", json!({ "activation": "active" })).await.is(200);
    for id in [visitor.send("invited", "").await, invited.send("visitor", "").await] {
        let task = hub.admin.task_when(&id, "status", "wait_retry").await;
        assert_eq!(task["attempts"][0]["outcome"], "http_5xx");
        let seen = visitor.task(&id).await.to_string();
        assert!(!seen.contains("out of order"), "{seen}");
    }
}
