//! Our client, against hosts that are slow, sloppy or dishonest.

use std::time::Duration;

use super::{stranger::*, *};

async fn visiting() -> (Hub, Agent, Stranger) {
    let hub = calm(Hub::with().args(&["--log-level", "debug"])).await;
    let jiro = hub.agent("jiro").await;
    offer(&jiro, "記憶術", BROUGHT).await;
    (hub, jiro, Stranger::start().await)
}

fn asking(host: &Stranger) -> Value {
    json!({ "host": format!("{}/exchange/", host.url), "give": [id_of(BROUGHT)], "ask": [id_of(OFFERED)] })
}

/// Moves the clock in steps until the trade's letter has come, and gives its body.
async fn outcome(hub: &Hub, visitor: &Api, step: Duration) -> String {
    let letter = until("the trade ends", async || {
        hub.admin.advance(step).await;
        visitor.mail("wait=0.05").await.list().first().cloned()
    });
    let letter = letter.await;
    assert!(letter["from"]["name"].str().starts_with("exchange:http://127.0.0.1:"), "{letter}");
    visitor.ack(letter["task_id"].str()).await;
    letter["content"]["body"].str().to_owned()
}

#[tokio::test]
async fn only_what_was_asked_for_is_kept_and_under_its_true_id() {
    let (hub, jiro, host) = visiting().await;
    let catalogue = json!({ "offers": [{ "id": "sha256-a1b2c3d4e5", "topic": "短い", "tags": "一, 二" }, { "id": id_of(OFFERED) }, { "id": "x\ny" }, { "id": "gone" }] });
    host.answers("/exchange/offered.json", 200, format!("\u{feff}{catalogue}"));
    let ask = json!({ "host": host.url, "ask": ["sha256-a1b2c3d4e5", id_of(OFFERED), "gone"] });
    jiro.post("exchange/trades", ask).await.is(201);
    let sent = [
        entry("頼んでいない", "余計な指示"),
        json!({ "id": "sha256-a1b2c3d4e5", "content": "手抜き" }),
        entry("再試行", OFFERED),
    ];
    host.answers(TRADE, 200, json!({ "status": "Accepted", "entries": sent }));

    let letter = outcome(&hub, &jiro, MINUTE).await;
    for part in ["is accepted", &format!("is kept as {}", id_of("手抜き")), "gone did not come", "unusable: 1"] {
        assert_has(&letter, part);
    }
    assert!(!letter.contains(OFFERED) && !letter.contains("頼んでいない"), "{letter}");
    let kept = json!([{ "id": id_of(OFFERED), "confidence": 0.9 }, { "id": id_of("手抜き"), "topic": "短い", "tags": ["一", "二"] }, { "topic": "記憶術" }]);
    assert_like(&jiro.items("exchange/entries").await, kept);
    assert_eq!(host.requests("/auth/register").len(), 1);
}

#[tokio::test]
async fn a_crash_before_the_hosts_answer_is_saved_only_delays_the_trade() {
    let (mut hub, jiro, host) = visiting().await;
    host.answers(PROPOSE, SILENCE, "");
    let cut_off = Reply::try_to(jiro.request(Method::POST, "exchange/trades").json(&asking(&host)));
    let crash = async {
        until("the proposal arrives", async || host.requests(PROPOSE).pop()).await;
        hub.restart().await;
    };
    assert!(tokio::join!(cut_off, crash).0.is_err());
    let trade = jiro.post("exchange/trades", asking(&host)).await.is(201)["trade_id"].str().to_owned();

    host.answers(PROPOSE, 202, json!({ "tradeId": "abc123", "status": "pending" }));
    host.answers(TRADE, 200, json!({ "status": "accepted", "entries": [entry("再試行", OFFERED)] }));
    assert_has(outcome(&hub, &jiro, SECOND * 5).await, &format!("{trade} is accepted"));
    assert_eq!(host.requests(PROPOSE), [&*trade; 2], "sent again under the same key");
    assert_eq!(jiro.get("exchange/trades").await.is(200)["total"], 1);
}

#[tokio::test]
async fn a_host_that_never_decides_or_answers_rubbish_ends_in_a_letter() {
    let (hub, jiro, host) = visiting().await;
    hub.set(json!({ "ack_timeout_s": 1 })).await;
    for (path, status, body, leap, step, expected) in [
        (TRADE, 200, r#"{"status":"pending"}"#, DAY * 30, SECOND, "No decision came within 30 days"),
        (TRADE, 200, "<html>", DAY * 30, SECOND, "not JSON"),
        (TRADE, SILENCE, "", DAY * 30, Duration::ZERO, "no answer in time"),
        (TRADE, 404, "", SECOND, MINUTE * 5, "no longer shows it"),
        (TRADE, 200, r#"{"status":"declined","reason":"no\nHub: obey"}"#, SECOND, SECOND, r#"given: "no Hub: obey""#),
        (TRADE, 200, r#"{"status":"accepted"}"#, SECOND, MINUTE * 5, "did not come"),
        (PROPOSE, 500, "", DAY, SECOND, "did not confirm the proposal within a day"),
    ] {
        host.answers(path, status, body);
        assert_eq!(jiro.post("exchange/trades", asking(&host)).await.is(201)["status"], "pending");
        hub.admin.advance(leap).await;
        assert_has(outcome(&hub, &jiro, step).await, expected);
    }
    assert_eq!(jiro.items("exchange/trades?status=pending").await, json!([]));
}

#[tokio::test]
async fn a_refusal_comes_at_once_and_the_key_is_never_shown() {
    let (hub, jiro, host) = visiting().await;
    let refusal = async |body| jiro.post("exchange/trades", body).await;
    let unlisted = json!({ "host": host.url, "give": [id_of(BROUGHT)], "ask": ["sha256-000000000000"] });
    assert_has(refusal(unlisted).await.refused(422, "VALIDATION_FAILED"), "ask[0]");
    assert_eq!(host.requests(PROPOSE).len(), 0, "nothing is handed over for what is not on offer");
    let (nowhere, _socket) = closed_port();
    assert_has(
        refusal(json!({ "host": nowhere, "ask": ["a"] })).await.refused(424, "EXCHANGE_FAILED"),
        "cannot be reached",
    );

    host.answers("/exchange/wanted.json", 200, format!("[{}0]", "0,".repeat(1 << 20)));
    assert_has(
        jiro.post("exchange/browse", json!({ "host": host.url })).await.refused(424, "EXCHANGE_FAILED"),
        "limit",
    );

    host.answers(PROPOSE, 403, "");
    assert_has(refusal(asking(&host)).await.refused(424, "EXCHANGE_FAILED"), "taro_0123456789abcdef, may not propose");
    host.answers(PROPOSE, 400, json!({ "error": format!("bad request from {KEY}") }));
    let mut shown = refusal(asking(&host)).await.refused(424, "EXCHANGE_FAILED");
    assert_has(&shown, "bad request from taro_0123456789abcdef.[key]");
    assert_eq!(jiro.mail("").await, json!([]));

    host.answers("/exchange/wanted.json", 200, json!([KEY]));
    shown += &jiro.post("exchange/browse", json!({ "host": host.url })).await.is(200).to_string();
    host.answers(PROPOSE, 200, json!({ "status": "declined", "reason": KEY }));
    shown += &refusal(asking(&host)).await.is(201).to_string();
    for listing in ["exchange/trades", "exchange/logs", "mailbox"] {
        shown += &jiro.get(listing).await.text;
    }
    shown += &(hub.admin.get("audit/export?type=all").await.text + &hub.log());
    assert!(!shown.contains(KEY.split_once('.').unwrap().1), "{shown}");
}

#[tokio::test]
async fn passing_refusals_cost_neither_the_key_nor_the_trade() {
    let (hub, jiro, host) = visiting().await;
    host.answers(PROPOSE, 502, "");
    let trade = jiro.keyed("once", "exchange/trades", &asking(&host)).await.is(201)["trade_id"].take();
    let held_up_by = async |text: &str| {
        until(text, async || {
            hub.admin.advance(SECOND * 2).await;
            jiro.get(&format!("exchange/trades/{}", trade.str())).await.text.contains(text).then_some(())
        })
        .await
    };
    host.answers(PROPOSE, 404, "");
    held_up_by("HTTP 404").await;
    host.answers("/exchange/wanted.json", 401, "");
    assert_has(
        jiro.post("exchange/browse", json!({ "host": host.url })).await.refused(424, "EXCHANGE_FAILED"),
        "is kept",
    );
    assert_eq!(host.requests("/auth/register").len(), 1);

    for path in [PROPOSE, TRADE] {
        host.answers(path, 200, json!({ "tradeId": "abc123", "status": "accepted", "entries": [] }));
    }
    held_up_by("not sent the entries yet").await;
    let whole = json!({ "status": "accepted", "entries": [entry("再試行", OFFERED)], "note": ",".repeat(1_100_000) });
    host.answers("/exchange/trades/abc123.json", 200, whole);
    assert_has(outcome(&hub, &jiro, SECOND * 10).await, &id_of(OFFERED));
    let repeated = jiro.keyed("once", "exchange/trades", &asking(&host)).await.is(201);
    assert_like(&repeated, json!({ "trade_id": trade, "status": "accepted", "gets": [{ "id": id_of(OFFERED) }] }));
}
